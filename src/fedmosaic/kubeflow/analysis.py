"""The steps of an experiment, and `explain`, as a pipeline runs them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fedmosaic.data.generated import GENERATED, write_sites
from fedmosaic.errors import InputError
from fedmosaic.experiments.design import Design
from fedmosaic.experiments.outcome import Replicate, summarise
from fedmosaic.experiments.trials import Trials
from fedmosaic.federation.interface import Federation
from fedmosaic.files import write_whole
from fedmosaic.job import Job
from fedmosaic.kubeflow.jobs import failing_plainly, on_generated_rows
from fedmosaic.kubeflow.results import Stored
from fedmosaic.report.directions import render
from fedmosaic.steps import directions


def design_experiment(job: Stored, design: Stored, site_count: int, **fields: Any) -> list[int]:
    """Returns the replicates' numbers."""
    with failing_plainly():
        spec = Design.of(fields | {"job": Job.load(job.path), "sites": site_count or None})
        if len(spec.job.sites) > 1:
            raise InputError("An experiment deals one file out to sites. Name only that file under sites.")
        spec.save(design.path)
        return list(range(spec.replicates))


def run_replicate(design: Stored, number: int, counts: Stored) -> None:
    with failing_plainly(), tempfile.TemporaryDirectory() as folder:
        spec = Design.load(design.path)
        if on_generated_rows(spec.job):
            write_sites(Path(folder))
        file = Path(spec.job.sites[0]) if spec.job.sites else Path(folder, "traffic.csv")
        Trials(spec, file).replicate(number).save(counts.path)


def tabulate(design: Stored, counts: Sequence[Stored], table: Stored, figures: Stored) -> None:
    spec = Design.load(design.path)
    outcome = summarise(spec, [Replicate.load(one.path) for one in counts])
    write_whole(Path(table.path), f"{GENERATED}\n\n" * on_generated_rows(spec.job) + outcome.markdown())
    write_whole(Path(figures.path), outcome.model_dump_json(indent=2) + "\n")


def explain(job: Job, federation: Federation, draws: int, rows: int, page: Stored, figures: Stored) -> None:
    found = directions.explain(directions.inquiry_of(job, draws=draws, rows=rows), federation)
    write_whole(Path(page.path), render(found, [GENERATED] * on_generated_rows(job)))
    write_whole(Path(figures.path), found.model_dump_json(indent=2) + "\n")
