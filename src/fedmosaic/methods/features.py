"""Real features for bins. They follow from the schema alone, so every site has the same."""

from dataclasses import dataclass
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import BINS, Bins, Column, Schema
from fedmosaic.numerics.kernels import blocks

MAX_DIMENSIONS = 128
"""A mixture's cost grows with the square of this."""
_INDICATORS = 96
"""Shared among the category columns."""
_COMMON = 0.002
"""The share of rows from which a category is worth a feature."""
_BLOCK_CELLS = 2**15
"""So that a block's indices stay in the cache, however wide the rows are."""

_Tables = tuple[NDArray[np.intp], NDArray[np.float32]]
_tables: dict[int, _Tables] = {}
"""For each schema, while it lives. Making them takes far longer than scoring a row."""


@dataclass(frozen=True)
class Features:
    """Numbers' ranks, indicators of common categories and of messages' tokens, or their projection."""

    columns: NDArray[np.intp]
    """The column behind each feature."""
    values: NDArray[np.float32]
    """(features, bins)."""
    axes: NDArray[np.float32] | None
    """(features, dimensions), under PCA."""

    @classmethod
    def of(cls, schema: Schema, axes: NDArray[np.float32] | None = None) -> "Features":
        if id(schema) not in _tables:
            _tables[id(schema)] = _tabulate(schema)
            finalize(schema, _tables.pop, id(schema), None)
        columns, values = _tables[id(schema)]
        if axes is not None and (axes.ndim != 2 or len(axes) != len(columns) or not axes.size):
            raise ValueError(
                f"axes has shape {axes.shape}, expected a row for each of {len(columns)} features"
            )
        return cls(columns, values, axes)

    @property
    def dimensions(self) -> int:
        return len(self.columns) if self.axes is None else self.axes.shape[1]

    def names(self, schema: Schema) -> list[str]:
        """Before any projection. An indicator is `column=value`, and a hashed token has only a number."""
        names = []
        for index, column in enumerate(schema.columns):
            for number, values in enumerate(self.values[self.columns == index], start=1):
                spelled = ["(blank)", "(other)", *(column.categories or [])]
                if column.type == "number":
                    names.append(column.name)
                elif column.worded:
                    names.append(f"{column.name} (token {number})")
                else:
                    names.append(f"{column.name}={spelled[values.argmax()]}")
        return names

    def __call__(self, bins: Bins) -> NDArray[np.float32]:
        x = np.empty((len(bins), self.dimensions), np.float32)
        starts = np.arange(len(self.columns)) * BINS
        for block in blocks(len(bins), _BLOCK_CELLS // len(starts) + 1):
            plain = self.values.take(bins[block].take(self.columns, axis=1) + starts)
            x[block] = plain if self.axes is None else plain.astype(np.float64) @ self.axes
        return x

    def nearest_bins(self, x: NDArray[np.float64], schema: Schema) -> Bins:
        """The way back, for points that are no row's."""
        plain = x if self.axes is None else x @ self.axes.T
        bins = np.empty((len(x), len(schema.columns)), np.uint8)
        for index, column in enumerate(schema.columns):
            own = self.columns == index
            values = self.values[own, : column.size]
            if column.type == "number":
                bins[:, index] = np.searchsorted((values[0, 1:] + values[0, :-1]) / 2, plain[:, own][:, 0])
            else:
                bins[:, index] = (2 * plain[:, own] @ values - values.sum(axis=0)).argmax(axis=1)
        return bins


def _tabulate(schema: Schema) -> _Tables:
    most = max(4, _INDICATORS // max(1, int(schema.is_category.sum())))
    tables = [_lookup(column, most) for column in schema.columns]
    columns = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    values = np.concatenate(tables, dtype=np.float32)
    columns.flags.writeable = values.flags.writeable = False
    return columns, values


def _lookup(column: Column, most: int) -> NDArray[np.float64]:
    if column.type == "number":
        return np.concatenate([column.ranks(), np.zeros(BINS - column.size)])[None]
    if column.worded:
        bags = column.bags[:, column.bags.any(axis=0)] if column.bags.any() else column.bags[:, :1]
        return np.pad(bags.T.astype(np.float64), ((0, 0), (2, BINS - column.size)))
    # Without shares, the named categories come first, in the schema's order.
    shares = np.array(column.shares or [0.5, 0.5] + [1.0] * (column.size - 2))
    common = max(1, int((shares > _COMMON * shares.sum()).sum()))
    return np.eye(BINS)[np.argsort(-shares, kind="stable")[: min(common, most)]]
