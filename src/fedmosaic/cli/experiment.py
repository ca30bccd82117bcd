from pathlib import Path
from typing import Any

import click

from fedmosaic.cli.flags import READING, given, job_file_flag, job_flags, json_flag, layout_flags
from fedmosaic.cli.terminal import say, say_json, table


@click.command()
@click.argument("file", type=Path)
@job_file_flag
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME[:KEY=VALUE,...]",
    help="A method, with its own settings. Default: the job's. Repeatable.",
)
@layout_flags
@click.option("--replicates", default=5, show_default=True, metavar="N", help="How often to deal and train.")
@click.option("--test", default=0.25, show_default=True, metavar="SHARE", help="Of each class, to score on.")
@click.option("--baselines/--no-baselines", default=True, help="Also train at each site alone, and pooled.")
@job_flags(
    *("label", "normal", "classes", "drop", "keep", "balance", "cap", "epsilon", "delta", "public", "seed"),
    *READING,
    label="The column that names each row's class.",
    seed="The first replicate's seed. Each further one takes the next.  [default: 0]",
)
@json_flag
def experiment(file: Path, job_file: str | None, as_json: bool, **flags: Any) -> None:
    """Compare methods on one labelled file, dealt out to sites.

    Gives the mean and standard deviation of each class's precision and recall over the replicates.

    \b
    Example:
      fedmosaic experiment flows.csv --label attack --method mosaic --method emmc:classifier=lr
    """
    from fedmosaic.experiments.design import Design
    from fedmosaic.experiments.trials import run_experiment
    from fedmosaic.job import Job

    own = {name: flags.pop(name) for name in Design.model_fields if name != "job"}
    job = Job.from_file(job_file, given(flags)) if job_file else Job.of(given(flags))
    outcome = run_experiment(Design.of(own | {"job": job}), file)
    if as_json:
        say_json(outcome.model_dump(mode="json"))
    else:
        say(outcome.caption(), *(line for lines in outcome.tables() for line in ("", *table(*lines))))
