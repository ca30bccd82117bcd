"""The model: P(class | x) = Σ w_j(x) c_j(class | x), where w_j is site j's share of the rows at x."""

from functools import cached_property
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import NO_LABEL, Bins, Schema
from fedmosaic.methods.emmc.density import joined
from fedmosaic.methods.emmc.expert import Expert
from fedmosaic.methods.features import Features
from fedmosaic.numerics.kernels import blocks
from fedmosaic.numerics.mixture import Mixture
from fedmosaic.protocol.method import Detector, Scores
from fedmosaic.records import Float32s

_BLOCK_CELLS = 2**21
"""Components times rows that are scored at once."""
_SILENT = 1e-7
"""A site with a smaller share of a row is not asked about it."""
_in_use: WeakValueDictionary[bytes, Any] = WeakValueDictionary()


class Ensemble(Detector):
    rounds_by_batch = True

    experts: list[Expert]
    axes: Float32s | None

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Sites in one process share it. It grows with the sites, so a copy each would cost their square."""
        ensemble: Self = _in_use.get(packed) or _in_use.setdefault(packed, super().unpack(packed))
        return ensemble

    def check(self, schema: Schema) -> None:
        features = Features.of(schema, self.axes)
        for expert in self.experts:
            expert.check(schema, features)
        if not any(len(expert.classes) for expert in self.experts):
            raise ValueError("it holds no site with labelled rows")

    @cached_property
    def _mixtures(self) -> tuple[Mixture, Mixture]:
        """Of rows with labels, which decides the sites' votes, and of those without, which has no say."""
        densities = [expert.density for expert in self.experts]
        return joined(densities, labelled=True), joined(densities, labelled=False)

    def score(self, bins: Bins, schema: Schema) -> Scores:
        features = Features.of(schema, self.axes)
        labelled, unlabelled = self._mixtures
        ends = np.cumsum([(expert.density.labels != NO_LABEL).sum() for expert in self.experts])
        probabilities, familiarity = np.zeros((len(schema.classes), len(bins))), np.empty(len(bins))
        components = len(labelled.weights) + len(unlabelled.weights)
        for block in blocks(len(bins), min(4096, _BLOCK_CELLS // components + 1)):
            x = features(bins[block]).astype(np.float64)
            density, shares = labelled.posterior(x)
            if len(unlabelled.weights):
                density = np.logaddexp(density, unlabelled.posterior(x)[0])
            familiarity[block] = density
            for expert, own in zip(self.experts, np.split(shares, ends[:-1]), strict=True):
                say = own.sum(axis=0)
                if (asked := np.flatnonzero(say > _SILENT)).size:
                    votes = expert.probabilities(bins[block][asked], x[asked]) * say[asked]
                    probabilities[np.ix_(expert.classes, asked + block.start)] += votes
        familiarity -= np.log(labelled.weights.sum() + unlabelled.weights.sum())
        probabilities /= probabilities.sum(axis=0)
        return Scores(np.ascontiguousarray(probabilities.T, np.float32), familiarity.astype(np.float32))

    def importance(self, schema: Schema) -> NDArray[np.float64]:
        """The share of a column's variance that lies between the classes, each class counting alike."""
        features, mixture = Features.of(schema, self.axes), self._mixtures[0]
        axes = np.eye(features.dimensions) if self.axes is None else self.axes.astype(np.float64)
        labels = np.concatenate([expert.density.labels for expert in self.experts])
        labels = labels[labels != NO_LABEL]
        members = (np.unique(labels)[:, None] == labels) * mixture.weights
        members /= members.sum(axis=1, keepdims=True)
        weights, means = members.mean(axis=0), mixture.means @ axes.T
        within = np.vecdot(axes @ np.tensordot(weights, mixture.covariances, 1), axes)
        total = within + weights @ np.square(means - weights @ means)
        between = (members @ means).var(axis=0)
        return np.bincount(features.columns, between) / (np.bincount(features.columns, total) + 1e-12)

    def facts(self, schema: Schema) -> dict[str, str]:
        space = "ranks and category indicators" if self.axes is None else "principal components"
        return {"Features": f"{Features.of(schema, self.axes).dimensions} {space}"} | {
            f"Local model {number}": expert.describe(schema) for number, expert in enumerate(self.experts, 1)
        }
