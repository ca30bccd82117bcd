"""Step 6: evaluate at the sites, which return counts."""

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import Schema
from fedmosaic.data.table import class_name, name_key
from fedmosaic.errors import InputError
from fedmosaic.federation.interface import Federation
from fedmosaic.job import Job
from fedmosaic.model import Model
from fedmosaic.records import Record
from fedmosaic.site.evaluation import Evaluate
from fedmosaic.steps.artifacts import Artifact, app_of, open_session
from fedmosaic.steps.private.evaluation import count_privately


class Quality(Record):
    rows: int
    accuracy: float
    macro_f1: float
    """Over the classes that have rows."""
    false_alarm_rate: float | None
    """The share of benign rows that are called an attack."""


class Flagged(Record):
    rows: int
    unfamiliar_rate: float
    alert_rate: float


class ClassQuality(Flagged):
    precision: float | None
    """None if no row was given this class."""
    recall: float
    f1: float


class SiteQuality(Record):
    """On one site's own held-out rows."""

    together: Quality | None
    alone: Quality | None


class Scorecard(Record):
    overall: Quality | None
    """None if no labelled row was evaluated."""
    classes: dict[str, ClassQuality]
    not_evaluated: list[str]
    """Classes with too few held-out rows at every site."""
    benign: Flagged | None
    unknown_classes: Flagged | None
    """Rows of classes that the model does not know."""
    unlabelled: Flagged | None
    confusion: list[list[int]]
    """True class by predicted class, both in the model's order."""
    by_site: dict[str, SiteQuality]
    noise: list[float] = []
    """Under epsilon, the deviation of the noise in each count: by class, then unknown and unlabelled."""


class Evaluation(Artifact):
    scorecard: Scorecard


def is_evaluated(job: Job) -> bool:
    """An app evaluates its model itself, in each round."""
    return bool(job.holdout) and not app_of(job)


def evaluate_elsewhere(job: Job, federation: Federation, model: Model) -> Scorecard:
    """Score every row, for a model that was trained on other data. `job.label` renames its label column."""
    model.require_detector()
    if job.label and name_key(job.label) in (name_key(column.name) for column in model.data_schema.columns):
        raise InputError(
            f"The model reads {job.label!r} as a feature. Name the column of classes with --label."
        )
    schema = model.data_schema.model_copy(update={"label": job.label or model.data_schema.label})
    if job.label and not model.data_schema.label:
        if len(job.normal) != 1:
            raise InputError("A baseline knows no classes. Name the one benign class with --normal.")
        benign = [class_name(job.normal[0])]
        schema = schema.model_copy(update={"classes": benign, "benign": benign})
    if job.normal and not schema.label:
        raise InputError("--normal names a class, so name the column of classes with --label too.")
    # The benign classes decide which rows raise an alert, so others would score a model that does not exist.
    if job.normal and {name_key(class_name(name)) for name in job.normal} != set(
        map(name_key, schema.benign)
    ):
        raise InputError(
            f"The model's benign classes were fixed in training: {', '.join(schema.benign) or 'none'}. "
            "Leave --normal out and spell the rows' classes as in training, or train again with it."
        )
    relabelled = model.model_copy(update={"data_schema": schema})
    scorecard = evaluate(
        job.model_copy(update={"holdout": 1}), federation, relabelled, federation.sites()
    ).scorecard
    if schema.label and not scorecard.overall and not scorecard.unknown_classes:
        raise InputError(
            f"{federation.describe(federation.sites()[0])} has too few rows, or none, with a class in column "
            f"{schema.label!r}. Name the column of classes with --label."
        )
    return scorecard


def evaluate(
    job: Job, federation: Federation, model: Model, sites: list[str], *, compare: bool = True
) -> Evaluation:
    """Score the held-out rows. With `compare`, each site also scores a model of its own rows alone."""
    schema = model.data_schema
    session = open_session(job, federation, sites, schema)
    known, by_site, noise = len(schema.classes), {}, list[float]()
    if job.epsilon:
        counts, noise = count_privately(job, session, model)
    else:
        replies = session.exchange(Evaluate(model=model, compare=compare))
        counts, by_site = replies.total, replies.by_site
    confusion = counts.predicted[:known]

    def flagged(groups: list[int] | NDArray[np.intp]) -> Flagged | None:
        rows, unfamiliar, alerts = (n[groups].sum() for n in (counts.rows, counts.unfamiliar, counts.alerts))
        return (
            Flagged(rows=rows, unfamiliar_rate=unfamiliar / rows, alert_rate=alerts / rows) if rows else None
        )

    classes = {}
    for code, name in enumerate(schema.classes):
        if flags := flagged([code]):
            right, called = confusion[code, code], confusion[:, code].sum()
            classes[name] = ClassQuality(
                **dict(flags),
                precision=right / called if called else None,
                recall=right / flags.rows,
                f1=2 * right / (called + flags.rows),
            )
    scorecard = Scorecard(
        overall=quality(confusion, schema),
        classes=classes,
        not_evaluated=[name for name in schema.classes if schema.label and name not in classes],
        benign=flagged(np.flatnonzero(schema.is_benign)),
        unknown_classes=flagged([known]),
        unlabelled=flagged([known + 1]),
        confusion=confusion.tolist(),
        by_site={
            site: SiteQuality(together=quality(own.together, schema), alone=quality(own.alone, schema))
            for site, own in by_site.items()
        },
        noise=noise,
    )
    return Evaluation(sites=session.sites, exchanges=session.exchanges, scorecard=scorecard)


def quality(confusion: NDArray[np.int64] | None, schema: Schema) -> Quality | None:
    if confusion is None or not confusion.any():
        return None
    rows, called, right = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
    benign = confusion[schema.is_benign]
    return Quality(
        rows=rows.sum(),
        accuracy=right.sum() / rows.sum(),
        macro_f1=np.mean(2 * right[rows > 0] / (rows + called)[rows > 0]),
        false_alarm_rate=benign[:, ~schema.is_benign].sum() / benign.sum() if benign.any() else None,
    )
