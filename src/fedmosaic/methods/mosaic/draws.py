"""Rows drawn from the sites' cells, for the coordinator to learn from."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import Bins, Schema
from fedmosaic.methods.mosaic.cells import ClassCells
from fedmosaic.methods.mosaic.pairing import pair
from fedmosaic.numerics.kernels import kernel, spread
from fedmosaic.protocol.rows import Rows

_DRAWS = 120_000
"""About so many in all, however many sites and rows there are."""
_MOST_PER_ROW = 6


def draw_rows(parts: Sequence[ClassCells], schema: Schema, seed: int, about: int = _DRAWS) -> Rows:
    """Small classes get more than their share of the draws. Each draw's mass puts that right."""
    rows: Counter[int] = Counter()
    for part in parts:
        rows[part.label] += int(part.rows.sum())
    scale = about / sum(count**0.75 for count in rows.values())
    rates = {label: min(scale * count**-0.25, _MOST_PER_ROW) for label, count in rows.items()}
    randoms = [np.random.default_rng([seed, number]) for number in range(len(parts))]

    def draw(number: int) -> tuple[Bins, NDArray[np.intp], NDArray[np.float32]]:
        part, random = parts[number], randoms[number]
        reached = np.cumsum(part.rows) * max(rates[part.label], 1 / part.rows.sum()) + random.random()
        counts = np.diff(reached.astype(np.intp), prepend=0).astype(np.intp)
        shares, cumulative = part.named_rows / part.rows[:, None], part.backdrop.cumulative(schema)
        offsets = random.random(shares.shape, np.float32)
        bins, centres = _draw(
            counts, part.named, shares, *part.rest_moments(), cumulative, offsets, schema.ranks
        )
        return bins, counts[counts > 0], centres[counts > 0]

    bins, counts, centres = zip(*spread(draw, range(len(parts))), strict=True)
    labels = np.array([part.label for part in parts], np.int16)
    kin = {label: np.concatenate([centres[at] for at in np.flatnonzero(labels == label)]) for label in rows}
    spread(
        lambda at: pair(bins[at], counts[at], centres[at], kin[parts[at].label], randoms[at]),
        range(len(parts)),
    )
    sizes = np.array([len(each) for each in bins])
    mass = (np.array([part.mass for part in parts]) / sizes).astype(np.float32)
    return Rows(np.concatenate(bins), np.repeat(labels, sizes), np.repeat(mass, sizes))


@kernel
def _draw(
    counts: NDArray[np.intp],
    named: NDArray[np.uint8],
    named_shares: NDArray[np.float64],
    mean: NDArray[np.float64],
    deviation: NDArray[np.float64],
    cumulative: NDArray[np.float64],
    offsets: NDArray[np.float32],
    ranks: NDArray[np.float32],
) -> tuple[Bins, NDArray[np.float32]]:
    """For each cell and column, evenly spaced values in rising order, and their mean rank.

    A rest is taken to be uniform along the backdrop.
    """
    bins, centres = np.empty((counts.sum(), len(ranks)), np.uint8), np.zeros(named.shape, np.float32)
    stop = 0
    for cell in range(len(counts)):
        size = counts[cell]
        start, stop = stop, stop + size
        for column in range(len(ranks) if size else 0):
            share, code, low, high = named_shares[cell, column], 0, start, stop
            for index in range(size):
                at = (index + offsets[cell, column]) / size
                if at >= share and share < 1:
                    offset = ((at - share) / (1 - share) - 0.5) * 12**0.5
                    place = min(max(mean[cell, column] + deviation[cell, column] * offset, 1e-3), 1 - 1e-3)
                    while cumulative[column, code + 1] < place:
                        code += 1
                    # Named values come first, and these go below or above them.
                    if code < named[cell, column]:
                        bins[low, column] = code
                        low += 1
                    else:
                        bins[start + index, column] = code
                        high = min(high, start + index)
            for row in range(low, high):
                bins[row, column] = named[cell, column]
            for row in range(start, stop):
                centres[cell, column] += ranks[column, bins[row, column]] / size
    return bins, centres
