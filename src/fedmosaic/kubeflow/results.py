"""What a finished run shows in Kubeflow's UI."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from fedmosaic.data.generated import GENERATED
from fedmosaic.files import write_whole
from fedmosaic.job import Job
from fedmosaic.kubeflow.jobs import on_generated_rows
from fedmosaic.records import Record
from fedmosaic.report.findings import attacks
from fedmosaic.report.page import render
from fedmosaic.steps.artifacts import Plan, Profile, Summaries, Trained
from fedmosaic.steps.drift import Drift
from fedmosaic.steps.evaluation import Evaluation
from fedmosaic.steps.metrics import Metrics, gather


class Evaluated(Record):
    """A step must write its artifact even when no row was held out."""

    evaluation: Evaluation | None


class Stored(Protocol):
    @property
    def path(self) -> str: ...


class Figures(Stored, Protocol):
    def log_metric(self, metric: str, value: float) -> None: ...


class Matrix(Protocol):
    def log_confusion_matrix(self, categories: list[str], matrix: list[list[int]]) -> None: ...


def read_metrics(
    job: Stored,
    profile: Stored,
    drift: Stored,
    plan: Stored,
    summaries: Sequence[Stored],
    trained: Stored,
    evaluation: Stored,
) -> Metrics:
    spec = Job.load(job.path)
    metrics = gather(
        spec,
        Profile.load(profile.path),
        Drift.load(drift.path),
        Plan.load(plan.path),
        [Summaries.load(summary.path) for summary in summaries],
        Trained.load(trained.path),
        Evaluated.load(evaluation.path).evaluation,
    )
    if on_generated_rows(spec):
        return metrics.model_copy(update={"notices": [GENERATED, *metrics.notices]})
    return metrics


def show(metrics: Metrics, report: Stored, figures: Figures, confusion: Matrix) -> None:
    write_whole(Path(report.path), render(metrics))
    write_whole(Path(figures.path), metrics.model_dump_json(indent=2) + "\n")
    scorecard, caught = metrics.evaluation, attacks(metrics)
    ordinary = scorecard and (scorecard.benign or scorecard.unlabelled)
    values = {
        "macro_f1": metrics.macro_f1,
        "attack_alert_rate": caught.alert_rate if caught else None,
        "false_alarm_rate": metrics.false_alarm_rate,
        "unfamiliar_rate": ordinary.unfamiliar_rate if ordinary else None,
        "drift_p_value": metrics.drift.p_value if metrics.drift else None,
        "sites": sum(not site.lost for site in metrics.sites.values()),
        "bytes_sent": sum(sum(site.bytes_sent.values()) for site in metrics.sites.values()),
    }
    if metrics.app and metrics.kept_round:
        values = {**metrics.curve[metrics.kept_round - 1].validation, **values}
    for name, value in values.items():
        if value is not None:
            figures.log_metric(name, value)
    if scorecard and scorecard.overall:
        confusion.log_confusion_matrix(metrics.classes, scorecard.confusion)


def show_lines(shown: Stored, lines: Sequence[str]) -> None:
    """As Markdown, in which the names of sites, columns and classes stay text."""
    plain = [" ".join(line.split()) for line in lines]
    headline, *rest = (
        re.sub(r"[!#&*<>@\[\\\]_`|~]|:(?=/)", lambda mark: f"&#{ord(mark[0])};", one) for one in plain
    )
    write_whole(Path(shown.path), f"## {headline}\n\n" + "".join(f"- {line}\n" for line in rest))
    print(*plain, sep="\n")
