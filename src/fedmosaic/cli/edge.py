import os
from pathlib import Path

import click

from fedmosaic.cli.service import health_flag, until_stopped


@click.command()
@click.option(
    "--invite", type=Path, metavar="FILE", help="From the cloud aggregator. Needed on the first start."
)
@click.option(
    "--aggregator",
    "connection",
    type=Path,
    required=True,
    metavar="CONNECTION_FILE",
    help="Of the aggregator at this edge, whose sites it answers for.",
)
@click.option(
    "--state", type=Path, required=True, metavar="DIR", help="Where its key and audit log are kept."
)
@click.option("--url", metavar="URL", help="Where it reaches that aggregator, if not at the public URL.")
@click.option("--quorum", type=click.IntRange(1), metavar="N", help="Of its own sites.  [default: all]")
@click.option(
    "--deadline",
    type=click.FloatRange(0, 10**6, min_open=True),
    default=500,
    show_default=True,
    metavar="SECONDS",
    help="For its own sites. Keep it under the job's.",
)
@click.option("--fetch-models", is_flag=True, help="Copy each promoted model to the registry DIR/models.")
@health_flag
def edge(
    invite: Path | None,
    connection: Path,
    state: Path,
    url: str | None,
    quorum: int | None,
    deadline: float,
    fetch_models: bool,
    health: str | None,
) -> None:
    """Join an aggregator to a higher one, as one site that answers for all of its own."""
    with until_stopped():
        from functools import partial

        from fedmosaic.agent.edge import EdgeKeeper, Relay
        from fedmosaic.agent.process import run_site
        from fedmosaic.federation.connection import Connection
        from fedmosaic.site.policy import Policy

        below = Connection.load(connection)
        try:
            below = Connection(url=url or below.url, ca=below.ca, token=below.token)
        except ValueError as error:
            raise click.UsageError("--url must be of the form https://HOST[:PORT].") from error
        run_site(
            state,
            {},
            Policy(),
            invite=invite,
            fetch_models=fetch_models,
            health=health,
            metrics_token=os.environ.get("FEDMOSAIC_METRICS_TOKEN"),
            make_keeper=partial(EdgeKeeper, Relay(below, quorum, deadline)),
        )
