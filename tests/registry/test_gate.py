import numpy as np
import pytest
from sklearn.metrics import f1_score

import fedmosaic
from fedmosaic.data.generated import flows
from fedmosaic.data.schema import Column, Schema
from fedmosaic.kubeflow import serving
from fedmosaic.serving import gate
from fedmosaic.serving.comparison import compare
from fedmosaic.serving.registry import Registry
from fedmosaic.steps.evaluation import Scorecard

CLASSES = ["benign", "flood", "port-scan"]


def site(seed=0, classes=CLASSES):
    return flows(1200, seed, classes)


@pytest.fixture
def registry(tmp_path):
    return Registry(tmp_path / "registry")


@pytest.fixture
def train(registry):
    def train(*sites, **job):
        job = {"label": "label", "drift": "off", "registry": registry.location} | job
        return fedmosaic.train(list(sites) or [site()], **job).verdict

    return train


@pytest.fixture(scope="module")
def first():
    return fedmosaic.train([site()], label="label", drift="off")


@pytest.fixture
def promoted(registry, first):
    registry.promote(registry.register(first.model, metrics=first.metrics).number)


def misled(monkeypatch):
    """Have training swap two attacks' names."""
    aggregate = fedmosaic.steps.run.aggregate

    def swapping(*arguments):
        trained = aggregate(*arguments)
        schema = trained.model.data_schema
        schema = schema.model_copy(update={"classes": ["benign", "port-scan", "flood", *schema.classes[3:]]})
        return trained.model_copy(update={"model": trained.model.model_copy(update={"data_schema": schema})})

    monkeypatch.setattr("fedmosaic.steps.run.aggregate", swapping)


def test_a_first_model_is_promoted_with_its_record_and_only_once(train, registry):
    assert [train().outcome, train().outcome] == ["promoted", "unchanged"]
    (version,) = registry.versions()
    assert (version.sites, version.job["label"], version.privacy.floor) == (["site-1"], "label", 5)
    assert version.metrics["macro_f1"] > 0.9
    assert b"It passed the gate" in registry.report(1)


def test_a_model_below_the_thresholds_is_not_even_registered(train, registry):
    noisy = site()
    noisy["label"][::2] = np.random.default_rng(0).choice(CLASSES, 600)
    assert "macro-F1" in train(noisy, min_macro_f1=0.9, max_false_alarms=1).reasons[0]
    assert train(noisy, max_false_alarms=0).outcome == "rejected"
    assert not registry.versions()


@pytest.mark.usefixtures("promoted")
def test_an_equal_model_with_other_bins_is_promoted_but_not_again_after_a_rollback(train, registry):
    verdict = train(site(1))
    assert (verdict.outcome, verdict.version, verdict.compared_with) == ("promoted", 2, 1)
    registry.roll_back()
    assert train(site(1)).outcome == "held"
    assert (registry.promoted().number, registry.numbers()) == (1, [1, 2])


@pytest.mark.usefixtures("promoted")
def test_a_worse_model_is_rejected(train, registry, monkeypatch):
    misled(monkeypatch)
    verdict = train()
    assert (verdict.outcome, registry.numbers()) == ("rejected", [1])
    assert verdict.reasons[0].startswith("Worse than version 1")


@pytest.mark.usefixtures("promoted")
def test_a_larger_holdout_is_compared_on_rows_that_neither_trained_on(train, first):
    figure = train(holdout=0.4).figures[0]
    assert figure.rows == first.metrics.evaluation.overall.rows
    assert figure.promoted == pytest.approx(first.metrics.macro_f1)


@pytest.mark.usefixtures("promoted")
def test_a_new_class_is_left_out_of_the_comparison(train, first):
    extra = flows(200, 5, ["botnet"])
    verdict = train(site(), extra, max_false_alarms=0.1)
    assert verdict.outcome == "promoted"
    assert verdict.figures[0].rows == first.metrics.evaluation.overall.rows
    assert "adds botnet" in " ".join(verdict.reasons)


@pytest.mark.usefixtures("promoted")
@pytest.mark.parametrize(
    ("job", "said"),
    [
        ({"drop": ["duration"]}, "columns changed (duration)"),
        ({"classes": ["benign", "flood"]}, "not learnt port-scan"),
        ({"normal": ["benign", "flood"]}, "counts flood as benign"),
        ({"label": None, "drop": ["label"]}, "baseline"),
        ({"holdout": 0}, "No rows were held out"),
    ],
)
def test_what_cannot_be_judged_is_registered_and_held(train, registry, job, said):
    verdict = train(**job)
    assert (verdict.outcome, verdict.version, registry.promoted().number) == ("held", 2, 1)
    assert said in verdict.reasons[0]
    assert b"The gate held it back" in registry.report(2)


def test_a_baseline_is_judged_by_its_alerts(train):
    rows = {name: values for name, values in flows(3000, 0, ["benign"]).items() if name != "label"}
    jobs = (
        {},
        {"holdout": 0.25},
        {"unfamiliar_rate": 0.2, "max_false_alarms": 1},
        {"unfamiliar_rate": 0},
    )
    outcomes = [train(rows, label=None, **job).outcome for job in jobs]
    assert outcomes == ["promoted", "promoted", "rejected", "rejected"]


@pytest.mark.usefixtures("promoted")
def test_a_promotion_during_the_comparison_is_compared_with_too(train, registry, monkeypatch):
    rival = fedmosaic.train([site()], label="label", drift="off", drop=["duration"])

    def overtaking(*arguments):
        registry.promote(registry.register(rival.model, metrics=rival.metrics).number)
        return compare(*arguments)

    monkeypatch.setattr(gate, "compare", overtaking)
    verdict = train(site(1))
    assert (verdict.outcome, verdict.compared_with, verdict.version) == ("held", 2, 3)
    assert "meanwhile" in verdict.reasons[0]
    assert registry.promoted().number == 2


def scored(truth, called, order):
    schema = Schema(columns=[Column(name="x", type="number")], label="y", classes=order, benign=["benign"])
    counts = [[int(((truth == one) & (called == other)).sum()) for other in order] for one in order]
    return schema, Scorecard.model_construct(confusion=counts)


@pytest.mark.parametrize(("rows", "error", "fewest", "most"), [(150, 0.1, 0, 5), (3000, 0.16, 38, 40)])
def test_noise_seldom_blocks_an_equal_model_and_a_real_loss_does(rows, error, fewest, most):
    random, blocked = np.random.default_rng(0), 0
    for _ in range(40):
        truth = random.choice(CLASSES, rows)
        new, old = (
            np.where(random.random(rows) < e, random.choice(CLASSES, rows), truth) for e in (error, 0.1)
        )
        figures = compare(scored(truth, new, CLASSES), scored(truth, old, CLASSES[::-1]), CLASSES)
        blocked += any(figure.worse for figure in figures)
    assert figures[0].promoted == pytest.approx(f1_score(truth, old, average="macro"))
    assert figures[1].promoted == pytest.approx(np.mean(old[truth == "benign"] != "benign"))
    assert fewest <= blocked <= most


def test_a_pipeline_refuses_a_folder_that_would_vanish_with_its_pod(monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(fedmosaic.InputError, match="on no volume"):
        serving.must_retrain(fedmosaic.Job(registry="/unmounted/registry"), None, 0, None)
