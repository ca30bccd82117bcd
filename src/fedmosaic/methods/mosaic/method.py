"""Mosaic's coordinator half, and the detector that it makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmosaic.data.schema import Bins, Schema
from fedmosaic.methods.mosaic.cells import ClassCells
from fedmosaic.methods.mosaic.density import Density, fit_density
from fedmosaic.methods.mosaic.draws import draw_rows
from fedmosaic.methods.mosaic.private.tasks import CountCells, CountClasses, SumClippedGradients
from fedmosaic.methods.mosaic.private.training import first_count, train
from fedmosaic.methods.mosaic.refining import refine
from fedmosaic.methods.mosaic.tasks import DescribeCells, SumGradients
from fedmosaic.numerics.boosting import Boosting, boost
from fedmosaic.numerics.forest import Forest, softmax
from fedmosaic.protocol.method import Detector, Scores, Signals, Suspects, Vetted
from fedmosaic.protocol.offers import Cost, Offer, Shape
from fedmosaic.protocol.tasks import AnyTask, Coordinator
from fedmosaic.records import Float64s, expect_shape


class MosaicDetector(Detector):
    """It holds no cells, and its size does not depend on the number of sites."""

    forest: Forest
    density: Density
    gains: Float64s

    def check(self, schema: Schema) -> None:
        self.forest.check(len(schema.columns), len(schema.classes))
        self.density.check(schema)
        expect_shape("gains", self.gains, len(schema.columns))

    def score(self, bins: Bins, schema: Schema) -> Scores:
        probabilities = softmax(self.forest.margins(bins))
        return Scores(probabilities, self.density.log_density(bins, schema, probabilities))

    def importance(self, schema: Schema) -> NDArray[np.float64]:
        return self.gains

    def facts(self, schema: Schema) -> dict[str, str]:
        trees, leaves, _ = self.forest.values.shape
        return {
            "Trees": f"{trees:,}, of up to {leaves} leaves" if trees else "none: there is one class",
            "Density": "a mixture of histograms, to tell what is unfamiliar",
        }


class Mosaic(Vetted):
    tasks = (DescribeCells, SumGradients, CountClasses, CountCells, SumClippedGradients)
    detector = MosaicDetector
    needs_labels = False
    supports_epsilon = True

    refine: int = Field(7, ge=0, le=30, description="Exchanges that correct the trees on the real rows.")
    rounds: int = Field(Boosting.rounds, ge=1, le=1000, description="Rounds of boosting.")

    @classmethod
    def offers(cls, shape: Shape) -> list[Offer]:
        full = "Boosted trees, corrected on the sites' real rows: the closest to training on pooled data."
        short = "Boosted trees from summaries alone: far less to send than with refining, but less accurate."
        return [
            Offer(full, 9, {}, "trees", _cost(cls(), shape), maskable=True),
            Offer(short, 6, {"refine": 0}, "trees", _cost(cls(refine=0), shape), maskable=True),
        ]

    def prepare(self, coordinator: Coordinator) -> DescribeCells | CountClasses:
        return first_count(coordinator, coordinator.rho) if coordinator.rho else DescribeCells()

    def draft(self, coordinator: Coordinator, summaries: Sequence[Any]) -> MosaicDetector:
        return self.model_copy(update={"refine": 0}).combine(coordinator, summaries)

    def combine(self, coordinator: Coordinator, summaries: Sequence[Any]) -> MosaicDetector:
        schema, seed = coordinator.schema, coordinator.seed
        if coordinator.rho:
            # Half of each, as every tree and every exchange takes its share of the budget.
            rounds, exchanges = (self.rounds + 1) // 2, (self.refine + 1) // 2
            forest, gains, draws = train(coordinator, summaries, coordinator.rho, rounds, exchanges)
            return MosaicDetector(forest=forest, density=fit_density(draws, schema, seed), gains=gains)
        parts = [part for summary in summaries for part in summary.classes]
        draws = draw_rows(parts, schema, seed)
        weights = coordinator.class_weights * _shares_kept(parts, schema)
        rows, masses = draws.labelled(), np.array([summary.mass() for summary in summaries])
        forest, gains = boost(
            rows.bins,
            rows.labels,
            rows.mass * weights[rows.labels],
            len(schema.classes),
            schema.sizes,
            schema.is_category,
            _boosting(self.rounds, masses @ masses / max(masses.sum(), 1)),
            seed,
        )
        forest = refine(forest, rows, weights, coordinator, self.refine)
        # Taking the weights out again leaves probabilities that are true to the real class shares.
        forest = forest.model_copy(update={"bias": forest.bias - np.log(weights).astype(np.float32)})
        return MosaicDetector(forest=forest, density=fit_density(draws, schema, seed), gains=gains)

    def signals(self, task: AnyTask, sums: Any, own: Any, suspects: Suspects) -> Signals:
        # SciPy is slow to import, and training does without it.
        from fedmosaic.methods.mosaic.signals import read

        return read(task, sums, own, suspects)


def _boosting(rounds: int, site_rows: float) -> Boosting:
    """Small sites get small trees, as a leaf is only corrected where a site's rows in it meet the floor."""
    leaves = int(np.clip(0.65 * site_rows**0.5, 12, Boosting.leaves))
    return Boosting(rounds=rounds, leaves=leaves, rate=Boosting.rate * (Boosting.leaves / leaves) ** 0.5)


def _cost(method: Mosaic, shape: Shape) -> Cost:
    steps = method.refine if shape.classes > 1 else 0
    leaves = Boosting.leaves if shape.private else _boosting(method.rounds, shape.rows).leaves
    gradient = method.rounds * leaves * max(shape.classes, 8)
    if shape.private:
        steps, cells = (steps + 1) // 2, 240 * shape.columns * shape.classes
        return Cost(3 + steps, 2 + steps, shape.sum_bytes(cells + steps * gradient // 3), shape.memory_mib)
    cells = shape.columns * min(300 + shape.rows // 30, 8000)
    return Cost(1 + steps, steps, cells + shape.sum_bytes(steps * gradient), shape.memory_mib)


def _shares_kept(parts: Sequence[ClassCells], schema: Schema) -> NDArray[np.float64]:
    """A thinned class is fitted at the size that was kept. At full mass it would seem surer than it is."""
    kept, mass = np.zeros((2, len(schema.classes)))
    for part in parts:
        if part.label >= 0:
            kept[part.label] += part.rows.sum()
            mass[part.label] += part.mass
    shares: NDArray[np.float64] = np.maximum(kept, 1) / np.maximum(mass, 1)
    return shares
