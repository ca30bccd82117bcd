"""Each task of a real job, put to data sets that differ by a row, with the counts seen before their noise."""

import numpy as np
import pytest

from fedmosaic.methods.mosaic import Mosaic
from fedmosaic.privacy import noise
from fedmosaic.privacy.accounting import rho_for
from fedmosaic.protocol.messages import Balance, Scope
from fedmosaic.protocol.tasks import Task
from fedmosaic.site.tasks import _STEP_TASKS
from tests.privacy.costs import gaussian_cost
from tests.privacy.jobs import NOON, Asked, records, site_of, tasks_of_a_job

ROWS = records(2000)
FEW = ROWS[:43]
ODD = {"ts": NOON, "proto": "tcp", "size": 50.0, "gap": 0.5, "label": "flood"}


@pytest.fixture(scope="module")
def asked():
    return tasks_of_a_job(ROWS)


@pytest.fixture
def spend(monkeypatch):
    """What a task's noise really has to hide of the difference between two sites, in rho."""
    calls = []

    def noised(counts, shape, scale):
        calls.append((counts.ravel().astype(float), scale))
        return counts.astype(float)

    def spent(one, before, after):
        calls.clear()
        one.of(before), one.of(after)
        total, half = 0, len(calls) // 2
        for (old, scale), (new, same) in zip(calls[:half], calls[half:], strict=True):
            assert scale == same
            # A value that is new comes last.
            total += gaussian_cost(np.linalg.norm(new - np.pad(old, (0, len(new) - len(old)))), scale)
        return total

    monkeypatch.setattr(noise, "_noised", noised)
    return spent


def neighbours():
    for row in ROWS[100:112]:
        yield FEW, row
    for change in (
        {"size": 1e30, "gap": -1e30},
        {"size": None, "proto": None},
        {"size": "broken", "gap": "pc1.example.org", "proto": "10.0.0.1"},
        {"label": "zero-day"},
        {"label": None},
        {"ts": NOON - 10**6},
        {"ts": NOON + 10**8},
    ):
        yield FEW, ODD | change
        yield ROWS[:46], ODD | change
    # A class at the floor, and floods of one row on either side of the split.
    yield [*ROWS[0:40:2], *ROWS[1:9:2]], ROWS[9]
    for row in ROWS[1:17:2]:
        yield [*ROWS[0:40:2], *[row] * 25], row
        yield [*ROWS[0:40:2], *[row] * 4], ROWS[101]


def test_the_job_stays_within_its_epsilon_and_tries_every_task_that_has_a_cost(asked):
    assert sum(one.cost for one in asked) == pytest.approx(rho_for(3, 1e-5))
    costed = {task for task in (*_STEP_TASKS, *Mosaic.tasks) if task.cost is not Task.cost}
    assert {type(one.task) for one in asked} == costed


def test_no_row_moves_a_reply_by_more_than_its_cost_allows(asked, spend):
    most = np.zeros(len(asked))
    for rows, row in neighbours():
        sites = site_of(rows), site_of([*rows, row])
        most = np.maximum(most, [spend(one, *sites) for one in asked])
    for one, spent in zip(asked, most, strict=True):
        # The lower bound shows that these neighbours are near the worst.
        assert 0.45 * one.cost <= spent <= one.cost * (1 + 1e-9), one.task.kind


def test_nor_does_a_cap_in_the_scope_change_that(asked, spend):
    sites = site_of(ROWS[:200]), site_of(ROWS[:201])
    for one in asked:
        scope = Scope.unpack(one.scope).model_copy(update={"balance": Balance(cap=20)})
        assert spend(Asked(one.task, scope.pack()), *sites) <= one.cost * (1 + 1e-9)


@pytest.mark.parametrize("value", [0, 3e38])
def test_gradients_that_vanish_or_overflow_are_clipped_like_any_other(asked, spend, value):
    one = next(one for one in asked if one.task.kind == "mosaic.noisy-refine")
    values = np.zeros_like(one.task.forest.values)
    values[:, :, 0] = value or 200
    task = one.task.model_copy(update={"forest": one.task.forest.model_copy(update={"values": values})})
    for row in ROWS[100:106]:
        assert spend(Asked(task, one.scope), site_of(FEW), site_of([*FEW, row])) <= one.cost * (1 + 1e-9)
