"""Mosaic's site half."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from fedmosaic.data.schema import Schema
from fedmosaic.methods.mosaic.cells import ClassCells, describe_cells
from fedmosaic.methods.mosaic.draws import draw_rows
from fedmosaic.numerics.forest import Forest, softmax
from fedmosaic.protocol.method import Claims, class_rows
from fedmosaic.protocol.rows import Rows, SiteView
from fedmosaic.protocol.tasks import Nothing, Sums, Task
from fedmosaic.records import Float32s, Float64s, expect_shape

_MOST_ROWS = 250_000
"""A larger site is thinned, in its largest classes, which bounds its time and memory."""
_MOST_CELLS = 1_500
_MOST_LEAF_BYTES = 100 * 2**20


class Cells(Claims):
    classes: list[ClassCells]

    def mass(self) -> float:
        return sum(part.mass for part in self.classes if part.label >= 0)

    def scaled(self, factor: float) -> Self:
        parts = [part.model_copy(update={"mass": part.mass * factor}) for part in self.classes]
        return self.model_copy(update={"classes": parts})

    def benign_draws(self, schema: Schema, about: int, seed: int) -> Rows:
        parts = [part for part in self.classes if part.label >= 0 and schema.is_benign[part.label]]
        return draw_rows(parts, schema, seed, about) if parts else Rows.none(schema)

    def without_benign(self, schema: Schema) -> list[Self]:
        parts = [part for part in self.classes if part.label < 0 or not schema.is_benign[part.label]]
        return [self.model_copy(update={"classes": parts})]

    def facts(self, schema: Schema) -> dict[str, str]:
        facts = {}
        for part in self.classes:
            named = float(np.mean(part.named_rows > 0))
            facts[
                f"Cells of {schema.classes[part.label]}" if part.label >= 0 else "Cells without a label"
            ] = (
                f"{len(part.rows):,}, of {part.rows.min():,} to {part.rows.max():,} rows. A bin that most of "
                f"a cell's rows share is named in {named:.0%} of their columns; of the other values there "
                f"is a mean and a spread, and {len(part.backdrop.rows):,} counts over the whole class."
            )
        return facts


class DescribeCells(Task[Nothing, Cells]):
    kind = "mosaic.cells"

    def answer(self, site: SiteView) -> tuple[Nothing, Cells]:
        rows = site.training.thinned(_MOST_ROWS)
        labels, counts = np.unique(rows.labels, return_counts=True)
        allowed = np.ceil(_MOST_CELLS * np.sqrt(counts) / np.sqrt(counts).sum()).astype(int)
        parts = [
            describe_cells(rows[rows.labels == label], most, site.schema, site.floor)
            for label, most in zip(labels, allowed, strict=True)
        ]
        return Nothing(), Cells(class_rows=class_rows(site.training, site.schema), classes=parts)

    def check(self, sums: Nothing, own: Cells, schema: Schema) -> None:
        expect_shape("class_rows", own.class_rows, len(schema.classes))
        for part in own.classes:
            part.check(schema)


class Gradient(Sums):
    by_leaf: Float32s
    """For the forest's used lanes."""
    class_mass: Float64s
    """Whose gradient it is, so that the coordinator can stand in for a site that was lost."""


class SumGradients(Task[Gradient, Nothing]):
    """The gradient of the training rows' loss with respect to a forest's leaf values."""

    kind = "mosaic.refine"

    forest: Forest
    class_weights: list[PositiveFloat]
    most_rows: PositiveFloat | None = None
    """A larger site scales its gradient down, as its cells were."""

    def answer(self, site: SiteView) -> tuple[Gradient, Nothing]:
        forest = self.forest
        forest.check(len(site.schema.columns), len(site.schema.classes))
        expect_shape("class_weights", np.array(self.class_weights), len(forest.slots))
        used = forest.used
        total = np.zeros(used.sum())
        for weight, labels, leaves, support in self._strata(site):
            sums = forest.collect(leaves, errors(forest, leaves, labels))[used]
            total += weight * site.floor.sums(sums, support, reach=1)
        rows = class_rows(site.training, site.schema)
        scale = self.most_rows / max(rows.sum(), self.most_rows) if self.most_rows else 1.0
        return Gradient(by_leaf=(total * scale).astype(np.float32), class_mass=rows * scale), Nothing()

    def check(self, sums: Gradient, own: Nothing, schema: Schema) -> None:
        expect_shape("by_leaf", sums.by_leaf, int(self.forest.used.sum()))
        expect_shape("class_mass", sums.class_mass, len(schema.classes))

    def _strata(
        self, site: SiteView
    ) -> list[tuple[float, NDArray[np.int16], NDArray[np.uint8], NDArray[np.float32]]]:
        """Rows of equal weight are summed and rounded together, lest a heavy class coarsen a light one."""
        forest = self.forest
        shape = forest.splits.shape, forest.splits.tobytes(), forest.groups.tobytes(), forest.slots.tobytes()
        known, strata = site.memo.get(self.kind, (None, []))
        if known != (shape, self.class_weights):
            most = min(_MOST_ROWS, _MOST_LEAF_BYTES // max(len(forest.groups), 1))
            rows, strata = site.training.labelled().thinned(most), []
            weights = rows.mass * np.array(self.class_weights)[rows.labels]
            for weight in np.unique(weights):
                alike = rows[weights == weight]
                leaves = forest.leaves(alike.bins)
                support = forest.collect(leaves, np.ones((len(alike), len(forest.slots)), np.float32))
                strata.append((float(weight), alike.labels, leaves, support[forest.used]))
            site.memo[self.kind] = (shape, self.class_weights), strata
        return list(strata)


def errors(forest: Forest, leaves: NDArray[np.uint8], labels: NDArray[np.int16]) -> NDArray[np.float32]:
    """Each row's gradient with respect to its margins."""
    shares = softmax(forest.spread(leaves, forest.values) + forest.bias)
    shares[np.arange(len(labels)), labels] -= 1
    return shares
