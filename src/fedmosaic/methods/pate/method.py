"""The coordinator half: plan the questions that the budget pays for, put them, and teach the student."""

import logging
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmosaic.data.schema import NO_LABEL, Bins, Schema
from fedmosaic.errors import InputError
from fedmosaic.methods.features import Features
from fedmosaic.methods.pate.learners import ModelName
from fedmosaic.methods.pate.queries import choose, nearest
from fedmosaic.methods.pate.student import Answers, Student, teach
from fedmosaic.methods.pate.tasks import MOST_QUERIES, Census, CountRows, Vote
from fedmosaic.methods.pate.teachers import MOST_PER_SITE, Teachers
from fedmosaic.protocol.method import Method, Signals, Suspects
from fedmosaic.protocol.offers import Cost, Offer, Shape
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import AnyTask, Coordinator

log = logging.getLogger(__name__)

_CENSUS_SHARE = 0.03
_SCREENING_SHARE = 0.4
_ROWS_PER_TEACHER = 25
_FEWEST_ROWS = 5
"""For each teacher. With fewer, most know only the commonest class."""
_MOST_BY_DEFAULT = 250
"""Teachers at a site."""
_IN_REACH = 2.7
"""Rows near a query, for each teacher that should know it. With more, the others would outvote those."""
_MARGIN = 5.0
"""The deviations of noise that a unanimous vote is planned to stand out by. It sets the number of queries."""


class Pate(Method):
    tasks = (CountRows, Vote)
    detector = Student
    supports_epsilon = True
    needs_public = True

    teachers: int | None = Field(
        None, ge=1, description="Over all sites, in equal shares. Default: one per 25 rows, up to 250 a site."
    )
    abstain: bool = Field(True, description="Whether a teacher keeps silent on rows unlike its own.")
    mechanism: Literal["gnmax", "lnmax", "confident"] = Field("gnmax", description="How votes are noised.")
    queries: int | None = Field(
        None, ge=1, le=MOST_QUERIES, description="Public rows to ask about. Default: what epsilon pays for."
    )
    survivors: int | None = Field(
        None,
        ge=1,
        description="The honest sites whose shares make the noise. Default: three in four, and one spare.",
    )
    teacher: ModelName = Field("knn", description="Each teacher's model.")
    student: ModelName = Field("128", description="The student's model.")

    @classmethod
    def offers(cls, shape: Shape) -> list[Offer]:
        reason = "Only noisy votes on public rows leave the sites, and the model learns from those alone."
        # Alerts repeat a few messages, so a few votes label nearly all of them. Flows need many.
        merit = 8 if shape.data == "alerts" and shape.private else 3
        sent = 1000 + shape.sum_bytes(min(shape.rows // 10, MOST_QUERIES) * shape.classes)
        # Noise is shared among the sites that stay.
        settings = {"survivors": max(shape.sites - shape.dropouts, 1)} if shape.dropouts > 1 else {}
        return [
            Offer(reason, merit, {**settings}, "network", Cost(2, 1, sent, shape.memory_mib), maskable=True)
        ]

    def prepare(self, coordinator: Coordinator) -> CountRows:
        sites = len(coordinator.sites)
        if coordinator.masking and (self.survivors or 0) > sites:
            raise InputError(f"survivors={self.survivors} is more than the job's {sites} sites. Lower it.")
        if (self.teachers or 0) > MOST_PER_SITE * sites:
            raise InputError(f"A site hosts at most {MOST_PER_SITE:,} teachers. Lower teachers.")
        assert coordinator.rho
        return CountRows(rho=coordinator.rho * _CENSUS_SHARE)

    def combine(self, coordinator: Coordinator, summaries: Sequence[Census]) -> Student:
        answers = self.ask(coordinator, summaries)
        return teach(self.student, coordinator.public, answers, coordinator.schema, coordinator.seed)

    def ask(self, coordinator: Coordinator, summaries: Sequence[Census]) -> Answers:
        assert coordinator.rho
        rows, rho = np.array([one.class_rows for one in summaries]), coordinator.rho * (1 - _CENSUS_SHARE)
        count, survivors = self._per_site(rows), self._survivors(coordinator)
        # The total's deviation over the guarantee's: more sites add noise than it relies on.
        excess = sum(1 / min(survivors, one.noise_shared_among) for one in summaries) ** 0.5
        excess *= 2**0.5 if self.mechanism == "lnmax" else 1
        # Only the sites that hold a class can vote for it, unless the others guess.
        holders = np.count_nonzero(rows, axis=0)
        voters = count * (np.median(holders[holders > 0]) if self.abstain else rows.any(axis=1).sum())
        affordable = round(rho * (voters / _MARGIN / excess) ** 2)
        most = self.queries or int(np.clip(affordable, 2 * rows.shape[1], MOST_QUERIES))
        features, share = Features.of(coordinator.schema), _IN_REACH * voters / rows.sum()
        chosen = choose(coordinator.public, features, most, share, coordinator.seed)

        def put(which: NDArray[np.intp], rho: float, screening: bool) -> NDArray[np.intp]:
            task = Vote(
                teachers=Teachers(count=count, model=self.teacher),
                queries=coordinator.public[chosen.rows[which]],
                reach=chosen.reach[which] if self.abstain else None,
                noise="laplace" if self.mechanism == "lnmax" else "gaussian",
                survivors=survivors,
                screening=screening,
                rho=rho,
            )
            threshold = -math.inf
            if screening or (self.abstain and self.mechanism != "confident"):
                # Where all abstain, the top count is noise alone, and seldom reaches this.
                silent = excess * task.scale * math.sqrt(2 * math.log(rows.shape[1]))
                threshold = max(silent, voters / 2) if screening else silent
                task = task.model_copy(update={"threshold": threshold})
            if not screening and voters < 2 * excess * task.scale:
                log.warning(
                    "Even a unanimous vote of %d teachers is lost in noise of about %.0f, so the model may "
                    "be poor. Raise --epsilon, add rows and teachers, or lower queries.",
                    voters,
                    excess * task.scale,
                )
            counts = coordinator.exchange(task).total.counts
            return np.where(counts.max(axis=1) >= threshold, counts.argmax(axis=1), NO_LABEL)

        which, labels = np.arange(len(chosen.rows)), np.full(len(chosen.rows), NO_LABEL)
        if self.mechanism == "confident":
            which, rho = which[put(which, rho * _SCREENING_SHARE, True) >= 0], rho * (1 - _SCREENING_SHARE)
        if len(which):
            labels[which] = put(which, rho, False)
        if (labels < 0).all():
            raise InputError(
                "No vote stood out of the noise. Raise --epsilon or teachers, lower queries, or give "
                "--public rows that are more like the sites'."
            )
        return Answers(rows=chosen.rows, labels=labels)

    def signals(self, task: AnyTask, sums: Any, own: Any, suspects: Suspects) -> Signals:
        if not isinstance(task, Vote):
            return {}
        query = _nearest_query(suspects.bins, task, suspects.schema)
        return {"votes": sums.counts[query, suspects.labels] - sums.counts.mean(axis=1)[query]}

    def private_findings(self, tasks: Sequence[AnyTask], site: SiteView, delta: float) -> dict[str, float]:
        from fedmosaic.methods.pate.analysis import epsilons

        dependent, independent = epsilons([task for task in tasks if isinstance(task, Vote)], site, delta)
        return {
            "Epsilon of the student's labels, data-dependent": dependent,
            "The same, data-independent, by the papers' looser conversion": independent,
        }

    def _per_site(self, rows: NDArray[np.int64]) -> int:
        if self.teachers:
            if self.teachers * _FEWEST_ROWS > rows.sum():
                log.warning(
                    "teachers=%d leaves each under %d of about %d training rows, so the model may know only "
                    "the commonest class. Lower it, or leave it out.",
                    self.teachers,
                    _FEWEST_ROWS,
                    rows.sum(),
                )
            return min(math.ceil(self.teachers / len(rows)), MOST_PER_SITE)
        return int(np.clip(rows.sum() / len(rows) / _ROWS_PER_TEACHER, 1, _MOST_BY_DEFAULT))

    def _survivors(self, coordinator: Coordinator) -> int:
        """1 has each site add the full noise."""
        sites = len(coordinator.sites)
        if self.mechanism == "lnmax" or not coordinator.masking:
            return 1
        return self.survivors or max(sites - max(sites // 4, 1), 1)


def _nearest_query(bins: Bins, task: Vote, schema: Schema) -> NDArray[np.intp]:
    features = Features.of(schema)
    return nearest(features(bins), features(task.queries))
