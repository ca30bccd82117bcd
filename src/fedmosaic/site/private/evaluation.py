"""Noisy counts of what a model says about held-out rows."""

import numpy as np

from fedmosaic.data.schema import Schema
from fedmosaic.model import Model
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.privacy.noise import gaussian
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Noisy, Nothing, Sums, Task
from fedmosaic.records import Float64s, Int64s, expect_shape

_CLEAR = 3.3
"""The deviations by which a group's rows must stand out. Other groups would only add noise to the total."""


class NoisyCounts(Sums):
    """In the groups that `Counts` has. A count may be negative: cutting it off here would bias the total."""

    predicted: Float64s
    outcomes: Float64s
    """(groups, called an attack or not, unfamiliar or not). Rates from these hold the noise of few counts."""
    sites: Int64s
    """1 for each group that the site reports."""


class EvaluateNoisily(Noisy, Task[NoisyCounts, Nothing]):
    kind = "noisy-evaluate"

    model: Model

    @property
    def deviation(self) -> float:
        return gaussian_deviation(2**0.5, self.rho)

    def answer(self, site: SiteView) -> tuple[NoisyCounts, Nothing]:
        self.model.check_schema(site.schema)
        classes, held, unknown = len(site.schema.classes), site.held_out, site.unknown
        groups = np.r_[np.where(held.labels < 0, classes + 1, held.labels), np.full(len(unknown), classes)]
        verdicts = self.model.judge(np.concatenate([held.bins, unknown]), apart=True)
        outcomes = 2 * ~site.schema.is_benign[verdicts.classes] + verdicts.unfamiliar
        counts = np.zeros((classes + 2, classes + 4), np.int64)
        for column in verdicts.classes, classes + outcomes:
            np.add.at(counts, (groups, column), 1)
        noisy = gaussian(counts, self.deviation)
        reported = noisy[:, classes:].sum(axis=1) > _CLEAR * 2 * self.deviation
        noisy[~reported] = 0
        sums = NoisyCounts(
            predicted=noisy[:, :classes], outcomes=noisy[:, classes:].reshape(-1, 2, 2), sites=reported
        )
        return sums, Nothing()

    def check(self, sums: NoisyCounts, own: Nothing, schema: Schema) -> None:
        classes = len(schema.classes)
        expect_shape("predicted", sums.predicted, classes + 2, classes)
        expect_shape("outcomes", sums.outcomes, classes + 2, 2, 2)
        expect_shape("sites", sums.sites, classes + 2)
