"""A tree of emmc's forest, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from fedmosaic.methods.emmc.growing import grow_tree


@pytest.mark.parametrize(("fewest", "leaves"), [(1, 12), (5, 8), (40, 100)])
def test_on_one_column_it_is_scikit_learns_tree(fewest, leaves):
    random = np.random.default_rng(0)
    bins = random.integers(256, size=(1, 600), dtype=np.uint8)
    labels = (bins[0] // 40 + (random.random(600) < 0.3)).astype(np.intp) % 3
    weights = random.random(600) * (random.random(600) < 0.7)
    splits, rows, totals = grow_tree(bins, labels, weights, fewest, leaves, random)
    peer = DecisionTreeClassifier(min_samples_leaf=fewest, max_leaf_nodes=leaves)
    tree, split = peer.fit(bins.T, labels, weights).tree_, splits[:, 2] >= 0
    assert sorted(splits[split, 1]) == sorted(np.floor(tree.threshold[tree.feature >= 0]))
    assert sorted(rows) == sorted(tree.n_node_samples)
    np.testing.assert_allclose(np.sort(totals.sum(axis=1)), np.sort(tree.weighted_n_node_samples))


def test_constant_columns_do_not_end_a_tree():
    labels, columns = np.arange(20) % 2, np.zeros((100, 20), np.uint8)
    columns[57] = 255 * labels
    splits, rows, totals = grow_tree(columns, labels, np.ones(20), 5, 9, np.random.default_rng(0))
    assert (splits[0].tolist(), rows.tolist()) == ([57, 127, 1], [20, 10, 10])
    assert totals[1:].tolist() == [[10, 0], [0, 10]]
