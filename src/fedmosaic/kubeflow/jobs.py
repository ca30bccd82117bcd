"""A job as a pipeline holds it: made from the run's parameters, and opened again by every step."""

import logging
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedmosaic.data.generated import GENERATED, write_sites
from fedmosaic.errors import FedmosaicError, InputError
from fedmosaic.federation.interface import Federation
from fedmosaic.job import Job
from fedmosaic.report.unfinished import new_run_id

ERROR = "Error: "
DATA_FOLDER = "/data"
REGISTRY_SECRET = "fedmosaic-registry"
REGISTRY_KEYS = "/etc/fedmosaic/registry"
"""Where a pipeline mounts the Secret that holds an S3 registry's settings."""


def on_generated_rows(job: Job) -> bool:
    return not job.sites and not job.aggregator


def define_job(parameters: Mapping[str, Any], path: str) -> None:
    """Kubeflow's run form cannot leave a field out, so a blank one takes its default."""
    with failing_plainly():
        fields = {name: _whole(value) for name, value in parameters.items() if value not in ("", None)}
        if "aggregator" in fields:
            fields.setdefault("run_id", new_run_id())
            fields.setdefault("registry", fields["aggregator"])
        job = Job.of(fields | {name: fields.get(name) or None for name in ("quorum", "epsilon")})
        if on_generated_rows(job):
            print(f"No sites were named. {GENERATED}", file=sys.stderr)
            job = job.model_copy(update={"label": job.label or "label"})
        job.save(path)


@contextmanager
def open_job(path: str) -> Iterator[tuple[Job, Federation]]:
    """The job and its sites. Each step generates the demo's rows anew, since no artifact may hold rows."""
    from fedmosaic.federation.session import cancelling
    from fedmosaic.serving.endings import reporting
    from fedmosaic.steps.drift import DriftError
    from fedmosaic.steps.run import federation_for

    logging.getLogger("httpx").setLevel(logging.WARNING)  # Kubeflow's executor would log every request.
    with failing_plainly():
        job = Job.load(path)
        if on_generated_rows(job):
            with tempfile.TemporaryDirectory() as folder:
                yield job, federation_for(job, write_sites(Path(folder)))
        else:
            federation = federation_for(job)
            with reporting(job, federation), cancelling(federation, DriftError):
                yield job, federation


@contextmanager
def failing_plainly() -> Iterator[None]:
    """End the step's log with the message, not with a traceback. The exit codes are the CLI's."""
    try:
        yield
    except FedmosaicError as error:
        print(f"{ERROR}{error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, InputError) else 1) from error


def _whole(value: Any) -> Any:
    """Kubeflow carries every number as a float, but a column named 20 is not one named 20.0."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
