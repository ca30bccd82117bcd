"""The student, which is the model. It learns from public rows and their noisy labels, and nothing else."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import Bins, Schema
from fedmosaic.methods.features import Features
from fedmosaic.methods.mosaic.density import Density, fit_density
from fedmosaic.methods.pate.learners import Learnt
from fedmosaic.methods.pate.queries import nearest
from fedmosaic.numerics.network import Matrix, forward
from fedmosaic.protocol.method import Detector, Scores
from fedmosaic.protocol.rows import Rows
from fedmosaic.records import Float64s, Int32s, Record, expect_shape

_MOST_ROWS = 20_000
_PROBES = 500


class Answers(Record):
    rows: Int32s
    """Index into the public rows."""
    labels: Int32s
    """The class with the most noisy votes, or NO_LABEL."""


class Student(Detector):
    learnt: Learnt
    density: Density
    sway: Float64s
    """How far shuffling each column moves the probabilities."""
    asked: int
    answered: int

    def check(self, schema: Schema) -> None:
        self.learnt.check(schema)
        self.density.check(schema)
        expect_shape("sway", self.sway, len(schema.columns))

    def score(self, bins: Bins, schema: Schema) -> Scores:
        probabilities = self.learnt.probabilities(bins, Features.of(schema)(bins), schema)
        return Scores(probabilities, self.density.log_density(bins, schema, probabilities))

    def importance(self, schema: Schema) -> NDArray[np.float64]:
        return self.sway

    def facts(self, schema: Schema) -> dict[str, str]:
        return {
            "Student": self.learnt.describe(),
            "Queries": f"{self.answered:,} public rows labelled by the teachers, of {self.asked:,} asked",
            "Density": "a mixture of histograms of the public rows, to tell what is unfamiliar",
        }


def teach(name: str, public: Bins, answers: Answers, schema: Schema, seed: int) -> Student:
    """Each public row takes the answer to the query that is nearest to it."""
    features = Features.of(schema)
    others = np.random.default_rng(seed).permutation(np.setdiff1d(np.arange(len(public)), answers.rows))
    bins = public[np.r_[answers.rows, others[:_MOST_ROWS]]]
    x = features(bins)
    labels = answers.labels[nearest(x, x[: len(answers.rows)])].astype(np.int16)
    known = labels >= 0
    learnt = Learnt.fit(name, bins[known], x[known], labels[known], schema, seed)
    return Student(
        learnt=learnt,
        density=fit_density(Rows(bins, labels, np.ones(len(bins), np.float32)), schema, seed),
        sway=_sway(learnt, bins[-_PROBES:], features, schema),
        asked=len(answers.rows),
        answered=int((answers.labels >= 0).sum()),
    )


def _sway(learnt: Learnt, bins: Bins, features: Features, schema: Schema) -> NDArray[np.float64]:
    before = learnt.probabilities(bins, features(bins), schema)
    return np.array(
        [np.abs(after - before).mean() for after in _shuffled(learnt, bins, features, schema)], float
    )


def _shuffled(learnt: Learnt, bins: Bins, features: Features, schema: Schema) -> Iterator[Matrix]:
    """The probabilities with each column in turn moved on by a row."""
    x = features(bins)
    if learnt.network:
        # Only the column's own part of the first layer changes. All of it each time would be quadratic.
        slopes, intercepts, *rest = learnt.network.weights
        units, moves = x @ slopes + intercepts, np.roll(x, 1, axis=0) - x
        for column in range(bins.shape[1]):
            own = features.columns == column
            yield forward(rest, np.maximum(units + moves[:, own].dot(slopes[own]), 0))[1]
    else:
        for column in range(bins.shape[1]):
            changed = bins.copy()
            changed[:, column] = np.roll(bins[:, column], 1)
            yield learnt.probabilities(changed, features(changed), schema)
