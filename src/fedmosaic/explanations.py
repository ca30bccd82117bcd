"""Which columns drove an alert. It works for any method, as it only asks the model about altered rows.

Each column in turn is given values that are typical of ordinary traffic. The columns whose change does
most to clear the row are its reasons. That costs the square of the columns, so where they are many,
they are first altered in groups, and only those of the best few groups one by one.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fedmosaic.baseline import Baseline, bands
from fedmosaic.data.schema import Bins, Schema
from fedmosaic.numerics.kernels import blocks
from fedmosaic.protocol.method import Scores

_QUANTILES = (0.15, 0.5, 0.85)
_BLOCK_CELLS = 2**22
_TINY = 1e-30
_MANY_COLUMNS, _GROUPS = 128, 6


class Explainer:
    def __init__(self, schema: Schema, baseline: Baseline | None, score: Callable[[Bins], Scores]) -> None:
        band = bands(schema)
        shares = np.concatenate([schema.shares[index, :size] for index, size in enumerate(schema.sizes)])
        shares += 1e-9
        in_band = np.bincount(band, shares)
        ordinary = (baseline.band_shares + 1e-9 if baseline else in_band)[band]
        reached = [np.cumsum(part) for part in np.split(shares / in_band[band] * ordinary, schema.starts[1:])]
        self._schema = schema
        self._score = score
        self._typical = np.array([np.searchsorted(r / r[-1], _QUANTILES) for r in reached], np.uint8).T
        self._rarity = np.log(in_band[band] / ordinary)

    def why_suspect(self, bins: Bins, top: int) -> list[list[str]]:
        return self._reasons(bins, top, by_class=True)

    def why_improbable(self, bins: Bins, top: int) -> list[list[str]]:
        return self._reasons(bins, top, by_class=False)

    def _reasons(self, bins: Bins, top: int, by_class: bool) -> list[list[str]]:
        columns = self._schema.columns
        reasons = []
        for block in blocks(len(bins), _BLOCK_CELLS // (len(columns) * self._typical.size) + 1):
            effects = self._effects(bins[block], by_class)
            for effect, order in zip(effects, np.argsort(-effects, axis=1)[:, :top], strict=True):
                reasons.append([columns[at].name for at in order if at == order[0] or effect[at] > 0])
        return reasons

    def _effects(self, bins: Bins, by_class: bool) -> NDArray[np.float64]:
        typical = self._typical[1:2] if by_class else self._typical
        # Where the model is too sure for one column to move it, values that ordinary rows lack come first.
        rarity = 1e-3 * self._rarity[bins + self._schema.starts]
        rarity[(bins[:, None] == typical).all(axis=1)] = -np.inf  # A typical value is no reason.
        columns = np.arange(bins.shape[1])
        tried = columns[None]
        if len(columns) > _MANY_COLUMNS:
            size = math.isqrt(len(columns) // _GROUPS)
            starts = columns[::size]
            groups = starts[:, None] == columns - columns % size
            gains = self._clearing(bins, groups[None], typical, by_class)
            best = np.argsort(-gains - np.maximum.reduceat(rarity, starts, axis=1), axis=1)[:, :_GROUPS]
            tried = (starts[best, None] + np.arange(size)).reshape(len(bins), -1).clip(max=columns[-1])
        gains = self._clearing(bins, tried[..., None] == columns, typical, by_class)
        effects = np.full(bins.shape, -np.inf)
        np.put_along_axis(effects, tried, gains, axis=1)
        effects += rarity
        return effects

    def _clearing(
        self, bins: Bins, trials: NDArray[np.bool_], typical: Bins, by_class: bool
    ) -> NDArray[np.float64]:
        """How far each trial clears each row. `trials` is (rows or 1, trials, columns): those to alter."""
        rows, columns = bins.shape
        trials = np.pad(trials, ((0, 0), (0, 1), (0, 0)))  # The last is the row as it is.
        altered = np.where(trials[:, None], typical[:, None], bins[:, None, None])
        scores = self._score(altered.reshape(-1, columns))
        if by_class:
            chances = scores.probabilities.reshape(rows, trials.shape[1], -1)
            own = np.arange(chances.shape[2]) == chances[:, -1:].argmax(axis=2, keepdims=True)
            # With no benign class, a row's own class stands against all others.
            suspect = ~self._schema.is_benign if self._schema.benign else own
            cleared, held = ((chances * side).sum(axis=2) + _TINY for side in (~suspect, suspect))
            clearing = np.log(cleared) - np.log(held)
        else:
            clearing = scores.familiarity.reshape(rows, len(typical), -1).max(axis=1)
        gains: NDArray[np.float64] = clearing[:, :-1] - clearing[:, -1:]
        return gains
