"""A class's backdrop: for each column, one histogram of the values that its cells do not name."""

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import BINS, Schema
from fedmosaic.numerics.kernels import kernel
from fedmosaic.privacy.floor import Floor, Support
from fedmosaic.records import Int32s, Record, expect_indices, expect_shape

_SPANS = (1, 4, 16, 64, 256)
"""Bins too rare to be counted alone are counted in ever wider blocks."""
_LEVEL_ENDS = np.cumsum([BINS // span for span in _SPANS])
_BLOCKS = int(_LEVEL_ENDS[-1])
_NEARNESS = 1.0 / (1 + np.abs(np.arange(BINS) - np.arange(BINS)[:, None])) ** 2


class Backdrop(Record):
    blocks: Int32s
    """Indices into (columns, blocks of every span)."""
    rows: Support

    @classmethod
    def of(cls, counts: NDArray[np.int64], rows_per_bin: int, floor: Floor) -> "Backdrop":
        """From counts of shape (columns, BINS). A wider block says less, so it needs fewer rows."""
        levels = []
        for level, span in enumerate(_SPANS):
            counts = counts.reshape(len(counts), BINS // span, -1).sum(axis=2)
            levels.append(floor.counts(counts * (counts >= rows_per_bin / 2 ** (level // 2))))
            counts = counts - levels[-1]
        rows = np.hstack(levels).ravel()
        return cls(blocks=np.flatnonzero(rows).astype(np.int32), rows=rows[rows > 0])

    def check(self, schema: Schema) -> None:
        expect_shape("blocks", self.blocks, self.blocks.size)
        expect_shape("rows", self.rows, self.blocks.size)
        expect_indices("blocks", self.blocks, len(schema.columns) * _BLOCKS)
        if (self.rows < 0).any():
            raise ValueError("a backdrop has a negative count")

    def cumulative(self, schema: Schema) -> NDArray[np.float64]:
        """(columns, BINS + 1): the share below each bin.

        A block's count is spread as all sites' rows are, but mostly beside the class's finer counts.
        """
        columns = len(schema.columns)
        counts = np.bincount(self.blocks, self.rows, columns * _BLOCKS).reshape(columns, _BLOCKS)
        return _cumulative(counts, schema.shares, schema.sizes, _NEARNESS)


@kernel
def _cumulative(
    counts: NDArray[np.float64],
    shares: NDArray[np.float64],
    sizes: NDArray[np.int32],
    nearness: NDArray[np.float64],
) -> NDArray[np.float64]:
    cumulative = np.zeros((len(counts), BINS + 1))
    near, counted, uncounted = np.empty(BINS), np.empty(BINS), np.empty(BINS)
    for column in range(len(counts)):
        size, block = sizes[column], 0
        for code in range(size):
            uncounted[code] = shares[column, code] + 1e-6
            counted[code], near[code] = uncounted[code] * 1e-3, 1e-3
        for span in _SPANS:
            within = uncounted[:size] * near[:size]
            for start in range(0, BINS, span):
                rows, stop = counts[column, block], min(start + span, size)
                block += 1
                scale = rows / (within[start:stop].sum() + 1e-300) if rows else 0.0
                for code in range(start, stop if rows else start):
                    added = within[code] * scale
                    counted[code] += added
                    uncounted[code] *= 1e-6
                    for other in range(size if span < BINS else 0):
                        near[other] += added * nearness[code, other]
        for code in range(BINS):
            cumulative[column, code + 1] = cumulative[column, code] + (counted[code] if code < size else 0)
        total = cumulative[column, BINS]
        for code in range(BINS + 1):
            cumulative[column, code] /= total
    return cumulative
