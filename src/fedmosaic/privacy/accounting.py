"""Between (epsilon, delta) and rho, the cost of a release in zero-concentrated differential privacy.

Costs in rho add up, over tasks and over jobs, and rho is all that a ledger has to carry. A release through a
noisy threshold also has a small chance of naming a value that one row alone holds. That chance is tied to its
cost, at most `SLIP * rho`, so it adds up likewise, and both conversions take it out of delta.

Neighbouring data sets differ by one added or removed row. Bun and Steinke 2016, "Concentrated differential
privacy"; the conversion is that of Canonne, Kamath and Steinke 2020, as dp-accounting does it.
"""

import math
from functools import cache

import numpy as np

SLIP = 1e-8

_ORDERS = 1 + np.geomspace(1e-2, 1e5, 400)


def epsilon_for(rho: float, delta: float) -> float:
    """What releases that cost `rho` in all amount to. Infinite if they leave nothing of delta."""
    # It takes a second to import, which a job without epsilon should not pay.
    from dp_accounting.rdp import compute_epsilon

    if not rho:
        return 0.0
    left = delta - SLIP * rho
    return float(compute_epsilon(_ORDERS, rho * _ORDERS, left)[0]) if left > 0 else math.inf


@cache
def rho_for(epsilon: float, delta: float) -> float:
    """The most that may be spent within (epsilon, delta), rounded down."""
    if not (0 < epsilon < math.inf and 0 < delta < 1):
        raise ValueError("epsilon must be positive and finite, and delta between 0 and 1")
    low, high = 0.0, epsilon + 1
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if epsilon_for(middle, delta) <= epsilon else (low, middle)
    return low


def gaussian_deviation(sensitivity: float, rho: float) -> float:
    """The noise that `rho` pays for."""
    return sensitivity / math.sqrt(2 * rho)
