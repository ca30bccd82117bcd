import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax as plain_softmax

from fedmosaic.numerics.boosting import Boosting, boost
from fedmosaic.numerics.forest import Forest, softmax

SIZES = np.full(4, 16, np.int32)
IS_CATEGORY = np.array([False, False, False, True])


def rows(seed, count, classes):
    random = np.random.default_rng(seed)
    bins = random.integers(0, 16, (count, 4), np.uint8)
    labels = (bins[:, 0] // 4 + 4 * (bins[:, 1] // 4) + (bins[:, 3] == 7)) % classes
    return bins, np.where(random.random(count) < 0.1, random.integers(0, classes, count), labels)


def fit(bins, labels, classes, weights=None, **settings):
    weights = np.ones(len(bins)) if weights is None else weights
    return boost(bins, labels, weights, classes, SIZES, IS_CATEGORY, Boosting(**settings))


def walk(forest, row):
    margins = forest.bias.astype(float)
    for splits, values, group in zip(forest.splits, forest.values, forest.groups, strict=True):
        leaf = 0
        for number, (old, column, low, high) in enumerate(splits, start=1):
            leaf = number if leaf == old and low <= row[column] <= high else leaf
        margins += [values[leaf, slot % 8] if slot // 8 == group else 0 for slot in forest.slots]
    return margins


@pytest.mark.parametrize("classes", [2, 7, 16])
def test_margins_equal_a_walk_down_each_tree(classes):
    bins, labels = rows(0, 1500, classes)
    forest, _ = fit(bins, labels, classes, rounds=4)
    assert np.allclose(forest.margins(bins)[::50], [walk(forest, row) for row in bins[::50]], atol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6))
def test_the_first_split_and_its_values_are_those_of_an_exhaustive_search(seed):
    bins, labels = rows(seed, 200, 3)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 200)
    forest, gains = fit(bins, labels, 3, weights, rounds=1, leaves=2, rate=0.1, least_gain=0)
    prior = np.bincount(labels, weights) / weights.sum()
    gradient, curvature = (
        weights[:, None] * (prior - np.eye(3)[labels]),
        np.outer(weights, prior * (1 - prior)),
    )

    def step(side):
        return -gradient[side].sum(axis=0) / (curvature[side].sum(axis=0) + 1)

    sides = [bins[:, column] >= code for column in range(3) for code in range(16)]
    sides = [side for side in sides + [bins[:, 3] == code for code in range(16)] if 10 <= side.sum() <= 190]
    scores = [sum(-step(part) @ gradient[part].sum(axis=0) for part in (side, ~side)) for side in sides]
    assert gains.sum() == pytest.approx(max(scores), rel=1e-3)
    moved = forest.leaves(bins)[0] == 1
    expected = np.where(moved[:, None], step(moved), step(~moved)) * 0.1 + np.log(prior)
    assert np.allclose(forest.margins(bins), expected, atol=1e-4)


def test_collect_is_the_transpose_of_spread():
    bins, labels = rows(1, 3000, 10)
    forest, _ = fit(bins, labels, 10, rounds=3)
    leaves, by_row = forest.leaves(bins), np.random.default_rng(0).random((3000, 10), np.float32)
    forward = (forest.spread(leaves, forest.values) * by_row).sum(dtype=float)
    assert forward == pytest.approx(
        (forest.collect(leaves, by_row) * forest.values).sum(dtype=float), rel=1e-4
    )


def test_sixteen_classes_are_learnt_from_sampled_rows_with_true_probabilities():
    forest, gains = fit(*rows(2, 20_000, 16), 16, sample=3000)
    bins, labels = rows(3, 5000, 16)
    shares = softmax(forest.margins(bins))
    assert np.mean(shares.argmax(axis=1) == labels) > 0.88
    assert shares.max(axis=1).mean() == pytest.approx(0.906, abs=0.04)
    assert gains.argmin() == 2


def test_wide_data_is_split_at_every_few_bins_with_blanks_and_categories_apart():
    bins = np.random.default_rng(4).integers(0, 16, (4000, 4), np.uint8)
    labels = ((bins[:, 0] == 0) | (bins[:, 1] >= 9) | (bins[:, 3] == 7)).astype(int)
    forest, _ = fit(bins, labels, 2, most_bins=16)
    _, column, low, high = forest.splits.reshape(-1, 4).T
    assert set(low[(low <= high) & (column < 3)]) <= {1, 5, 9, 13}
    assert np.array_equal(forest.margins(bins).argmax(axis=1), labels)


def test_a_flag_among_wide_columns_keeps_its_two_values_apart():
    sizes = np.array([256, 256, 256, 4], np.int32)
    bins = np.random.default_rng(0).integers(1, [256, 256, 256, 3], (400, 4)).astype(np.uint8)
    labels, settings = bins[:, 3] - 1, Boosting(rounds=5, most_bins=100)
    forest, _ = boost(bins, labels, np.ones(400), 2, sizes, np.zeros(4, bool), settings)
    assert np.array_equal(forest.margins(bins).argmax(axis=1), labels)


def test_one_class_needs_no_tree_and_absent_ones_are_never_predicted():
    bins, _ = rows(0, 100, 2)
    forest, _ = fit(bins, np.ones(100, int), 3)
    assert len(forest.groups) == 0
    assert np.allclose(softmax(forest.margins(bins)), [0, 1, 0])


def test_softmax_survives_large_margins():
    margins = np.array([[1000, 0, -1000], [1, 2, 3]], np.float32)
    assert np.allclose(softmax(margins), plain_softmax(margins, axis=1))


@pytest.mark.parametrize(
    "damage",
    [
        lambda forest: {"groups": forest.groups + 1},
        lambda forest: {"slots": forest.slots - 1},
        lambda forest: {"values": forest.values[:, :-1]},
        lambda forest: {"splits": forest.splits + 4},
    ],
)
def test_a_forest_that_would_index_out_of_bounds_is_refused(damage):
    forest, _ = fit(*rows(0, 300, 3), 3, rounds=2)
    with pytest.raises(ValueError, match=r"index outside|shape"):
        Forest(**dict(forest) | damage(forest)).check(columns=4, classes=3)
