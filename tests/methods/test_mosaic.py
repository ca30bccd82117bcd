import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fedmosaic
from fedmosaic.data.generated import ATTACKS, flows
from fedmosaic.data.schema import Column, Schema
from fedmosaic.federation.interface import Failure
from fedmosaic.federation.local import LocalFederation
from fedmosaic.methods.mosaic.cells import ClassCells, describe_cells
from fedmosaic.methods.mosaic.density import Density
from fedmosaic.methods.mosaic.draws import draw_rows
from fedmosaic.methods.mosaic.partition import partition
from fedmosaic.methods.mosaic.tasks import Gradient
from fedmosaic.numerics.lanes import LANES
from fedmosaic.privacy.floor import Floor
from fedmosaic.protocol.envelopes import MASKING
from fedmosaic.protocol.messages import Reply, Request
from fedmosaic.protocol.rows import Rows
from fedmosaic.protocol.tasks import from_fixed
from fedmosaic.site.policy import Policy
from fedmosaic.steps.run import run

SCHEMA = Schema(columns=[Column(name=n, type="number", edges=list(range(62))) for n in "abc"], classes=["x"])


def clustered(seed, count):
    random = np.random.default_rng(seed)
    centre = random.choice([8, 30, 50], count)
    bins = np.c_[centre + random.integers(0, 8, count), 60 - centre, random.geometric(0.6, count)]
    return Rows(bins.astype(np.uint8), np.zeros(count, np.int16), np.ones(count, np.float32))


@pytest.fixture(scope="module")
def sites():
    return {name: pd.DataFrame(flows(2500, seed, ["benign", name])) for seed, name in enumerate(ATTACKS)}


@pytest.fixture(scope="module")
def traffic():
    return pd.DataFrame(flows(10_000, seed=99))


def loss(model, frame):
    truth = [model.classes.index(name) for name in frame["label"]]
    return -np.log(model.predict_proba(frame)[np.arange(len(frame)), truth] + 1e-9).mean()


def test_a_cut_falls_between_two_clusters():
    bins = np.repeat([[3, 40, 1], [9, 10, 1]], [25, 30], axis=0).astype(np.uint8)[::-1].copy()
    order, ends = partition(bins, SCHEMA.ranks, 20)
    assert [len(np.unique(bins[cell], axis=0)) for cell in np.split(order, ends[:-1])] == [1, 1]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    seed=st.integers(0, 999), count=st.integers(40, 900), floor=st.integers(2, 40), most=st.integers(1, 30)
)
def test_cells_cover_all_rows_and_every_count_meets_the_floor(seed, count, floor, most):
    rows = clustered(seed, count)
    cells = describe_cells(rows, most, SCHEMA, Floor(floor))
    cells.check(SCHEMA)
    assert cells.rows.sum() == count
    assert len(cells.rows) <= most
    for counts in cells.rows, cells.named_rows, cells.rest_rows, cells.backdrop.rows:
        assert ((counts == 0) | (counts >= floor)).all()
    for column, (named, shared) in enumerate(zip(cells.named.T, cells.named_rows.T, strict=True)):
        assert all((rows.bins[:, column] == code).sum() >= floor for code in named[shared > 0])


def test_one_odd_row_does_not_show_in_the_cells():
    plain = Rows(np.full((30, 3), 7, np.uint8), np.zeros(30, np.int16), np.ones(30, np.float32))
    odd = Rows(plain.bins.copy(), plain.labels, plain.mass)
    odd.bins[11] = 63
    assert describe_cells(odd, 9, SCHEMA, Floor()).pack() == describe_cells(plain, 9, SCHEMA, Floor()).pack()


def test_draws_keep_the_mass_the_margins_and_the_dependence():
    rows = clustered(0, 4000)
    draws = draw_rows([describe_cells(rows, 1000, SCHEMA, Floor())], SCHEMA, seed=0)
    assert draws.mass.sum() == pytest.approx(4000, rel=1e-3)
    for real, drawn in zip(rows.bins.T, draws.bins.T, strict=True):
        shares = [np.bincount(values, minlength=64) / len(values) for values in (real, drawn)]
        assert np.abs(np.cumsum(shares[0] - shares[1])).max() < 0.04
    assert np.mean(np.abs(draws.bins[:, :2].sum(axis=1) - 63.5) <= 4) > 0.97


def test_columns_that_rise_together_across_cells_do_so_within_them():
    first = np.random.default_rng(0).integers(1, 61, 400)
    bins = np.c_[first, 61 - first, first].astype(np.uint8)
    rows = Rows(bins, np.zeros(400, np.int16), np.ones(400, np.float32))
    draws = draw_rows([describe_cells(rows, 4, SCHEMA, Floor())], SCHEMA, seed=0)
    within = np.corrcoef(draws.bins[:300].T)
    assert np.ptp(draws.bins[:300, 0]) < 35
    assert within[0, 1] < -0.5
    assert within[0, 2] > 0.5


@pytest.mark.parametrize(
    "damage",
    [
        lambda cells: {"label": 1},
        lambda cells: {"mass": -1.0},
        lambda cells: {"named": cells.named + 64},
        lambda cells: {"named_rows": cells.named_rows + 1000},
        lambda cells: {"rest_mean": cells.rest_mean[:-1]},
    ],
)
def test_cells_that_do_not_fit_the_schema_are_refused(damage):
    cells = describe_cells(clustered(0, 300), 9, SCHEMA, Floor())
    with pytest.raises(ValueError, match=r"lacks|add up|shape"):
        ClassCells(**dict(cells) | damage(cells)).check(SCHEMA)


def test_refining_lowers_the_loss_on_new_rows_within_ten_exchanges(sites, traffic):
    one_shot, refined = (fedmosaic.train(sites, label="label", settings=s) for s in ({"refine": 0}, {}))
    assert loss(refined.model, traffic) < 0.9 * loss(one_shot.model, traffic)
    assert "mosaic.refine" not in one_shot.metrics.exchanges
    others = "drift", "evaluate", *MASKING
    assert sum(n for kind, n in refined.metrics.exchanges.items() if kind not in others) == 10


class Overheard(LocalFederation):
    """Keeps the sums of each reply to a refining task."""

    def __init__(self, sites):
        super().__init__(sites, Policy())
        self.gradients = []

    def deliver(self, request, sites):
        replies = super().deliver(request, sites)
        if Request.unpack(request).kind == "mosaic.refine":
            self.gradients += [Reply.unpack(reply).sums for reply in replies.values()]
        return replies


def test_a_gradient_holds_only_the_lanes_that_serve_a_class(sites):
    job = fedmosaic.Job(label="label", settings={"rounds": 5, "refine": 1})
    forest = run(job, overheard := Overheard(sites)).model.detector.forest
    sent = [sums["by_leaf"].size for sums in overheard.gradients]
    classes_by_tree = np.bincount(forest.slots // LANES)[forest.groups]
    assert set(sent) == {classes_by_tree.sum() * forest.values.shape[1]}
    assert sent[0] < forest.values.size


def test_a_capped_site_counts_for_as_many_rows_in_its_gradient_as_in_its_cells(sites):
    uneven = {name: frame[: 2500 if name == ATTACKS[0] else 400] for name, frame in sites.items()}
    settings = {"rounds": 5, "refine": 1, "max_weight": 2, "masking": False}
    run(fedmosaic.Job(label="label", holdout=0, settings=settings), overheard := Overheard(uneven))
    masses = [from_fixed(Gradient, sums).class_mass for sums in overheard.gradients]
    assert sorted(mass.sum() for mass in masses) == pytest.approx([400, 400, 400, 400, 800])


def test_figures_from_rows_of_a_few_repeated_kinds_come_with_a_notice(sites):
    def notices(frames):
        metrics = fedmosaic.train(frames, label="label", settings={"rounds": 5, "refine": 0}).metrics
        return [notice for notice in metrics.notices if "were evaluated" in notice]

    frame = sites[ATTACKS[0]]
    flood = frame[frame["label"] == ATTACKS[0]][:1].sample(20_000, replace=True)
    assert notices([pd.concat([frame, flood])])
    assert not notices([frame])


def test_a_site_lost_while_refining_does_not_take_its_attack_with_it(sites, traffic):
    lost = ATTACKS[0]

    class Flaky(LocalFederation):
        def deliver(self, request, sites):
            gone = lost in sites and Request.unpack(request).kind == "mosaic.refine"
            return super().deliver(request, sites) | ({lost: Failure("no answer")} if gone else {})

        def quorum(self, sites):
            return 1

    result = run(fedmosaic.Job(label="label"), Flaky(sites, Policy()))
    assert result.metrics.sites[lost].lost
    attack = traffic[traffic["label"] == lost]
    with_site = np.mean(fedmosaic.train(sites, label="label").model.predict(attack) == lost)
    assert np.mean(result.model.predict(attack) == lost) > with_site - 0.1


@pytest.mark.parametrize("columns", [1, 4, 11])
def test_familiarity_is_the_cost_of_the_component_that_suits_a_row_best(columns):
    random = np.random.default_rng(columns)
    numbers = [Column(name=f"c{n}", type="number", edges=list(range(62))) for n in range(columns)]
    schema = Schema(columns=numbers, classes=["x", "y"], benign=["x"])
    density = Density(costs=random.integers(0, 256, (64 * columns, 20), np.uint8), ordinary=7)
    bins, shares = random.integers(0, 64, (600, columns), np.uint8), random.random((600, 2), np.float32)
    costs = density.costs[schema.starts + bins].sum(axis=1)
    lowest = np.where(shares.argmax(axis=1), costs.min(axis=1), costs[:, :7].min(axis=1))
    assert np.array_equal(density.log_density(bins, schema, shares), lowest / -8)


def test_without_labels_a_baseline_flags_only_the_unfamiliar(traffic):
    model = fedmosaic.train([pd.DataFrame(flows(4000, seed, ["benign"])) for seed in (0, 1)]).model
    verdicts, benign = model.detect(traffic), (traffic["label"] == "benign").to_numpy()
    assert set(verdicts["prediction"]) == {"baseline"}
    assert (verdicts["alert"] == verdicts["unfamiliar"]).all()
    assert verdicts["alert"][benign].mean() < 0.015
    assert verdicts["alert"][traffic["label"].isin(["flood", "port-scan"])].mean() > 0.4
