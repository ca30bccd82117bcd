"""What an emmc job learns."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import fedmosaic
from benchmarks.datasets import LABEL
from benchmarks.paper import simulated
from fedmosaic.errors import InputError

CLASSIFIERS = ["lr", "rf", "svm", "knn", "nb"]

# Each layout's sites, and the mean precision and recall over the classes in Table 2.
PAPER_LAYOUTS = {
    "star": ([(0, 1), (0, 2), (0, 3)], 0.9941, 0.9940),
    "ring": ([(0, 1), (1, 2), (2, 3), (3, 0)], 0.9944, 0.9944),
    "full": (list(combinations(range(4), 2)), 0.9966, 0.9967),
}


def train(sites, *, balance="none", seed=0, **settings):
    return fedmosaic.train(
        sites, label="kind", method="emmc", settings=settings, holdout=0, seed=seed, balance=balance
    ).model


def paper_rows(rng, counts):
    return simulated.rows(rng, counts).rename(columns={LABEL: "kind"})


def blobs(rng, labels, rows=200, columns=9):
    """Class k is raised in column k."""
    labels = rng.permutation(np.repeat(labels, rows))
    points = rng.normal(size=(len(labels), columns)) + 8 * np.eye(columns)[labels]
    return pd.DataFrame(points).add_prefix("f").assign(kind=[f"class {label}" for label in labels])


def recalls(model, test):
    return (model.predict(test) == test["kind"]).groupby(test["kind"].to_numpy()).mean()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("layout", PAPER_LAYOUTS)
def test_the_papers_simulated_example(rng, layout):
    pairs, precision, recall = PAPER_LAYOUTS[layout]
    model = train([paper_rows(rng, dict.fromkeys(pair, 7000)) for pair in pairs], classifier="lr")
    test = paper_rows(rng, {0: 5000, 1: 7500, 2: 5000, 3: 7500})
    predicted = model.predict(test)
    right = predicted == test["kind"]
    assert right.groupby(predicted).mean().mean() > precision - 0.005
    assert right.groupby(test["kind"].to_numpy()).mean().mean() > recall - 0.005


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_sites_with_many_classes_or_one_give_a_model_of_the_union(rng, classifier):
    model = train([blobs(rng, seen) for seen in ([0, 1, 2, 3, 5], [2, 7, 8], [0])], classifier=classifier)
    test = blobs(rng, [0, 1, 2, 3, 5, 7, 8])
    assert sorted(model.classes) == sorted(set(test["kind"]))
    assert recalls(model, test).min() > 0.8
    np.testing.assert_allclose(model.predict_proba(test).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_categories_constants_blanks_and_repeated_rows(classifier):
    def site(attack, service):
        rows = {"service": ["web", service, "mail", service] * 15, "ttl": [64, None, 32] * 20, "version": 4}
        return pd.DataFrame(rows).assign(kind=["normal", attack] * 30)

    sites = [site("scan", "ssh"), site("flood", "dns"), site("worm", "ftp")]
    assert recalls(train(sites, classifier=classifier, components=20), pd.concat(sites)).min() == 1


@pytest.mark.parametrize("balance", ["none", "cap", "weights"])
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_probabilities_are_true_to_the_real_class_shares(rng, classifier, balance):
    def site(attack, rows, attacks):
        kinds = rng.permutation(["normal"] * (rows - attacks) + [attack] * attacks)
        return pd.DataFrame({"a": rng.integers(2, size=rows), "b": rng.integers(2, size=rows), "kind": kinds})

    sites = [site("scan", 7000, 1400), site("flood", 3000, 600)]
    model = train(sites, classifier=classifier, balance=balance, components=2)
    shares = dict(zip(model.classes, model.predict_proba(sites[0]).mean(axis=0), strict=True))
    assert shares == pytest.approx({"normal": 0.8, "scan": 0.14, "flood": 0.06}, abs=0.02)


@pytest.mark.parametrize(
    "unlabel", [lambda rows: rows.drop(columns="kind"), lambda rows: rows.assign(kind="")]
)
def test_rows_without_labels_become_familiar_and_have_no_vote(rng, unlabel):
    sites = [blobs(rng, [0, 1], 1000), blobs(rng, [0, 2], 1000)]
    model = train([*sites, unlabel(blobs(rng, [1, 3], 1000))], classifier="lr")
    assert model.detect(blobs(rng, [3]))["unfamiliar"].mean() < 0.1
    assert train(sites, classifier="lr").detect(blobs(rng, [3]).assign(f4=9, f5=9))["unfamiliar"].mean() > 0.5

    bins = rng.integers(model.data_schema.sizes, size=(500, 9)).astype(np.uint8)
    labelled = [expert for expert in model.detector.experts if len(expert.classes)]
    without = type(model.detector)(experts=labelled, axes=None).score(bins, model.data_schema)
    assert len(labelled) == 2
    assert np.array_equal(model.judge(bins).probabilities, without.probabilities)


def test_a_site_with_some_rows_unlabelled(rng):
    partly = pd.concat([blobs(rng, [0, 1]), blobs(rng, [1, 3]).assign(kind="")])
    model = train([partly, blobs(rng, [0, 2])], classifier="lr")
    assert recalls(model, blobs(rng, [0, 1, 2])).min() > 0.9


def test_familiarity_is_a_density_over_ranks(rng):
    model = train([paper_rows(rng, {0: 900, 1: 900}), paper_rows(rng, {0: 300, 2: 300})], classifier="nb")
    x, y = (np.array(column.shares) / sum(column.shares) for column in model.data_schema.columns)
    cells = np.indices((len(x), len(y)), np.uint8).reshape(2, -1).T
    # Some of each Gaussian lies outside the unit square.
    assert 0.85 < np.exp(model.judge(cells).familiarity) @ np.outer(x, y).ravel() < 1.01


def test_pca_finds_the_axes_of_the_pooled_rows(rng):
    sites = [blobs(rng, [0, 1], 1500), blobs(rng, [0, 2], 1000)]
    for site in sites:
        site["f7"], site["f8"] = site["f1"] + site["f7"] / 2, site["f2"] + site["f8"] / 2
    model = train(sites, classifier="lr", pca=2)
    pooled = pd.concat(sites)
    ranks = pooled[[column.name for column in model.data_schema.columns]].rank(pct=True)
    expected = np.linalg.eigh(ranks.cov())[1][:, -2:]
    assert np.linalg.svd(expected.T @ model.detector.axes, compute_uv=False).min() > 0.995
    assert recalls(model, pooled).min() > 0.85


def test_wide_rows_are_projected_without_being_asked(rng):
    def wide(labels):
        rows = blobs(rng, labels, 150, columns=3)
        copies = np.repeat(rows.iloc[:, :3].to_numpy(), 50, axis=1) + rng.normal(size=(len(rows), 150))
        return pd.DataFrame(copies).add_prefix("f").assign(kind=rows["kind"])

    model = train([wide([0, 1]), wide([0, 2])], classifier="lr")
    assert model.detector.axes.shape == (150, 64)
    assert recalls(model, wide([0, 1, 2])).min() > 0.95


def test_small_sites_learn_classes_that_differ_only_in_their_correlations(rng):
    patterns = rng.choice([-1, 1], (3, 40))

    def site(labels, rows):
        labels = np.repeat(labels, rows)
        points = rng.normal(size=(len(labels), 1)) * patterns[labels] + rng.normal(0, 0.5, (len(labels), 40))
        return pd.DataFrame(points).add_prefix("f").assign(kind=[f"class {label}" for label in labels])

    assert recalls(train([site([label], 60) for label in range(3)]), site([0, 1, 2], 200)).min() > 0.7


def test_sites_in_one_process_share_one_copy_of_the_model(rng):
    model = train([blobs(rng, [0, 1], 30)], classifier="nb")
    assert type(model).unpack(model.pack()).detector is model.detector
    assert train([blobs(rng, [0, 1], 30)], classifier="nb").detector is not model.detector


def test_importance_points_at_the_columns_that_tell_classes_apart(rng):
    model = train([blobs(rng, [0, 4]), blobs(rng, [0, 6])], classifier="nb")
    top = np.argsort(model.detector.importance(model.data_schema))[-3:]
    assert {model.data_schema.columns[index].name for index in top} == {"f0", "f4", "f6"}


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_same_seed_gives_the_same_model_and_a_row_the_same_score_alone(rng, classifier):
    sites, test = [blobs(rng, [0, 1, 3]), blobs(rng, [0, 2])], blobs(rng, [0, 4, 5], 5)
    model = train(sites, classifier=classifier, seed=3)
    assert model.parameters == train(sites[::-1], classifier=classifier, seed=3).parameters
    alone = np.concatenate([model.predict_proba(test[row : row + 1]) for row in range(len(test))])
    np.testing.assert_allclose(alone, model.predict_proba(test), atol=1e-6)


@pytest.mark.parametrize("settings", [{"components": 0}, {"classifier": "mlp"}, {"pca": 500}, {"k": 3}])
def test_bad_settings_are_refused(rng, settings):
    with pytest.raises(InputError, match="Bad setting for emmc"):
        train([blobs(rng, [0, 1], 20)], **settings)
