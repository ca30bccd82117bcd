"""Against values from the reference code of the PATE papers' authors."""

import numpy as np
import pytest

from fedmosaic.privacy import data_dependent as papers
from fedmosaic.privacy.accounting import epsilon_for
from tests.privacy.costs import gaussian_cost


@pytest.mark.parametrize(
    ("votes", "deviation", "order", "log_q", "rdp"),
    [
        ([250, *[0] * 9], 40, 8, -10.0192283, 2.05891333e-05),
        ([200, 50], 40, 8, -5.5202189, 1.22776454e-03),
        ([130, 120], 40, 8, -0.844337818, 0.005),
        ([8, 0], 2, 4, -6.05808845, 0.733457954),
    ],
)
def test_gnmax(votes, deviation, order, log_q, rdp):
    found = papers.gnmax_log_q(np.array(votes), deviation)
    assert found == pytest.approx(log_q, rel=1e-7)
    assert papers.gaussian_rdp(found, gaussian_cost(2**0.5, deviation), np.array([order])) == pytest.approx(
        rdp
    )


def test_the_threshold_check():
    found = papers.threshold_log_q(np.array([100]), 200, 20)
    assert found == pytest.approx(-15.0649984, rel=1e-7)
    assert papers.gaussian_rdp(found, gaussian_cost(1, 20), np.array([8])) == pytest.approx(3.31212916e-07)


def test_lnmax():
    found = papers.lnmax_log_q(np.array([200, 50]), 20)
    assert found == pytest.approx(-6.63500256, rel=1e-7)
    assert papers.pure_rdp(found, 2 / 20, np.array([8])) == pytest.approx(3.28083748e-04)


def test_a_whole_run_and_that_the_ledger_converts_it_more_tightly():
    rho = 640 * gaussian_cost(1, 150) + 286 * gaussian_cost(2**0.5, 40)
    assert papers.epsilon_of(rho * papers.ORDERS, 1e-5) == pytest.approx(3.17586568)
    assert 2.5 < epsilon_for(rho, 1e-5) < 3.17586568


@pytest.mark.parametrize(("noise", "draw"), [("gaussian", "normal"), ("laplace", "laplace")])
@pytest.mark.parametrize("threshold", [15, 45])
def test_the_chance_of_a_surprise_at_a_threshold_is_bounded_closely(noise, draw, threshold):
    votes = np.array([30, 20, 0])
    passed = (getattr(np.random.default_rng(0), draw)(votes, 8, (200_000, 3)).max(axis=1) >= threshold).mean()
    bound = np.exp(papers.threshold_log_q(votes, threshold, 8, noise))
    assert min(passed, 1 - passed) == pytest.approx(bound, rel=0.1)
