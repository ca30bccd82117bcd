import math
from importlib.metadata import entry_points

import numpy as np
import opendp.prelude as dp
import pytest
from scipy.stats import norm

from fedmosaic.privacy.accounting import SLIP, epsilon_for, gaussian_deviation, rho_for
from fedmosaic.site.tasks import _STEP_TASKS
from tests.privacy.costs import gaussian_cost


def exact_delta(rho, epsilon):
    """Of a Gaussian mechanism (Balle and Wang 2018). No accountant may claim less."""
    mu = math.sqrt(2 * rho)
    return norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)


def test_costs_match_the_reference_code_of_pate():
    assert 8 * gaussian_cost(math.sqrt(2), 40) == pytest.approx(0.005)
    rho, orders = 640 * gaussian_cost(1, 150) + 286 * gaussian_cost(math.sqrt(2), 40), np.arange(2, 257)
    assert min(rho * orders + math.log(1e5) / (orders - 1)) == pytest.approx(3.17586568)
    # The reference uses an older, looser conversion.
    assert epsilon_for(rho, 1e-5) < 3.17586568
    assert exact_delta(rho, epsilon_for(rho, 1e-5)) < 1e-5


@pytest.mark.parametrize("rho", [1e-4, 0.01, 0.2, 5])
@pytest.mark.parametrize("delta", [1e-3, 1e-5, 1e-7])
def test_the_conversion_agrees_with_opendp_and_leaves_room_for_thresholds(rho, delta):
    dp.enable_features("contrib")
    mechanism = dp.m.make_gaussian(
        dp.atom_domain(T="i64"), dp.absolute_distance(T="i64"), gaussian_deviation(1, rho)
    )
    theirs = dp.c.make_zCDP_to_approxDP(mechanism).map(1).epsilon(delta - SLIP * rho)
    assert epsilon_for(rho, delta) == pytest.approx(theirs, rel=2e-3)
    assert exact_delta(rho, epsilon_for(rho, delta)) + SLIP * rho < delta


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 1e-9), (3, 1e-5), (100, 1e-9), (100, 1e-2)])
def test_rho_is_the_most_that_stays_within_epsilon(epsilon, delta):
    rho = rho_for(epsilon, delta)
    assert epsilon_for(rho, delta) <= epsilon < epsilon_for(rho * 1.0001, delta)


def test_every_task_that_is_told_what_to_spend_is_charged_that():
    methods = [one.load() for one in entry_points(group="fedmosaic.methods")]
    tasks = {*_STEP_TASKS, *(task for method in methods for task in method.tasks)}
    costs = {
        task.kind: task.model_construct(rho=0.25).cost(None) for task in tasks if "rho" in task.model_fields
    }
    assert {"noisy-drift", "pate.vote", "mosaic.noisy-refine", "fedavg.rows"} <= costs.keys()
    assert costs == dict.fromkeys(costs, 0.25)


@pytest.mark.parametrize("epsilon", [math.nan, math.inf, -1, 0])
def test_an_epsilon_that_bounds_nothing_is_refused(epsilon):
    with pytest.raises(ValueError, match="positive and finite"):
        rho_for(epsilon, 1e-5)
