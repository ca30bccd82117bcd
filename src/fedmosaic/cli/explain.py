from pathlib import Path
from typing import Any

import click

from fedmosaic.cli.flags import (
    READING,
    check_page,
    job_at_sites,
    job_file_flag,
    job_flags,
    json_flag,
    site_flag,
)
from fedmosaic.cli.terminal import say, say_json, table


@click.command()
@click.argument("sites", nargs=-1, metavar="[SITE]...")
@click.option("--out", required=True, type=Path, metavar="FILE", help="Where the HTML page goes.")
@job_file_flag
@click.option("--draws", default=100, show_default=True, metavar="N", help="How often the test draws rows.")
@click.option("--rows", default=200, show_default=True, metavar="N", help="Of each side, in one draw.")
@job_flags(
    *("label", "normal", "classes", "drop", "keep", "schema_file", "settings", "seed"),
    *("aggregator", "dataset", "quorum", "deadline", "run_id", *READING),
    label="The column that names each row's class.",
    classes="The classes to compare, benign ones included. Default: all that the sites hold.",
    settings="Only masking=true, for one of two sites whose policy demands it.",
    seed="The same seed and rows give the same draws.  [default: 0]",
    aggregator="An aggregator's connection file, to ask its sites instead of files.",
)
@site_flag
@json_flag
def explain(
    out: Path,
    job_file: str | None,
    named: tuple[str, ...],
    draws: int,
    rows: int,
    as_json: bool,
    **flags: Any,
) -> None:
    """Show how each attack differs from benign traffic.

    Each SITE is a file or a folder, as in `train`. The sites need fedmosaic's extra 'explain'.

    \b
    Example:
      fedmosaic explain north.csv south.csv --label attack --out attacks.html
    """
    from fedmosaic.files import replacing
    from fedmosaic.report.directions import leads, render
    from fedmosaic.steps import directions
    from fedmosaic.steps.run import federation_for

    check_page(out)
    if unused := [key for key, _ in flags["settings"] if key != "masking"]:
        raise click.UsageError(f"explain has no setting {unused[0]!r}. It takes only --set masking.")
    job = directions.inquiry_of(job_at_sites(job_file, named, flags), draws=draws, rows=rows)
    with replacing(out) as draft:
        found = directions.explain(job, federation_for(job))
        draft.write_bytes(render(found).encode())
    if as_json:
        say_json(found.model_dump(mode="json"))
        return
    lines = (
        (
            name,
            ", ".join(lead.feature for lead in leads(attack, found.features, 3)),
            {True: "yes", False: "not shown", None: "not tested"}[attack.specific],
            len(attack.directions),
            f"{attack.distance:.3f}",
        )
        for name, attack in found.attacks.items()
    )
    say(
        *table(("Attack", "Differs most in", "Specific", "Directions", "Distance"), *lines, words=3),
        *(f"{site} dropped out: {cause.rstrip('.')}." for site, cause in found.lost.items()),
        "",
        f"Page: {out}",
    )
