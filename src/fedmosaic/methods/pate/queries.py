"""Which public rows to ask about. Every question costs the same, so each should speak for many rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import Bins
from fedmosaic.numerics.kernels import blocks
from fedmosaic.numerics.network import Matrix

_SAMPLE = 4000
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Queries:
    rows: NDArray[np.intp]
    """Index into the public rows."""
    reach: NDArray[np.float32]
    """For each, the squared distance within which a teacher needs a row to know such traffic."""


def squared_distances(x: Matrix, others: Matrix) -> Matrix:
    distances: Matrix = -2 * x @ others.T
    distances += np.vecdot(x, x)[:, None]
    distances += np.vecdot(others, others)
    return np.maximum(distances, 0, out=distances)


def choose(public: Bins, features: Callable[[Bins], Matrix], most: int, share: float, seed: int) -> Queries:
    """Greedy k-medoids: each next row is the one that brings the others nearest to a chosen row.

    A query's reach takes in this share of the public rows.
    """
    sample = np.random.default_rng(seed).permutation(len(public))[:_SAMPLE]
    x = features(public[sample])
    distances = squared_distances(x, x)
    chosen = [int(distances.sum(axis=1).argmin())]
    left, gains = distances[chosen[0]], np.full(len(sample), np.inf)
    while len(chosen) < most and left.max() > _ROUNDING:
        # A gain only ever falls, so a row whose fresh gain still leads is the best.
        best = int(gains.argmax())
        gains[best] = np.maximum(left - distances[best], 0).sum()
        if gains.argmax() == best:
            chosen.append(best)
            left, gains[best] = np.minimum(left, distances[best]), -1
    rank = int(np.clip(share * len(sample), 1, len(sample))) - 1
    reach = np.partition(distances[chosen], rank, axis=1)[:, rank]
    # A row that is far from all others would otherwise be within every teacher's reach.
    return Queries(sample[chosen], np.minimum(reach, np.quantile(reach, 0.9)) + np.float32(_ROUNDING))


def nearest(x: Matrix, others: Matrix) -> NDArray[np.intp]:
    return np.concatenate(
        [squared_distances(x[part], others).argmin(axis=1) for part in blocks(len(x), 4096)]
    )
