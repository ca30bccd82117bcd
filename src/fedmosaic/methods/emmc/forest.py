"""A random forest. It reads bins, so each threshold is one of the edges that all sites agreed on."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import Bins
from fedmosaic.methods.emmc.classifier import Classifier, Examples
from fedmosaic.methods.emmc.growing import grow_tree
from fedmosaic.numerics.kernels import kernel, spread
from fedmosaic.numerics.mixture import Floats
from fedmosaic.privacy.floor import Floor
from fedmosaic.records import Int32s, Uint8s, expect_indices, expect_shape

_TREES = 64
_MOST_LEAVES = 1024
_MOST_DRAWS = 30_000


class Forest(Classifier):
    """A link, in `roots` or `children`, is the index of a later split or the complement (~) of a leaf's."""

    undoes_weights = True  # In each leaf. Undoing them in the mean vote would undercount rare classes.

    kind: Literal["rf"] = "rf"
    roots: Int32s
    columns: Int32s
    thresholds: Uint8s
    """The highest bin that goes to the first child."""
    children: Int32s
    votes: Uint8s
    """(leaves, classes), in 255ths."""

    @classmethod
    def fit(cls, examples: Examples, floor: Floor, seed: int) -> Self:
        columns, weights, count = np.ascontiguousarray(examples.bins.T), examples.weights, len(examples.bins)

        def grow(rng: np.random.Generator) -> tuple[NDArray[Any], ...]:
            draws = np.bincount(rng.integers(count, size=min(count, _MOST_DRAWS)), None, count)
            if np.count_nonzero(draws) < floor.rows:
                draws[:] = 1
            # A leaf's size counts each drawn row once, however often it was drawn.
            return grow_tree(columns, examples.labels, draws * weights, floor.rows, _MOST_LEAVES, rng)

        trees = spread(grow, np.random.default_rng(seed).spawn(_TREES))
        splits, rows, totals = map(np.concatenate, zip(*trees, strict=True))
        column, threshold, first = splits.T
        sizes = [len(tree[0]) for tree in trees]
        starts, split = np.cumsum(sizes) - sizes, first >= 0
        links = np.where(split, np.cumsum(split) - 1, -np.cumsum(~split, dtype=np.intp))
        children = np.column_stack([first, first + 1]) + np.repeat(starts, sizes)[:, None]
        votes = totals[~split] / examples.class_weights
        return cls(
            rows=rows[~split],
            roots=links[starts],
            columns=column[split],
            thresholds=threshold[split],
            children=links[children[split]],
            votes=np.round(255 * votes / votes.sum(axis=1, keepdims=True)),
        )

    def check(self, columns: int, dimensions: int, classes: int) -> None:
        splits, leaves = self.columns.size, self.rows.size
        expect_shape("rows", self.rows, leaves)
        expect_shape("roots", self.roots, max(1, self.roots.size))
        expect_shape("columns", self.columns, splits)
        expect_shape("thresholds", self.thresholds, splits)
        expect_shape("children", self.children, splits, 2)
        expect_shape("votes", self.votes, leaves, classes)
        expect_indices("columns", self.columns, columns)
        expect_indices("a tree", np.r_[self.roots, self.children.ravel()] + leaves, leaves + splits)
        if ((self.children >= 0) & (self.children <= np.arange(splits)[:, None])).any():
            raise ValueError("a tree holds a loop")
        if not self.votes.any(axis=1).all():
            raise ValueError("a leaf votes for no class")

    def probabilities(self, bins: Bins, x: Floats) -> Floats:
        totals = np.zeros((len(bins), self.votes.shape[1]))
        _vote(bins, self.roots, self.columns, self.thresholds, self.children, self.votes, totals)
        shares: Floats = totals.T / totals.sum(axis=1)
        return shares

    def describe(self) -> str:
        return f"a forest of {len(self.roots)} trees with {len(self.votes):,} leaves"


@kernel
def _vote(
    bins: Bins,
    roots: NDArray[np.int32],
    columns: NDArray[np.int32],
    thresholds: NDArray[np.uint8],
    children: NDArray[np.int32],
    votes: NDArray[np.uint8],
    totals: Floats,
) -> None:
    for root in roots:
        for row in range(len(bins)):
            link = root
            while link >= 0:
                link = children[link, int(bins[row, columns[link]] > thresholds[link])]
            for label in range(votes.shape[1]):
                totals[row, label] += votes[~link, label]
