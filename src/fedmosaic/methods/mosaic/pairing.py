"""Pairing the values that were drawn for a cell, column by column, into rows.

A cell says nothing of how its columns vary together, but nearby cells of its class do: they lie along the
same curved sheet as its rows. So each row takes a random step towards and away from those cells, and gets a
high value in the columns where that step went up (the reordering of Iman and Conover, 1982). Each column
keeps its values, and no site has to say more.
"""

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import Bins
from fedmosaic.numerics.kernels import kernel

NEIGHBOURS = 8
_CANDIDATES = 512
"""Cells that neighbours are sought among, so that the work grows only as the cells do."""
_LOOSENESS = 0.5
"""A column's own noise, against a step of size 1."""


def pair(
    bins: Bins,
    counts: NDArray[np.intp],
    centres: NDArray[np.float32],
    others: NDArray[np.float32],
    random: np.random.Generator,
) -> None:
    """In place. `bins` has each cell's values in rising order, and `others` the centres of all its class."""
    candidates = others[:: -(-len(others) // _CANDIDATES)]
    steps = random.standard_normal((len(bins), NEIGHBOURS), np.float32)
    noise = random.random(bins.shape, np.float32)
    noise -= 0.5
    noise *= _LOOSENESS * 12**0.5
    _reorder(bins, counts, centres, candidates.T.copy(), steps, noise)


@kernel
def _reorder(
    bins: Bins,
    counts: NDArray[np.intp],
    centres: NDArray[np.float32],
    candidates: NDArray[np.float32],
    steps: NDArray[np.float32],
    keys: NDArray[np.float32],
) -> None:
    columns, stop = bins.shape[1], 0
    for cell in range(len(counts)):
        size = counts[cell]
        start, stop = stop, stop + size
        if size < 2:
            continue
        directions = _directions(centres[cell], candidates, steps.shape[1])
        for row in range(start, stop):
            for near in range(len(directions)):
                step = steps[row, near]
                for column in range(columns):
                    keys[row, column] += step * directions[near, column]
        # A counting sort of the squashed keys. It need not be exact.
        buckets, firsts = np.empty(size, np.intp), np.empty(4 * size + 1, np.intp)
        values = np.empty(size, np.uint8)
        for column in range(columns):
            if bins[start, column] == bins[stop - 1, column]:
                continue
            for bucket in range(len(firsts)):
                firsts[bucket] = 0
            for row in range(size):
                key, values[row] = keys[start + row, column], bins[start + row, column]
                buckets[row] = int((1 + key / (1 + abs(key))) * 2 * size)
                firsts[buckets[row] + 1] += 1
            for bucket in range(1, len(firsts)):
                firsts[bucket] += firsts[bucket - 1]
            for row in range(size):
                bins[start + row, column] = values[firsts[buckets[row]]]
                firsts[buckets[row]] += 1


@kernel
def _directions(
    centre: NDArray[np.float32], candidates: NDArray[np.float32], count: int
) -> NDArray[np.float32]:
    """To the nearest other centres, scaled so that each column's squares add up to 1 if any differs."""
    columns, size = candidates.shape
    distances = np.zeros(size, np.float32)
    for column in range(columns):
        for other in range(size):
            gap = candidates[column, other] - centre[column]
            distances[other] += gap * gap
    directions, squares = np.zeros((count, columns), np.float32), np.zeros(columns, np.float32)
    for near in range(count):
        nearest, least = -1, np.inf
        for other in range(size):
            if 0 < distances[other] < least:
                nearest, least = other, distances[other]
        if nearest < 0:
            break
        distances[nearest] = 0
        for column in range(columns):
            directions[near, column] = (candidates[column, nearest] - centre[column]) / np.sqrt(least)
            squares[column] += directions[near, column] ** 2
    for near in range(count):
        for column in range(columns):
            directions[near, column] /= np.sqrt(squares[column]) + np.float32(1e-9)
    return directions
