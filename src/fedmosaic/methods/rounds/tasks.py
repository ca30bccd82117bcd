"""The site half. Every rule asks the sites the same, so the tasks bear the name of the first."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fedmosaic.data.schema import Schema
from fedmosaic.methods.rounds.builtin import Builtin
from fedmosaic.methods.rounds.foreign import MOST_METRICS, Foreign
from fedmosaic.methods.rounds.lessons import Lesson, diverged
from fedmosaic.methods.rounds.quantising import Bits, Quantised
from fedmosaic.methods.rounds.weights import Config, Weights
from fedmosaic.privacy.floor import Support
from fedmosaic.protocol.envelopes import Name
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Coordinator, MaybeNoisy, Replies, Sums, Task, TaskError
from fedmosaic.records import Float64s, Int64s, Record, expect_shape

Learner = Annotated[Builtin | Foreign, Field(discriminator="kind")]
MOST_EDGE_ROUNDS = 100
_UNIT = 16
"""Rows count in these in a weighted sum, which keeps a large site's within the fixed-point encoding."""
_LARGEST_SUM = 2.0**32


class Metered(Sums):
    rows: Support
    """0 under epsilon, where `weight` stands in."""
    weight: Float64s
    metrics: Float64s
    """Each times the weight."""


class Changes(Metered):
    change: Float64s
    """The update, times the weight."""


class Scored(Metered):
    confusion: Int64s


class Named(Record):
    metrics: list[Name] = Field(max_length=MOST_METRICS)


class Update(Named):
    rows: int = Field(ge=0, le=10**10)
    weights: Weights | None = None
    quantised: Quantised | None = None


class _OnWeights(MaybeNoisy):
    learner: Learner
    weights: Weights
    config: Config

    def foreign_app(self) -> str | None:
        return self.learner.app if isinstance(self.learner, Foreign) else None

    def _metered(self, rows: int, metrics: dict[str, float]) -> Metered:
        weight = rows / _UNIT
        totals = np.array(list(metrics.values()), np.float64) * weight
        if np.abs(totals).max(initial=0) > _LARGEST_SUM:
            raise diverged("one of its metrics is too large to add up")
        return Metered(rows=np.array([0 if self.rho else rows]), weight=np.array([weight]), metrics=totals)

    def _check(self, sums: Metered, own: Named) -> None:
        expect_shape("rows", sums.rows, 1)
        expect_shape("weight", sums.weight, 1)
        expect_shape("metrics", sums.metrics, len(own.metrics))
        if sums.weight[0] < 0:
            raise ValueError("its weight is negative")


class _Training(_OnWeights):
    turn: int = Field(ge=0)
    """Differs in each round, and in each of an edge aggregator's rounds within it."""
    edge_rounds: int = Field(1, ge=1, le=MOST_EDGE_ROUNDS)

    def learn(self, site: SiteView) -> Lesson:
        return self.learner.train(site, self.weights, self.config, self.turn, self.rho)

    def _learn_below(self, edge: Coordinator) -> Lesson:
        """HierFAVG (Liu et al. 2020): an edge averages its sites several times for each reply."""
        weights, common = self.weights, {"learner": self.learner, "config": self.config, "rho": self.rho}
        for turn in range(self.turn, self.turn + self.edge_rounds):
            task = TrainTogether.model_validate(common | {"weights": weights, "turn": turn})
            replies = edge.exchange(task)
            weights = task.mean(replies.total)
        rows = replies.total.weight[0] * _UNIT
        return Lesson(weights, round(rows), mean_metrics(replies))


class TrainTogether(_Training, Task[Changes, Named]):
    """The update is a sum, so it can be masked."""

    kind = "fedavg.train"

    def answer(self, site: SiteView) -> tuple[Changes, Named]:
        return self.reply(self.learn(site))

    def at_edge(self, edge: Coordinator) -> tuple[Changes, Named]:
        return self.reply(self._learn_below(edge))

    def reply(self, lesson: Lesson) -> tuple[Changes, Named]:
        metered = self._metered(lesson.rows, lesson.metrics)
        change = (lesson.weights.flat() - self.weights.flat()) * metered.weight
        if np.abs(change).max() > _LARGEST_SUM:
            raise diverged("its update is too large to add up")
        return Changes(**dict(metered), change=change), Named(metrics=list(lesson.metrics))

    def check(self, sums: Changes, own: Named, schema: Schema) -> None:
        self._check(sums, own)
        expect_shape("change", sums.change, self.weights.shapes.size)

    def mean(self, total: Changes) -> Weights:
        return self.weights.moved(total.change / total.weight) if total.weight[0] else self.weights


class TrainApart(_Training, Task[Metered, Update]):
    """The update is the site's own part."""

    kind = "fedavg.train-unmasked"
    evades_masking = True

    bits: Bits | None = None
    singly: bool = False
    """Whether an edge aggregator passes on each site's update, for a rule that compares them."""

    def answer(self, site: SiteView) -> tuple[Metered, Update]:
        return self.reply(self.learn(site))

    def at_edge(self, edge: Coordinator) -> tuple[Metered, Update] | None:
        return None if self.singly else self.reply(self._learn_below(edge))

    def reply(self, lesson: Lesson) -> tuple[Metered, Update]:
        quantised = self.bits and Quantised.of(lesson.weights.flat() - self.weights.flat(), self.bits)
        return self._metered(lesson.rows, lesson.metrics), Update(
            metrics=list(lesson.metrics),
            rows=lesson.rows,
            weights=None if quantised else lesson.weights,
            quantised=quantised or None,
        )

    def check(self, sums: Metered, own: Update, schema: Schema) -> None:
        self._check(sums, own)
        if self.bits and own.quantised:
            own.quantised.check(self.weights.shapes.size, self.bits)
        elif own.quantised or not own.weights:
            raise ValueError("it does not hold the kind of update that was asked for")
        if difference := self.trained(own).shapes.difference(self.weights.shapes):
            raise ValueError(f"its model's shapes are not the job's: {difference}")

    def trained(self, own: Update) -> Weights:
        if own.quantised:
            return self.weights.moved(own.quantised.change(self.weights.shapes.size))
        assert own.weights
        return own.weights


class Score(_OnWeights, Task[Scored, Named]):
    """A round's combined model, on rows that it did not learn from."""

    kind = "fedavg.score"

    def answer(self, site: SiteView) -> tuple[Scored, Named]:
        marks = self.learner.score(site, self.weights, self.config, self.rho)
        metered = self._metered(marks.rows, marks.metrics)
        return Scored(**dict(metered), confusion=marks.confusion), Named(metrics=list(marks.metrics))

    def check(self, sums: Scored, own: Named, schema: Schema) -> None:
        self._check(sums, own)
        classes = 0 if self.rho or self.foreign_app() else len(schema.classes)
        expect_shape("confusion", sums.confusion, classes, classes)


def mean_metrics(replies: Replies[Any, Any]) -> dict[str, float]:
    (first, own), *others = replies.by_site.items()
    for site, other in others:
        if other.metrics != own.metrics:
            raise TaskError(
                f"{site} reports the metrics {', '.join(other.metrics)}, and {first} "
                f"{', '.join(own.metrics)}. Install one version of the app at every site."
            )
    weight = replies.total.weight[0]
    return dict(zip(own.metrics, (replies.total.metrics / weight).tolist(), strict=True)) if weight else {}
