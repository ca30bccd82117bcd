"""A noisy histogram of how familiar a site's ordinary rows are."""

import numpy as np

from fedmosaic.baseline import is_ordinary
from fedmosaic.data.schema import Schema
from fedmosaic.model import Model
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.privacy.noise import gaussian
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Noisy, Nothing, Sums, Task
from fedmosaic.records import Float64s, expect_shape

_POWERS = 2.0 ** np.arange(8)
LEVELS = np.r_[-_POWERS[::-1], 0, _POWERS]
"""Of familiarity, between the buckets. They are few, since each bucket adds its noise to a quantile."""


class Buckets(Sums):
    rows: Float64s


class CalibrateNoisily(Noisy, Task[Buckets, Nothing]):
    """Training rows count too: the tail needs them, and noise keeps a model from fitting any one."""

    kind = "noisy-calibrate"

    model: Model

    @property
    def deviation(self) -> float:
        return gaussian_deviation(1, self.rho)

    def answer(self, site: SiteView) -> tuple[Buckets, Nothing]:
        self.model.check_schema(site.schema)
        counts = np.zeros(len(LEVELS) + 1, np.int64)
        for rows in site.training, site.held_out:
            ordinary = is_ordinary(rows.labels, site.schema)
            familiarity = self.model.judge(rows.bins[ordinary], apart=True).familiarity
            counts += np.bincount(np.searchsorted(LEVELS, familiarity, side="right"), minlength=len(counts))
        return Buckets(rows=gaussian(counts, self.deviation)), Nothing()

    def check(self, sums: Buckets, own: Nothing, schema: Schema) -> None:
        expect_shape("rows", sums.rows, len(LEVELS) + 1)
