"""What the guarantee rests on: shards, the sensitivity of votes, their noise, and masking."""

from collections import Counter

import numpy as np
import pytest

from fedmosaic.data.schema import Column, Schema
from fedmosaic.federation.courier import QuorumError
from fedmosaic.federation.masked_sums import MaskedSum
from fedmosaic.job import Job
from fedmosaic.methods.pate.learners import Learnt
from fedmosaic.methods.pate.tasks import Vote
from fedmosaic.methods.pate.teachers import Teachers, shards
from fedmosaic.privacy import noise
from fedmosaic.privacy.accounting import rho_for
from fedmosaic.protocol.envelopes import UNMASK, Reply, Request
from fedmosaic.protocol.messages import Scope
from fedmosaic.protocol.rows import Rows
from fedmosaic.site.ledger import Ledger
from fedmosaic.steps.run import run
from tests.privacy.costs import gaussian_cost, laplace_cost
from tests.privacy.jobs import site_of
from tests.site.kept import Kept, keeper

COLUMNS = [Column(name=name, type="number", edges=[0.5, 1.5, 2.5, 3.5]) for name in "xy"]
SCHEMA = Schema(columns=COLUMNS, label="label", classes=["a", "b", "c"])
SCOPE = Scope(label="label", data_schema=SCHEMA, holdout=0.2).pack()
MODELS = ["knn", "lr", "nb", "svm", "rf", "trees", "16-8"]
QUERIES = np.array([[x, y] for x in range(1, 6) for y in range(1, 6)], np.uint8)


def encoded(cells):
    cells = np.array(cells)
    return Rows(cells[:, :2].astype(np.uint8), cells[:, 2].astype(np.int16), np.ones(len(cells), np.float32))


def listed(rows):
    return [(*bins, label) for bins, label in zip(rows.bins.tolist(), rows.labels.tolist(), strict=True)]


def records(count, seed):
    cells = np.random.default_rng(seed).uniform(0, [4, 4, 3], (count, 3))
    return [{"x": x, "y": y, "label": "abc"[int(label)]} for x, y, label in cells.tolist()]


def vote(model="knn", count=4, **fields):
    plain = {"queries": QUERIES, "reach": None, "noise": "gaussian", "survivors": 1, "rho": 0.1}
    return Vote(teachers=Teachers(count=count, model=model), **plain | fields)


@pytest.fixture
def noised(monkeypatch):
    """The counts, shape and scale of each call for noise, of which none is added."""
    calls = []
    monkeypatch.setattr(noise, "_noised", lambda *call: calls.append(call) or call[0].astype(float))
    return calls


def test_shards_are_disjoint_and_one_more_row_changes_one_of_them():
    random = np.random.default_rng(0)
    cells = [*random.integers(0, 3, (200, 3)).tolist(), *[[1, 1, 1]] * 100]
    before = list(map(listed, shards(encoded(cells), 10, key=5)))
    assert Counter(row for shard in before for row in shard) == Counter(map(tuple, cells))
    assert all((1, 1, 1) in shard for shard in before)
    assert before != list(map(listed, shards(encoded(cells), 10, key=6)))
    for row in [1, 1, 1], [0, 2, 1], [9, 9, 0]:
        after = map(listed, shards(encoded(random.permutation([*cells, row])), 10, key=5))
        ((old, new),) = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
        assert Counter(new) == Counter([*old, tuple(row)])


@pytest.mark.parametrize("model", MODELS)
def test_no_shard_makes_a_teacher_fail_since_that_would_show(model):
    for cells in (
        [[1, 1, 0], [1, 1, 2]],
        [[1, 1, 0], [1, 1, 1], [1, 1, 2]] * 5,
        [[0, 0, 0], [5, 5, 1], [2, 2, -1]],
    ):
        votes = Teachers(count=1, model=model).votes(encoded(cells), QUERIES, None, SCHEMA, 0)
        assert (votes.sum(axis=1) == 1).all()
    assert not Teachers(count=3, model=model).votes(encoded([[1, 1, -1]]), QUERIES, None, SCHEMA, 0).any()


@pytest.mark.parametrize("model", MODELS)
def test_a_row_moves_at_most_one_vote_on_each_query(model, noised):
    moved = 0
    for count, reach in (1, None), (5, None), (12, np.full(len(QUERIES), 0.1)):
        rows, task = records(count, count), vote(model, count=2, reach=reach)
        site_of(rows).release(task, SCOPE)
        before = noised[-1][0]
        for row in *records(2, 99), rows[0] | {"label": "c"}:
            site_of([row, *rows]).release(task, SCOPE)
            change = noised[-1][0] - before
            assert change.clip(0).sum(axis=1).max() <= 1
            assert change.clip(max=0).sum(axis=1).min() >= -1
            moved += np.abs(change).sum()
    assert moved


@pytest.mark.parametrize(("shape", "cost"), [("gaussian", gaussian_cost), ("laplace", laplace_cost)])
def test_the_noise_pays_for_a_row_that_turns_a_teacher_on_every_query(shape, cost, noised):
    task, scope = vote(count=1, noise=shape), Scope(label="label", data_schema=SCHEMA).pack()
    row = {"x": 1, "y": 1, "label": "b"}
    for rows in [row], [row, row | {"label": "a"}]:
        site_of(rows).release(task, scope)
    (before, drawn, scale), (after, _, _) = noised
    assert drawn == shape
    assert sum(cost(change, scale) for change in np.abs(after - before).ravel()) == pytest.approx(task.rho)


def test_a_teacher_abstains_beyond_its_reach():
    rows, near = encoded([[1, 1, 2]] * 30), np.full(len(QUERIES), 1e-4, np.float32)
    assert Teachers(count=3, model="knn").votes(rows, QUERIES, near, SCHEMA, 0)[:, 2].tolist() == [
        3,
        *[0] * 24,
    ]
    assert (Teachers(count=3, model="knn").votes(rows, QUERIES, None, SCHEMA, 0)[:, 2] == 3).all()


def federation(logs, lost=(), **policy):
    def tamper(site, kind, reply):
        return Reply(failure="it is away").pack() if site in lost and kind == Vote.kind else reply

    return Kept(tamper=tamper, **{path.stem: keeper(path, **policy) for path in logs[0]})


def after_the_vote(sites):
    kinds = [kind for kind, _ in sites.replies]
    return sites.replies[kinds.index(Vote.kind) :]


@pytest.mark.parametrize(
    ("settings", "policy", "shares"),
    [
        ({}, {}, 3),
        ({"survivors": 4}, {"noise_shared_among": 2}, 2),
        ({}, {"budget": {"epsilon": 20}}, 1),
        ({}, {"budget": {"epsilon": 20}, "noise_shared_among": 3}, 3),
        ({"masking": False, "survivors": 3}, {}, 1),
        ({"mechanism": "lnmax"}, {}, 1),
    ],
)
def test_a_site_adds_a_share_only_under_masking_and_as_far_as_it_trusts(
    logs, job, noised, settings, policy, shares
):
    sites = federation(logs, **policy)
    run(Job.of(job | {"settings": settings | {"queries": 7}}), sites)
    (task,) = [Vote.unpack(one.task) for one in map(Request.unpack, sites.requests) if one.kind == Vote.kind]
    scales = [scale for counts, _, scale in noised if counts.shape == (7, 3)]
    assert scales == pytest.approx([(7 / task.rho / shares) ** 0.5] * 4)
    assert 0.95 < Ledger(logs[0][0].with_suffix(".state")).total() / rho_for(20, 1e-5) <= 1


def test_the_stated_survivors_are_enough(logs, job):
    result = run(Job.of(job | {"quorum": 2, "settings": {"survivors": 3}}), federation(logs, ["site-0"]))
    assert (result.metrics.missing_sites, result.metrics.survivors) == (["site-0"], 3)
    assert (result.metrics.seen[Vote.kind].masked, result.metrics.seen[Vote.kind].unmasked) == (
        ["counts"],
        [],
    )


def test_with_fewer_nothing_is_unmasked(logs, job):
    sites = federation(logs, ["site-0"])
    with pytest.raises(QuorumError, match="needs 4 sites, and has 3"):
        run(Job.of(job | {"quorum": 2, "settings": {"survivors": 4}}), sites)
    assert UNMASK not in dict(after_the_vote(sites))
    assert all(Reply.unpack(reply).seal for kind, reply in sites.replies if kind == Vote.kind)


def test_sites_hold_to_that_if_the_coordinator_does_not(logs, job, monkeypatch):
    monkeypatch.setattr(MaskedSum, "_require_enough", lambda _: None)
    sites = federation(logs, ["site-0"])
    with pytest.raises(QuorumError, match="cannot be taken off"):
        run(Job.of(job | {"quorum": 2, "settings": {"survivors": 4}}), sites)
    answers = [Reply.unpack(reply) for kind, reply in after_the_vote(sites) if kind == UNMASK]
    assert [(bool(one.failure), one.own) for one in answers] == [(True, b"")] * 3

    asked = next(one for one in map(Request.unpack, sites.requests) if one.kind == Vote.kind)
    plain = Reply.unpack(sites.keepers["site-1"].answer(asked.model_copy(update={"round": None}).pack()))
    assert "only under secure aggregation" in plain.failure
    assert not plain.sums


def test_a_teacher_that_abstains_trains_all_the_same(monkeypatch):
    fitted, fit = [], Learnt.fit
    monkeypatch.setattr(Learnt, "fit", lambda *given: fitted.append(given) or fit(*given))
    rows, nowhere = encoded([[1, 1, 2], [2, 2, 0]] * 15), np.full(len(QUERIES), -1, np.float32)
    assert not Teachers(count=3, model="knn").votes(rows, QUERIES, nowhere, SCHEMA, 0).any()
    assert len(fitted) == 3


def test_a_schema_cannot_leave_some_bins_without_features():
    """A teacher would fail on a row in those bins and on no other, and a failure has no noise."""
    with pytest.raises(ValueError, match="too large"):
        Column(name="x", type="number", edges=[0.5, 1.5], shares=[1, 1, 1e308, 1e308])


def test_the_seed_fixes_no_noise():
    site = site_of(records(40, 0))
    first, second = (Reply.unpack(site.release(vote(), SCOPE)).sums["counts"] for _ in range(2))
    assert (first != second).mean() > 0.9
