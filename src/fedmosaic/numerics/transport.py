"""Principal optimal transport directions (Meng et al. 2020), and Wasserstein distances, with POT."""

import os
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmosaic.errors import InputError

Floats = NDArray[np.float64]

_ITERATIONS = 10**8
"""POT's own limit can end a problem of a thousand rows before its optimum."""


@cache
def _pot() -> Any:
    # POT would import each of these that is installed, for seconds and gigabytes.
    for backend in "PYTORCH", "JAX", "CUPY", "TENSORFLOW":
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")
    try:
        import ot
    except ModuleNotFoundError as error:
        raise InputError(
            "explain needs the POT library where the rows are. Install the extra 'explain' there."
        ) from error
    return ot


def displacements(points: Floats, others: Floats) -> Floats:
    """Each point less its partner under the cheapest pairing, in no set order. The sets are of one size."""
    # Flows repeat, and equal points are cheaper as one with a weight. Whole weights give a whole plan.
    (points, here), (others, there) = (np.unique(x, axis=0, return_counts=True) for x in (points, others))
    plan = _pot().emd(here * 1.0, there * 1.0, _costs(points, others), numItermax=_ITERATIONS)
    first, second = plan.nonzero()
    return np.repeat(points[first] - others[second], plan[first, second].round().astype(np.intp), axis=0)


def wasserstein(points: Floats, shares: Floats, others: Floats, other_shares: Floats) -> float:
    """The 2-Wasserstein distance. Each set's shares sum to 1."""
    costs = _costs(points, others)
    if 1 in costs.shape:
        return float(np.sqrt(shares @ costs @ other_shares))
    # These checks and the dual solution take longer than a small problem does.
    plan = _pot().emd(shares, other_shares, costs, _ITERATIONS, center_dual=False, check_marginals=False)
    return float(np.sqrt(np.vdot(plan, costs)))


def _costs(points: Floats, others: Floats) -> Floats:
    costs: Floats = np.vecdot(points, points)[:, None] + np.vecdot(others, others) - 2 * points @ others.T
    return costs.clip(min=0)


def principal(moves: Floats, most: int) -> tuple[Floats, Floats]:
    """The leading directions as rows, and the sum of squares along each. The mean move points their way.

    The moves are not centred: a shift that all of them share is the plainest difference there is.
    """
    _, sizes, directions = np.linalg.svd(moves, full_matrices=False)
    kept = min(most, int((sizes > 1e-6 * sizes.max(initial=0)).sum()))
    signs = np.where(directions[:kept] @ moves.sum(axis=0) < 0, -1, 1)
    return directions[:kept] * signs[:, None], np.square(sizes[:kept])
