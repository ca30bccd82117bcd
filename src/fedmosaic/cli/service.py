"""What the commands that reach or run an aggregator have in common."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

connection_flag = click.option(
    "--aggregator",
    "connection",
    type=Path,
    required=True,
    envvar="FEDMOSAIC_AGGREGATOR",
    metavar="CONNECTION_FILE",
    help="The aggregator's admin.json, or a file written by: fedmosaic token create.",
)

health_flag = click.option(
    "--health",
    metavar="[HOST:]PORT",
    help="Serve /healthz, /readyz and /metrics. Beyond loopback, /metrics needs FEDMOSAIC_METRICS_TOKEN.",
)
last_flag = click.option(
    "--last",
    type=click.IntRange(1, 10**9),
    default=50,
    show_default=True,
    metavar="N",
    help="How many to list.",
)

HOURS = click.FloatRange(0, 87600, min_open=True)


@contextmanager
def until_stopped() -> Iterator[None]:
    """A service says what it does, and being told to stop is no failure."""
    logging.getLogger("fedmosaic").setLevel(logging.INFO)
    with suppress(KeyboardInterrupt):
        yield
