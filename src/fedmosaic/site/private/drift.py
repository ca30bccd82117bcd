"""The drift test, and the test of recent rows against a model, on noisy counts."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from fedmosaic.errors import FedmosaicError
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.privacy.noise import gaussian
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Noisy, Nothing
from fedmosaic.site.drift import CompareRows, Finding, Findings
from fedmosaic.site.monitoring import CheckRecent, Recent

_BANDS = 4
_CLEAR = 5
"""The deviations by which a count of rows must exceed the noise for shares of it to mean anything."""
_LEAST_P = 1e-12
"""Further out, the normal tail rounds to 0."""


class CompareNoisily(Noisy, CompareRows):
    """One test for the site: whether any column's quartiles hold other shares of its latest rows."""

    kind = "noisy-drift"

    def answer(self, site: SiteView) -> tuple[Nothing, Findings]:
        columns = len(site.schema.columns)
        band = (site.schema.ranks * _BANDS).astype(np.uint8).clip(0, _BANDS - 1)
        counts = [
            [np.bincount(band[at, rows.bins[:, at]], minlength=_BANDS) for at in range(columns)]
            for rows in site.periods()
        ]
        # A new row counts once in each column, and may move one other row from one period to the other.
        deviation = gaussian_deviation((3 * columns) ** 0.5, self.rho)
        noisy = gaussian(np.array(counts), deviation)
        rows = noisy.sum(axis=2).mean(axis=1)
        enough = rows.min() >= max(_CLEAR * deviation * (_BANDS / columns) ** 0.5, site.floor.rows)
        return Nothing(), Findings(
            timed=site.timed, findings=[_test(noisy, rows, deviation)] if enough else []
        )


def _test(noisy: NDArray[np.float64], rows: NDArray[np.float64], deviation: float) -> Finding:
    """The largest gap between two shares, against sampling and noise, with Bonferroni's correction."""
    # Each column's counts must add up to the same rows, which takes out part of the noise.
    shares = (noisy - noisy.mean(axis=2, keepdims=True)) / rows[:, None, None] + 1 / _BANDS
    pooled = np.average(shares, axis=0, weights=rows).clip(0.02, 0.98)
    variance = pooled * (1 - pooled) * (1 / rows).sum() + deviation**2 * (1 / rows**2).sum()
    gap = (np.abs(shares[1] - shares[0]) / np.sqrt(variance)).max()
    earlier, latest = shares.clip(0.01)
    return Finding(
        of_class=None,
        rows=np.round(rows),
        divergence=max((earlier * np.log(earlier / latest)).sum(axis=1).max(), 0),
        p_value=np.clip(2 * NormalDist().cdf(-gap) * pooled.size, _LEAST_P, 1),
    )


class CheckRecentNoisily(Noisy, CheckRecent):
    """Always of each class's latest quarter: one new row could move a window that ends at the newest."""

    kind = "noisy-recent"

    seconds: None = None

    def answer(self, site: SiteView) -> tuple[Nothing, Recent]:
        self.model.check_schema(site.schema)
        if self.model.baseline is None:
            raise FedmosaicError("the model has no baseline to test rows against")
        verdicts = self.model.judge(site.periods()[1].bins, apart=True)
        improbable = verdicts.familiarity < self.model.baseline.fences[verdicts.classes]
        # A new row may take the place of another.
        deviation = gaussian_deviation(2**0.5, self.rho)
        expected, unexpected = gaussian(np.bincount(improbable, minlength=2), deviation)
        rows = round(expected + unexpected)
        if rows < max(2 * _CLEAR * deviation, site.floor.rows):
            return Nothing(), Recent(timed=site.timed, rows=np.zeros(1), unexpected=0)
        # What the noise could explain is not held against the model.
        share = np.clip((unexpected - 2 * deviation) / rows, 0, 1)
        return Nothing(), Recent(timed=site.timed, rows=np.array([rows]), unexpected=share)
