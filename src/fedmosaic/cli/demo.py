import shlex
from pathlib import Path

import click

from fedmosaic.cli.flags import json_flag
from fedmosaic.cli.terminal import say, say_json
from fedmosaic.cli.train import summary_lines


@click.command()
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where the data, model and report go.")
@json_flag
def demo(out: Path, as_json: bool) -> None:
    """Train on generated sites that each saw one attack."""
    from dataclasses import replace

    from fedmosaic.data.generated import GENERATED, write_sites
    from fedmosaic.job import Job
    from fedmosaic.report.output import check_output, write_output
    from fedmosaic.steps.run import federation_for, run

    check_output(out)
    sites = write_sites(out)
    say(f"Wrote {len(sites)} sites to {sites[0].parent}. {GENERATED}", err=True)
    job = Job(sites=list(map(str, sites)), label="label")
    result = run(job, federation_for(job))
    metrics = result.metrics.model_copy(update={"notices": [GENERATED, *result.metrics.notices]})
    write_output(replace(result, metrics=metrics), out)
    if as_json:
        say_json(metrics.model_dump(mode="json"))
    else:
        command = "fedmosaic", "predict", out, out / "traffic.csv", "--out", out / "verdicts.csv"
        say(
            *summary_lines(metrics, out),
            "",
            f"Try it on more generated rows: {shlex.join(map(str, command))}",
        )
