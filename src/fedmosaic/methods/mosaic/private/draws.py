"""Rows drawn from noisy counts."""

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import NO_LABEL, Bins, Schema
from fedmosaic.methods.mosaic.private.tasks import CellCounts, Layout
from fedmosaic.protocol.rows import Rows

_DRAWS = 30_000
_TRUST = 20.0
"""In the earlier draws, as against new counts. Less lets the trees learn the noise."""


def redraw(
    layout: Layout,
    total: CellCounts,
    rows: NDArray[np.float64],
    earlier: Rows | None,
    schema: Schema,
    random: np.random.Generator,
    *,
    sharp: bool = False,
) -> Rows:
    """Draws that stand for `rows` of each group. One that no site reported keeps its earlier ones.

    Sharp draws avoid bins that may hold only noise. Trees would trust that too much, but a density needs it.
    """
    groups, (found, deviation) = layout.groups, layout.rows(total.counts, schema)
    spread = np.sqrt(total.sites.clip(1))[groups]
    kept = (found > 2 * deviation * spread) & (rows[groups] > 0)
    groups, found, spread = groups[kept], found[kept], spread[kept]
    deviations = spread[:, None] * np.repeat(layout.deviations[:-1], schema.sizes)
    prior = _expected(layout, earlier, schema)[kept] * (_TRUST if earlier else 1)
    shares = _denoised(total.counts[kept, :-1], found, deviations, prior, schema)
    if sharp:
        shares = _normalised(shares * np.where(shares * found[:, None] > deviations, 1, 1e-9), schema)
    # Scaled to the first count, which is the surest and includes any site that was lost since.
    mass = found * rows[groups] / np.bincount(groups, found, len(rows))[groups]
    # Small classes get more than their share of the draws. Each draw's mass puts that right.
    counts = np.ceil(mass * _DRAWS / (rows**0.55).sum() * rows[groups] ** -0.45).astype(np.intp)
    labels = np.where(groups < len(schema.classes), groups, NO_LABEL).astype(np.int16)
    parts = [
        Rows(_draw(cell, count, schema, random), np.full(count, label), np.full(count, weight, np.float32))
        for cell, count, label, weight in zip(shares, counts, labels, mass / counts, strict=True)
    ]
    if earlier:
        parts.append(earlier[~np.isin(earlier.labels, labels)])
    return Rows(
        np.concatenate([part.bins for part in parts]),
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.mass for part in parts]),
    )


def _normalised(counts: NDArray[np.floating], schema: Schema) -> NDArray[np.float64]:
    totals = np.add.reduceat(counts, schema.starts, axis=1)
    return np.asarray(counts / np.repeat(totals, schema.sizes, axis=1), np.float64)


def _expected(layout: Layout, earlier: Rows | None, schema: Schema) -> NDArray[np.float64]:
    """Each cell's shares of each column's bins, as the earlier draws have them."""
    cells, width = len(layout.groups), int(schema.sizes.sum())
    even = _normalised(np.ones((cells, width)), schema)
    if not earlier:
        return even
    cell, mass = layout.place(earlier), earlier.mass.astype(np.float64)
    counts = [
        np.bincount(cell * size + bins, mass, cells * size).reshape(cells, size)
        for bins, size in zip(np.ascontiguousarray(earlier.bins.T), schema.sizes, strict=True)
    ]
    return _normalised(np.hstack(counts) + 1e-6, schema) + 1e-3 * even


def _denoised(
    noisy: NDArray[np.float32],
    rows: NDArray[np.float64],
    deviations: NDArray[np.float64],
    prior: NDArray[np.float64],
    schema: Schema,
) -> NDArray[np.float64]:
    """The likeliest shares under Gaussian noise and a Dirichlet prior, given each cell's rows.

    Each count solves a quadratic, but for a shift that its column shares, which bisection finds.
    """
    pull = 4 * prior * deviations**2
    reach = (np.abs(noisy) + pull + 1).max(initial=0) * noisy.shape[1] + rows.max(initial=0)
    low, high = np.full((2, len(noisy), len(schema.columns)), reach) * [[[-1]], [[1]]]
    for _ in range(50):
        middle = (low + high) / 2
        shifted = noisy - np.repeat(middle, schema.sizes, axis=1)
        counts = (shifted + np.sqrt(shifted**2 + pull)) / 2
        over = np.add.reduceat(counts, schema.starts, axis=1) > rows[:, None]
        low, high = np.where(over, middle, low), np.where(over, high, middle)
    return _normalised(counts, schema)


def _draw(shares: NDArray[np.float64], count: int, schema: Schema, random: np.random.Generator) -> Bins:
    """Systematic draws for each column, paired at random. Column c's shares add up from c to c + 1."""
    column = np.repeat(np.arange(len(schema.columns)), schema.sizes)
    # How many of a column's evenly spaced points lie in each bin or before it.
    passed = np.ceil((np.cumsum(shares) - column) * count - random.random(len(schema.columns))[column])
    passed[schema.starts + schema.sizes - 1] = count
    times = np.diff(passed.clip(0, count).astype(np.intp) + column * count, prepend=0)
    bins = np.repeat((np.arange(len(column)) - schema.starts[column]).astype(np.uint8), times)
    return np.ascontiguousarray(random.permuted(bins.reshape(len(schema.columns), count), axis=1).T)
