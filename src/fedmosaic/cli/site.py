import os
from pathlib import Path

import click

from fedmosaic.cli.service import health_flag, until_stopped


@click.command()
@click.option("--invite", type=Path, metavar="FILE", help="Needed on the first start only.")
@click.option(
    "--data",
    multiple=True,
    required=True,
    metavar="[NAME=]PATH",
    help="A file or folder that jobs may learn from.",
)
@click.option(
    "--state", type=Path, required=True, metavar="DIR", help="Where its key and audit log are kept."
)
@click.option("--policy", type=Path, metavar="FILE", help="What this site allows. The defaults are safe.")
@click.option(
    "--fetch-models", is_flag=True, help="Copy each promoted model to DIR/models, for serve and watch."
)
@health_flag
def site(
    invite: Path | None,
    data: tuple[str, ...],
    state: Path,
    policy: Path | None,
    fetch_models: bool,
    health: str | None,
) -> None:
    """Run a site: connect out to an aggregator and answer its jobs. No row leaves."""
    with until_stopped():
        from fedmosaic.agent.process import run_site
        from fedmosaic.site.keeper import parse_datasets
        from fedmosaic.site.policy import Policy

        run_site(
            state,
            parse_datasets(data),
            Policy.from_file(policy),
            invite=invite,
            fetch_models=fetch_models,
            health=health,
            metrics_token=os.environ.get("FEDMOSAIC_METRICS_TOKEN"),
        )
