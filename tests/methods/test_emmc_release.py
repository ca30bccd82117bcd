"""What an emmc site lets out, and what the other side accepts."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fedmosaic.data.schema import Column, Schema
from fedmosaic.errors import InputError
from fedmosaic.methods.emmc import Emmc
from fedmosaic.methods.emmc.groups import VARIANCE, gaussian, prototypes, rows_for_covariance
from fedmosaic.methods.emmc.tasks import EmmcSummary, FitExpert, SumMoments
from fedmosaic.privacy.floor import Floor
from fedmosaic.protocol.rows import Rows
from fedmosaic.records import DamagedRecordError

CLASSIFIERS = ["lr", "rf", "svm", "knn", "nb"]
SCHEMA = Schema(
    columns=[Column(name=name, type="number", edges=list(range(100))) for name in "abcdef"],
    label="kind",
    classes=["normal", "scan", "flood"],
)


def site_of(sizes, floor=5):
    """Column f is constant, but for one row."""
    labels = np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)
    bins = np.random.default_rng(0).integers(1, 60, (len(labels), 6)) + 15 * labels[:, None]
    bins[:, 5] = np.where(np.arange(len(labels)) == 0, 90, 1)
    rows = Rows(bins.astype(np.uint8), labels, np.ones(len(labels), np.float32))
    return SimpleNamespace(floor=Floor(floor), seed=0, schema=SCHEMA, training=rows, class_weights=np.ones(3))


def fit(site, classifier):
    task = FitExpert(components=50, classifier=classifier, axes=None)
    return task, EmmcSummary.unpack(task.answer(site)[1].pack())


@pytest.mark.parametrize("floor", [1, 5, 30])
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_every_part_meets_the_floor(classifier, floor):
    task, summary = fit(site_of([400, floor, floor - 1], floor), classifier)
    task.check(None, summary, SCHEMA)
    density = summary.expert.density
    assert min(density.rows.min(), summary.expert.classifier.rows.min()) >= floor
    assert density.rows.sum() <= density.mass.sum() == 400 + floor
    assert summary.class_rows.tolist() == [400, floor, 0]
    assert summary.expert.classes.tolist() == [0, 1]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_value_that_one_row_holds_shows_in_no_mean_or_slope(classifier):
    expert = fit(site_of([300, 300, 300]), classifier)[1].expert
    usual = np.float32(SCHEMA.columns[5].ranks()[1])
    np.testing.assert_allclose(expert.density.means[:, 5], usual)
    assert not expert.density.covariances[:, -6:-1].round(12).any()
    if classifier == "lr":
        assert not expert.classifier.slopes[:, 5].any()
    elif classifier == "rf":
        assert 5 not in expert.classifier.columns
    else:
        places = expert.classifier.means if classifier == "nb" else expert.classifier.places
        np.testing.assert_allclose(places[:, 5], usual)


def test_a_row_that_breaks_a_rule_among_features_is_not_in_the_covariance():
    x = np.random.default_rng(0).random((200, 4))
    x[1:, 1] = x[1:, 0]
    mean, covariance, rows = gaussian(x, Floor())
    assert rows == 199
    np.testing.assert_allclose(mean, x[1:].mean(axis=0))
    np.testing.assert_allclose(covariance[0, 2:], np.cov(x[1:].T, bias=True)[0, 2:])


def correlated(rows, features, factors):
    random = np.random.default_rng(0)
    shared = random.uniform(-1, 1, (rows, factors)) @ random.normal(size=(factors, features))
    return (shared + random.normal(0, 0.5, shared.shape)) / 10


@pytest.mark.parametrize(("rows", "factors"), [(14, 0), (15, 1), (24, 2), (40, 6)])
def test_each_factor_takes_a_floor_of_rows(rows, factors):
    x = correlated(rows, 30, 8)
    assert rows < rows_for_covariance(30, Floor())
    covariance = gaussian(x, Floor())[1]
    np.testing.assert_allclose(covariance.diagonal(), x.var(axis=0) + VARIANCE)
    # A block off the diagonal has the rank of the factors.
    assert (factors > 0) <= np.linalg.matrix_rank(covariance[:15, 15:]) <= factors


def test_factors_make_unseen_rows_likelier_than_variances_alone_do():
    x = correlated(1060, 40, 3)
    mean, covariance, _ = gaussian(x[:60], Floor())
    full, diagonal = (
        multivariate_normal(mean, one).logpdf(x[60:]).mean() for one in (covariance, covariance.diagonal())
    )
    assert full > diagonal + 5


@pytest.mark.parametrize("copies", [1, 2, 4])
def test_no_factor_belongs_to_fewer_rows_than_the_floor(copies):
    x = correlated(60, 40, 3)
    x[:copies] = x[0] + 5
    assert np.count_nonzero(gaussian(x, Floor())[1]) == 40


@pytest.mark.parametrize(("copies", "kept"), [(3, 297), (4, 296), (8, 300)])
def test_a_covariance_leaves_out_odd_rows_unless_they_meet_the_floor(copies, kept):
    x = correlated(300, 6, 3)
    x[:copies] = x[0] + 5
    assert gaussian(x, Floor())[2] == kept


def test_factors_do_not_place_a_row_that_breaks_a_rule_among_features():
    def leak(row):
        x = correlated(100, 40, 3)
        x[:, 1] = x[:, 0]
        x[row, 1] += x[:, 0].std()
        covariance = gaussian(x, Floor())[1]
        scaled = covariance[:2, 2:] / x[:, :2].std(axis=0)[:, None]
        return np.corrcoef(scaled[1] - scaled[0] + 1e-6 * np.arange(38), (x[row] - x.mean(axis=0))[2:])[0, 1]

    assert np.median([leak(row) for row in range(30)]) < 0.5


def test_few_rows_give_few_slopes():
    assert fit(site_of([6, 6]), "lr")[1].expert.classifier.slopes.any(axis=0).sum() == 2


def test_prototypes_share_out_the_rows():
    x = np.random.default_rng(0).exponential(size=(1000, 3))
    means, rows = prototypes(x, 10, Floor())
    assert 10 <= rows.min() <= rows.max() < 20
    np.testing.assert_allclose(rows @ means, x.sum(axis=0))


def test_moments_are_coarser_than_a_row():
    moments = SumMoments().answer(site_of([300]))[0]
    assert moments.products.any()
    assert not (moments.products % 2).any()
    assert not any(values.any() for _, values in SumMoments().answer(site_of([4]))[0])


def test_sites_without_rows_give_an_error_and_no_model():
    task, summary = fit(site_of([0]), "lr")
    task.check(None, summary, SCHEMA)
    with pytest.raises(InputError, match="No site has enough labelled rows"):
        Emmc().combine(None, [summary, summary])


def damaged(summary, part, **changes):
    expert = summary.expert
    expert = expert.model_copy(update={part: getattr(expert, part).model_copy(update=changes)})
    return EmmcSummary.unpack(summary.model_copy(update={"expert": expert}).pack())


def test_a_reply_with_nan_is_refused():
    _, summary = fit(site_of([50, 50]), "lr")
    with pytest.raises(DamagedRecordError, match="NaN"):
        damaged(summary, "density", means=summary.expert.density.means * np.nan)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_any_array_of_the_wrong_shape_is_refused(classifier):
    task, summary = fit(site_of([50, 50, 50]), classifier)
    for part in "density", "classifier":
        for name, value in getattr(summary.expert, part):
            if isinstance(value, np.ndarray):
                with pytest.raises(ValueError, match="shape"):
                    task.check(None, damaged(summary, part, **{name: value[..., None]}), SCHEMA)


@pytest.mark.parametrize(
    ("classifier", "part", "name", "value", "cause"),
    [
        ("lr", "density", "covariances", 0, "positive definite"),
        ("lr", "density", "means", 1e30, "outside"),
        ("lr", "density", "labels", 3, "outside"),
        ("lr", "density", "mass", -1, "impossible"),
        ("rf", "classifier", "children", 0, "loop"),
        ("rf", "classifier", "children", 10**6, "outside"),
        ("rf", "classifier", "roots", -(10**6), "outside"),
        ("rf", "classifier", "columns", 6, "outside"),
        ("rf", "classifier", "votes", 0, "no class"),
        ("knn", "classifier", "labels", 2, "outside"),
        ("nb", "classifier", "variances", 0, "above 0"),
    ],
)
def test_impossible_content_is_refused(classifier, part, name, value, cause):
    task, summary = fit(site_of([50, 50]), classifier)
    wrong = np.full_like(getattr(getattr(summary.expert, part), name), value)
    with pytest.raises(ValueError, match=cause):
        task.check(None, damaged(summary, part, **{name: wrong}), SCHEMA)
