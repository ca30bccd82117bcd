"""The site half. Each site adds all the noise that its own guarantee needs."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fedmosaic.data.schema import Schema
from fedmosaic.methods.mosaic.tasks import errors
from fedmosaic.numerics.forest import Forest, find_leaves
from fedmosaic.numerics.kernels import blocks
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.privacy.noise import gaussian
from fedmosaic.protocol.method import Summary
from fedmosaic.protocol.rows import Rows, SiteView
from fedmosaic.protocol.tasks import Noisy, Nothing, Rho, Sums, Task
from fedmosaic.records import Float32s, Int32s, Int64s, Record, expect_indices, expect_shape

MOST_COUNTS = 20_000_000
CLIP = 0.5
"""The longest that a row's gradient may be."""

_CLEAR = 3.0
"""The deviations by which a group's rows must stand out. Other groups would only add noise to the total."""
_LARGEST_COUNT = 1e10
"""Beside a forged one far past this, rounding would leave a column no shares to draw from."""
_UNITS = 1024
_EXACT_ROWS = 2**24 // _UNITS
"""So many rows' whole units add up exactly in float32."""


class Layout(Record):
    """Cells, and what to spend on counting in them. A group is a class or, last, the rows with no label."""

    splits: Int32s
    """One tree, as `Forest` has them."""
    cells: Int32s
    """(groups, leaves): each row's cell. Cells are numbered group by group."""
    rows_rho: Rho
    column_rhos: list[Rho] = Field(min_length=1)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        expect_shape("splits", self.splits, min(self.splits.size // 4, 255), 4)
        expect_shape(
            "cells", self.cells, max(self.cells.size // (len(self.splits) + 1), 1), len(self.splits) + 1
        )
        expect_indices("splits", self.splits[:, 1], len(self.column_rhos))
        expect_indices("cells", self.cells, self.cells.size)
        return self

    @property
    def rho(self) -> float:
        """A row lies in one cell, and there in one bin of each column."""
        return math.fsum([self.rows_rho, *self.column_rhos])

    @property
    def deviations(self) -> NDArray[np.float64]:
        """Of a count in each column, and last of a cell's rows."""
        return np.array([gaussian_deviation(1, rho) for rho in (*self.column_rhos, self.rows_rho)])

    @property
    def groups(self) -> NDArray[np.intp]:
        """Each cell's."""
        groups = np.zeros(self.cells.max() + 1, np.intp)
        groups[self.cells] = np.arange(len(self.cells))[:, None]
        return groups

    def place(self, rows: Rows) -> NDArray[np.intp]:
        leaves = find_leaves(np.ascontiguousarray(rows.bins.T), self.splits[None])[0]
        return np.asarray(self.cells[rows.labels, leaves], np.intp)

    def rows(self, counts: NDArray[np.floating], schema: Schema) -> tuple[NDArray[np.float64], float]:
        """Each cell's rows, which every column tells anew, and the deviation that one site leaves in them."""
        sizes = np.r_[schema.sizes, 1]
        precision = 1 / (sizes * self.deviations**2)
        rows = (counts * np.repeat(precision, sizes)).sum(axis=1) / precision.sum()
        return rows, float(precision.sum() ** -0.5)

    def count(self, site: SiteView) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """Noisy counts of shape (cells, all bins + 1), and each group's rows: all 0 for a faint group."""
        schema, groups = site.schema, self.groups
        expect_shape("column_rhos", np.array(self.column_rhos), len(schema.columns))
        if len(self.cells) != len(schema.classes) + 1 or len(groups) * schema.sizes.sum() > MOST_COUNTS:
            raise ValueError("the cells do not fit the classes, or are too many")
        rows = site.training
        cell = self.place(rows)
        columns = zip([*rows.bins.T, 0], [*schema.sizes, 1], self.deviations, strict=True)
        noisy = np.hstack(
            [
                gaussian(np.bincount(cell * size + bins, minlength=len(groups) * size), noise).reshape(
                    -1, size
                )
                for bins, size, noise in columns
            ]
        )
        cell_rows, deviation = self.rows(noisy, schema)
        group_rows = np.bincount(groups, cell_rows, len(self.cells)).astype(float)
        group_rows[
            group_rows < _CLEAR * deviation * np.sqrt(np.bincount(groups, minlength=len(self.cells)))
        ] = 0
        # Whole numbers pack smaller, and the fractions are only noise.
        return (np.round(noisy) * (group_rows > 0)[groups, None]).astype(np.float32), group_rows


class NoisyClasses(Summary):
    counts: Float32s
    """(groups, all bins + 1)."""

    def facts(self, schema: Schema) -> dict[str, str]:
        names = [*schema.classes, "rows without a label"]
        return {
            f"Histograms of {names[group]}": f"{self.counts.shape[1]:,} counts, each with noise."
            for group in np.flatnonzero(self.counts.any(axis=1))
        }


class CountClasses(Task[Nothing, NoisyClasses]):
    """The local fit, with one cell for each group."""

    kind = "mosaic.noisy-classes"

    layout: Layout

    def cost(self, schema: Schema | None) -> float:
        return self.layout.rho

    def answer(self, site: SiteView) -> tuple[Nothing, NoisyClasses]:
        counts, rows = self.layout.count(site)
        return Nothing(), NoisyClasses(class_rows=site.floor.counts(np.round(rows[:-1])), counts=counts)

    def check(self, sums: Nothing, own: NoisyClasses, schema: Schema) -> None:
        expect_shape("class_rows", own.class_rows, len(schema.classes))
        expect_shape("counts", own.counts, len(schema.classes) + 1, schema.sizes.sum() + 1)
        if np.abs(own.counts).max() > _LARGEST_COUNT:
            raise ValueError("a count is too large for any rows and noise")


class CellCounts(Sums):
    counts: Float32s
    sites: Int64s
    """1 for each group that the site reports."""


class CountCells(Task[CellCounts, Nothing]):
    kind = "mosaic.noisy-cells"

    layout: Layout

    def cost(self, schema: Schema | None) -> float:
        return self.layout.rho

    def answer(self, site: SiteView) -> tuple[CellCounts, Nothing]:
        counts, rows = self.layout.count(site)
        return CellCounts(counts=counts, sites=rows > 0), Nothing()

    def check(self, sums: CellCounts, own: Nothing, schema: Schema) -> None:
        expect_shape("counts", sums.counts, len(self.layout.groups), schema.sizes.sum() + 1)
        expect_shape("sites", sums.sites, len(schema.classes) + 1)


class NoisyGradient(Sums):
    by_leaf: Float32s
    """For the forest's used lanes."""


class SumClippedGradients(Noisy, Task[NoisyGradient, Nothing]):
    kind = "mosaic.noisy-refine"

    forest: Forest

    @property
    def deviation(self) -> float:
        """Each class's part of a row's gradient is added to one leaf of every tree of that class."""
        return gaussian_deviation(CLIP * np.bincount(self.forest.groups).max(initial=1) ** 0.5, self.rho)

    def answer(self, site: SiteView) -> tuple[NoisyGradient, Nothing]:
        forest, rows = self.forest, site.training.labelled()
        forest.check(len(site.schema.columns), len(site.schema.classes))
        total = np.zeros(forest.values.shape, np.int64)
        for block in blocks(len(rows), _EXACT_ROWS):
            leaves = forest.leaves(rows.bins[block])
            units = np.trunc(clipped_errors(forest, leaves, rows.labels[block]) * (_UNITS / CLIP))
            total += forest.collect(leaves, units.astype(np.float32)).astype(np.int64)
        by_leaf = gaussian(total[forest.used], self.deviation * _UNITS / CLIP) * (CLIP / _UNITS)
        return NoisyGradient(by_leaf=by_leaf.astype(np.float32)), Nothing()

    def check(self, sums: NoisyGradient, own: Nothing, schema: Schema) -> None:
        expect_shape("by_leaf", sums.by_leaf, int(self.forest.used.sum()))


def clipped_errors(
    forest: Forest, leaves: NDArray[np.uint8], labels: NDArray[np.int16]
) -> NDArray[np.float64]:
    # A forest comes from outside, and its margins may overflow for some rows and not for others.
    with np.errstate(all="ignore"):
        gradients = np.nan_to_num(errors(forest, leaves, labels).astype(np.float64), posinf=0, neginf=0)
    lengths = np.sqrt(np.square(gradients).sum(axis=1, keepdims=True))
    clipped: NDArray[np.float64] = gradients * (CLIP / np.maximum(lengths, CLIP))
    return clipped
