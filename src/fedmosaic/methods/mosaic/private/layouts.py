"""Choosing cells, and the columns worth counting, from draws. Draws are public, so this costs nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import BINS, Schema
from fedmosaic.methods.mosaic.private.tasks import MOST_COUNTS, Layout
from fedmosaic.numerics.boosting import Boosting, boost
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.protocol.rows import Rows

_CELL_DEVIATIONS = 10
"""A cell needs this many times as many rows as there is noise in a count."""
_MOST_CELLS = 500
_TREE_COLUMNS = 100
"""It has no more splits than this. Without classes, its time grows with the square of its columns."""
_SCOUTING = Boosting(rounds=10, rate=0.3, leaves=32, l2=3, sample=6000)
_RARE = 300
"""Classes weigh almost alike in choosing cells, down to this many rows."""


def whole_classes(schema: Schema, rho: float, rows_share: float = 0.15) -> Layout:
    """One cell for each group. `rows_share` goes to counting its rows, which tells who has a rare class."""
    columns = len(schema.columns)
    return Layout(
        splits=np.empty((0, 4)),
        cells=np.arange(len(schema.classes) + 1)[:, None],
        rows_rho=rho * rows_share,
        column_rhos=[rho * (1 - rows_share) / columns] * columns,
    )


def finer_cells(
    draws: Rows, holders: NDArray[Any], schema: Schema, leaves: int, rho: float, seed: int
) -> Layout:
    """One tree parts the classes, and each group's cells are as much of that tree as its rows can fill.

    `holders` is how many sites add their noise to each group's counts.
    """
    # It takes a second to import, and sites do not need it.
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    groups, labelled = draws.labels % len(holders), draws.labelled()
    rows = np.bincount(groups, draws.mass, len(holders))
    settings = {"max_leaf_nodes": leaves, "min_samples_leaf": 30, "random_state": seed}
    if np.count_nonzero(rows[:-1]) > 1:
        classes, sizes = len(schema.classes), schema.sizes
        gains = boost(
            labelled.bins, labelled.labels, labelled.mass, classes, sizes, schema.is_category, _SCOUTING, seed
        )[1]
        columns = _weightiest(gains, seed)
        weights = labelled.mass / np.maximum(rows[labelled.labels], _RARE) ** 0.9
        tree = DecisionTreeClassifier(criterion="entropy", **settings)
        tree.fit(labelled.bins[:, columns], labelled.labels, weights)
    else:
        columns = _weightiest(gains := np.ones(len(schema.columns)), seed)
        bins = draws.bins[:, columns]
        tree = DecisionTreeRegressor(**settings).fit(bins, schema.ranks[columns, bins])
    worth = (gains / (gains.sum() or 1) + 0.003) ** 0.7
    rhos = 0.95 * rho * worth / worth.sum()

    noise = gaussian_deviation(1, np.median(np.sort(rhos)[-10:])) * np.sqrt(np.maximum(holders, 1))
    most = max(min(_MOST_CELLS, MOST_COUNTS // int(schema.sizes.sum()) - len(holders)), 1)
    fewest = np.maximum(_CELL_DEVIATIONS * noise, rows.sum() / most)
    mass = np.zeros((len(holders), tree.tree_.node_count))
    np.add.at(mass, (groups, tree.apply(draws.bins[:, columns])), draws.mass)
    splits, nodes = _as_splits(tree.tree_, columns)
    owners = _owners(tree.tree_, mass, fewest)[:, nodes] + np.arange(len(holders))[:, None] * mass.shape[1]
    cells = np.unique(owners, return_inverse=True)[1].reshape(owners.shape)
    return Layout(splits=splits, cells=cells, rows_rho=0.05 * rho, column_rhos=rhos.tolist())


def _weightiest(gains: NDArray[np.float64], seed: int) -> NDArray[np.intp]:
    """The columns that the tree may split on, in their order. Ties are broken at random."""
    ties = np.random.default_rng(seed).random(len(gains))
    return np.sort(np.lexsort((ties, -gains))[:_TREE_COLUMNS])


def _as_splits(tree: Any, columns: NDArray[np.intp]) -> tuple[NDArray[np.int32], list[int]]:
    """A scikit-learn tree as `Forest` has them, and each leaf's node. A parent comes before its children."""
    splits, nodes = [], [0]
    for node in np.flatnonzero(tree.children_left > 0):
        leaf = nodes.index(int(node))
        splits.append([leaf, columns[tree.feature[node]], int(tree.threshold[node]) + 1, BINS - 1])
        nodes[leaf] = tree.children_left[node]
        nodes.append(tree.children_right[node])
    return np.array(splits, np.int32).reshape(-1, 4), nodes


def _owners(tree: Any, mass: NDArray[np.float64], fewest: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each group and node, the node whose cell takes its rows: too few are passed up to the parent."""
    mass, parents = mass.copy(), np.zeros(tree.node_count, np.intp)
    for node in np.flatnonzero(tree.children_left > 0)[::-1]:
        for child in tree.children_left[node], tree.children_right[node]:
            parents[child] = node
            mass[:, node] += mass[:, child] * (mass[:, child] < fewest)
    owners = np.zeros(mass.shape, np.intp)
    for node in range(1, tree.node_count):
        owners[:, node] = np.where(mass[:, node] >= fewest, node, owners[:, parents[node]])
    return owners
