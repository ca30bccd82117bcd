"""Rounds under epsilon, with the values seen before their noise."""

import numpy as np
import pytest

from fedmosaic.methods.rounds import builtin
from fedmosaic.methods.rounds.foreign import Foreign, clipped
from fedmosaic.methods.rounds.starting import CountRows
from fedmosaic.methods.rounds.tasks import Score, TrainApart
from fedmosaic.methods.rounds.weights import Weights
from fedmosaic.privacy import noise
from fedmosaic.privacy.accounting import rho_for
from fedmosaic.site.ledger import Ledger
from fedmosaic.steps.run import run
from tests.privacy.costs import gaussian_cost
from tests.rounds.sites import Tapped, alike, blobs, job_of, star, train
from tests.site.kept import Kept, keeper


@pytest.fixture(scope="module")
def asked():
    sites = Tapped(alike(1, 400))
    train(sites, job={"epsilon": 8}, rounds=1, steps=3)
    return {type(task): (task, scope) for task, _, scope in sites.log if task}


@pytest.fixture
def spend(monkeypatch):
    """What the noise really has to hide, in rho. Both sites go on from the same noisy values."""
    calls = []

    def noised(counts, shape, scale):
        calls.append((counts.ravel().astype(float), scale))
        return np.full(counts.shape, 100.0)

    def spent(task, scope, before, after, **policy):
        calls.clear()
        for data in before, after:
            Tapped({"s": data}, **policy)._sites["s"].release(task, scope)
        half = len(calls) // 2
        pairs = zip(calls[:half], calls[half:], strict=True)
        return sum(gaussian_cost(np.linalg.norm(new - old), scale) for (old, scale), (new, _) in pairs)

    monkeypatch.setattr(noise, "_noised", noised)
    # In place of the random draw, so that rows which both sites have fall in the same batch.
    monkeypatch.setattr(builtin, "_batches_of", lambda rows, steps: rows.bins[:, 0] % steps)
    return spent


@pytest.mark.parametrize("kind", [CountRows, TrainApart, Score])
@pytest.mark.parametrize("factor", [0, 30, 1e4])
def test_no_row_moves_a_reply_by_more_than_its_cost(asked, spend, kind, factor):
    task, scope = asked[kind]
    if kind is not CountRows:
        start = task.weights
        shifted = np.random.default_rng(0).normal(size=start.shapes.size) * factor - start.flat()
        task = task.model_copy(update={"weights": start.moved(shifted)})
    rows = blobs([0, 1, 2], 1, 10)
    most = max(spend(task, scope, rows.drop(index=at), rows) for at in range(0, 30, 2))
    assert 0.3 * task.rho < most <= task.rho * (1 + 1e-9)


def test_one_row_can_reverse_an_apps_update_and_the_noise_covers_that(asked, spend, tmp_path):
    table = np.c_[np.eye(2)[np.arange(30) % 2], np.zeros(30)]
    for name, last in ("up", 1e9), ("down", -1e18):
        table = np.vstack([table, [1, 0, last]])
        np.save(tmp_path / name, table)
    learner = Foreign(app="tests.rounds.apps:line", run_config={}, clip=0.5)
    start = Weights.of({"0": np.zeros(2), "1": np.array(0)})
    task = TrainApart(learner=learner, weights=start, config={}, turn=1, rho=0.1)
    spent = spend(task, asked[Score][1], tmp_path / "up.npy", tmp_path / "down.npy", apps=[learner.app])
    assert 0.099 < spent <= 0.1


@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e300])
def test_an_update_of_zeros_or_of_no_length_is_clipped_to_nothing(value):
    assert not clipped(np.full(4, value, float), 1).any()


@pytest.mark.parametrize("warm", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_job_learns_and_its_ledger_stays_within_epsilon(tmp_path, warm):
    paths = []
    for name, rows in (star(2, 1500) if warm else alike(2, 1000)).items():
        rows.to_csv(path := tmp_path / f"{name}.csv", index=False)
        paths.append(path)
    job = job_of(job={"epsilon": 20}, warm_start=warm, rounds=5, steps=8, model="logistic", rate=1)
    result = run(job, Kept(**{path.stem: keeper(path, budget={"epsilon": 20}) for path in paths}))
    assert result.metrics.macro_f1 > 0.7
    assert len(result.metrics.curve) == 5
    assert 0.98 < Ledger(paths[0].with_suffix(".state")).total() / rho_for(20, 1e-5) <= 1


def test_the_seed_does_not_repeat_the_noise(asked):
    task, scope = asked[TrainApart]
    site = Tapped(alike(1))._sites["s1"]
    assert site.release(task, scope) != site.release(task, scope)
