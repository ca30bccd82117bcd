"""Gradient boosting for the softmax loss, with one tree a round for each group of classes.

Libraries grow a tree per class. Sharing trees makes fitting, scoring and, above all, the sums that a
site releases per leaf several times smaller, and it needs no OpenMP runtime on the machine.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedmosaic.numerics.forest import Forest, add_leaves, find_leaves
from fedmosaic.numerics.kernels import kernel, spread
from fedmosaic.numerics.lanes import LANES, add
from fedmosaic.numerics.trees import COUNT, GROUP_CLASSES, WIDTH, grow


@dataclass(frozen=True)
class Boosting:
    rounds: int = 110
    leaves: int = 48
    rate: float = 0.07
    l2: float = 1.0
    fewest: int = 10
    """Rows in a leaf."""
    sample: int = 12_000
    """Rows that a tree's splits are chosen on, picked by how much they matter. Leaf values use all."""
    column_share: float = 0.3
    """Of the columns, for each tree."""
    least_gain: float = 0.5
    most_bins: int = 20_000
    """Over a tree's columns. On wider data, it splits many-valued numbers only at every few bins."""


def boost(
    bins: NDArray[np.uint8],
    labels: NDArray[np.integer],
    weights: NDArray[np.floating],
    classes: int,
    sizes: NDArray[np.int32],
    is_category: NDArray[np.bool_],
    settings: Boosting,
    seed: int = 0,
) -> tuple[Forest, NDArray[np.float64]]:
    """The forest, and the gain from each column. `sizes` gives each column's number of bins."""
    mass = np.bincount(labels, weights, classes)
    bias = np.log(np.maximum(mass / (mass.sum() or 1), 1e-12)).astype(np.float32)
    # Classes of like size share trees, so that rare ones get splits of their own.
    members = np.array_split(np.argsort(-mass, kind="stable"), -(-classes // GROUP_CLASSES))
    rows = _Rows(bins, np.ascontiguousarray(bins.T), weights.astype(np.float32), sizes, is_category)
    growers = [_Grower(rows, labels, group, bias, settings, [seed, group[0]]) for group in members]
    for _ in range(settings.rounds if np.count_nonzero(mass) > 1 else 0):
        total = np.sum([grower.total for grower in growers], axis=0)
        if not any(spread(lambda grower, total=total: grower.add_tree(total), growers)):  # type: ignore[misc]
            break

    slots = np.empty(classes, np.int32)
    for index, group in enumerate(members):
        slots[group] = index * LANES + np.arange(len(group))
    forest = Forest(
        splits=np.reshape([s for grower in growers for s in grower.splits], (-1, settings.leaves - 1, 4)),
        values=np.reshape([v for grower in growers for v in grower.values], (-1, settings.leaves, LANES)),
        groups=np.repeat(np.arange(len(growers)), [len(grower.values) for grower in growers]),
        slots=slots,
        bias=bias,
    )
    return forest, np.sum([grower.gains for grower in growers], axis=0)


@dataclass(frozen=True)
class _Rows:
    bins: NDArray[np.uint8]
    columns: NDArray[np.uint8]
    weights: NDArray[np.float32]
    sizes: NDArray[np.int32]
    is_category: NDArray[np.bool_]


class _Grower:
    """The trees of one group of classes. Groups meet only in the softmax's denominator."""

    def __init__(
        self,
        rows: _Rows,
        labels: NDArray[np.integer],
        members: NDArray[np.intp],
        bias: NDArray[np.float32],
        settings: Boosting,
        seed: list[int],
    ) -> None:
        self.splits: list[NDArray[np.int32]] = []
        self.values: list[NDArray[np.float32]] = []
        self.gains = np.zeros(len(rows.sizes))
        self._rows, self._settings = rows, settings
        self._random = np.random.default_rng(seed)
        lanes = np.full(len(bias), -1, np.int8)
        lanes[members] = np.arange(len(members))
        self._lane = lanes[labels]
        self._margins = np.full((len(labels), LANES), -np.inf, np.float32)
        self._margins[:, : len(members)] = bias[members]
        self._odds = np.empty_like(self._margins)
        self._statistics = np.empty((len(labels), WIDTH), np.float32)
        self._exponentiate()

    def _exponentiate(self) -> None:
        np.exp(np.minimum(self._margins, 60, out=self._odds), out=self._odds)
        self.total = _row_sums(self._odds)

    def add_tree(self, total: NDArray[np.float32]) -> bool:
        rows, settings = self._rows, self._settings
        chosen, statistics = _statistics(
            self._odds,
            total,
            self._lane,
            rows.weights,
            settings.sample,
            self._random.random(),
            self._statistics,
        )
        count = len(rows.sizes)
        columns = np.sort(self._random.permutation(count)[: max(round(count * settings.column_share), 8)])
        sizes = rows.sizes[columns]
        # A column within its share of the bins keeps them all, or a flag's two values might fall into one.
        needed = -(-sizes * len(columns) // settings.most_bins)
        strides = np.minimum(needed, -(-sizes.sum() // settings.most_bins))
        strides[rows.is_category[columns]] = 1
        # Bin 0 holds the blanks, and stays apart.
        merged = (-(-np.arange(256) // strides[:, None])).astype(np.uint8)
        starts = np.r_[0, np.cumsum(merged[np.arange(len(columns)), sizes - 1] + np.intp(1))]
        splits = np.tile(np.array([0, 0, 1, 0], np.int32), (settings.leaves - 1, 1))
        gains = np.zeros(len(columns))
        grow(
            _gather(rows.bins, chosen, columns, merged),
            statistics,
            starts,
            rows.is_category[columns],
            np.full(LANES, settings.l2, np.float32),
            settings.fewest,
            settings.least_gain,
            np.empty((settings.leaves, starts[-1], WIDTH), np.float32),
            splits,
            gains,
        )
        self.gains[columns] += gains
        splits[:, 2] = (splits[:, 2] - 1) * strides[splits[:, 1]] + 1
        splits[:, 1] = columns[splits[:, 1]]
        leaves = find_leaves(rows.columns, splits[None])
        sums = _leaf_sums(leaves[0], self._statistics, settings.leaves)
        steps = -sums[:, :LANES] / (sums[:, LANES:] + np.float32(settings.l2))
        # A rare class starts with almost no curvature, and a full Newton step would overshoot.
        values = np.clip(steps * np.float32(settings.rate), -1.0, 1.0)
        add_leaves(self._margins, leaves, values[None], np.zeros(1, np.int32))
        self._exponentiate()
        self.splits.append(splits)
        self.values.append(values)
        return bool(gains.any()) or len(columns) < count


@kernel
def _gather(
    bins: NDArray[np.uint8], rows: NDArray[np.intp], columns: NDArray[np.intp], merged: NDArray[np.uint8]
) -> NDArray[np.uint8]:
    gathered = np.empty((len(rows), len(columns)), np.uint8)
    for index in range(len(rows)):
        row = bins[rows[index]]
        for column in range(len(columns)):
            gathered[index, column] = merged[column, row[columns[column]]]
    return gathered


@kernel
def _row_sums(odds: NDArray[np.float32]) -> NDArray[np.float32]:
    sums = np.empty(len(odds), np.float32)
    for row in range(len(odds)):
        total = np.float32(1e-30)
        for lane in range(LANES):
            total += odds[row, lane]
        sums[row] = total
    return sums


@kernel
def _statistics(
    odds: NDArray[np.float32],
    total: NDArray[np.float32],
    lane_of: NDArray[np.int8],
    weights: NDArray[np.float32],
    sample: int,
    offset: float,
    statistics: NDArray[np.float32],
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Fill in every row's statistics, and return a systematic sample, weighted to stand for all."""
    rows = len(odds)
    need = np.empty(rows, np.float32)
    for row in range(rows):
        weight, scale, size = weights[row], np.float32(1) / total[row], np.float32(0)
        for lane in range(LANES):
            share = odds[row, lane] * scale
            gradient = weight * (share - np.float32(lane == lane_of[row]))
            statistics[row, lane] = gradient
            statistics[row, LANES + lane] = weight * share * max(np.float32(1) - share, np.float32(0))
            size += abs(gradient)
        need[row] = np.sqrt(size) + np.float32(1e-3)
    rate = sample / need.sum() if rows > sample else np.inf
    chosen = np.empty(rows, np.intp)
    count = 0
    for row in range(rows):
        offset += min(need[row] * rate, 1.0)
        taken = offset >= 1.0
        chosen[count] = row
        count += taken
        offset -= taken
    sampled = np.empty((count, WIDTH), np.float32)
    for index in range(count):
        scale = np.float32(1 / min(need[chosen[index]] * rate, 1.0))
        for lane in range(WIDTH):
            sampled[index, lane] = statistics[chosen[index], lane] * scale
        sampled[index, COUNT] = 1
    return chosen[:count], sampled


@kernel
def _leaf_sums(leaves: NDArray[np.uint8], statistics: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    sums = np.zeros((count, WIDTH), np.float32)
    for row in range(len(leaves)):
        add(sums, leaves[row] * WIDTH, statistics, row * WIDTH)
        add(sums, leaves[row] * WIDTH + LANES, statistics, row * WIDTH + LANES)
    return sums
