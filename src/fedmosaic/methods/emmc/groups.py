"""Means and covariances of a group of rows, made so that they do not spell out one of the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmosaic.numerics.mixture import Floats, Points
from fedmosaic.privacy.floor import Floor

VARIANCE = 5e-4
"""Added to every variance: a few bins' width in rank, since many features are constant within a group."""
_SHRINK = 0.97
"""Of the covariances that factors give. Rounding might otherwise leave a feature no spread of its own."""


def settled(x: Points, floor: Floor) -> Floats:
    """The rows, with a feature made constant if too few of them differ in it.

    Otherwise the mean shows that one row's value, and the feature's covariances show the rest of that row.
    """
    usual = np.partition(x, len(x) // 2, axis=0)[len(x) // 2]
    differing = (x != usual).sum(axis=0)
    rare = (differing < floor.rows) & (2 * differing < len(x))
    return np.where(rare, usual, x).astype(np.float64)


def rows_for_covariance(dimensions: int, floor: Floor) -> int:
    """The rows that put the floor's number of values behind each number of a mean and a full covariance."""
    return floor.rows * (dimensions + 3) // 2


def variances(x: Floats) -> Floats:
    return np.asarray(x.var(axis=0) + VARIANCE)


def gaussian(x: Points, floor: Floor) -> tuple[Floats, Floats, int]:
    """A mean, a covariance and the rows behind them. Few rows give only the covariance's leading factors.

    Rows that could be solved for are left out.
    """
    kept: NDArray[Any] = x
    identity = np.eye(x.shape[1])
    while len(kept) >= rows_for_covariance(x.shape[1], floor):
        kept = settled(kept, floor)
        offsets = kept - kept.mean(axis=0)
        scatter = offsets.T @ offsets
        exposed = _exposed(offsets @ np.linalg.inv(scatter + 1e-8 * identity), offsets, floor)
        if not exposed.any():
            covariance = scatter / len(kept) + VARIANCE * identity
            return kept.mean(axis=0), covariance, len(kept)
        kept = kept[~exposed]
    kept = settled(x, floor)
    factors = _factors(kept - kept.mean(axis=0), floor)
    covariance = _SHRINK * factors @ factors.T
    np.fill_diagonal(covariance, variances(kept))
    return kept.mean(axis=0), covariance, len(kept)


def _exposed(towards: Floats, offsets: Floats, floor: Floor) -> NDArray[np.bool_]:
    """Rows that make half the spread in their direction, or three quarters with fewer than the floor.

    `towards` is `offsets` times the inverse of their scatter matrix.
    """
    leverage, few = np.vecdot(towards, offsets), max(floor.rows - 1, 1)
    exposed: NDArray[np.bool_] = leverage >= 0.5
    for row in np.flatnonzero(~exposed & (leverage * few >= 0.75)):
        shares = np.square(offsets @ towards[row]) / leverage[row]
        exposed[row] = np.partition(shares, -few)[-few:].sum() >= 0.75
    return exposed


def _factors(offsets: Floats, floor: Floor) -> Floats:
    """(features, factors): the leading principal axes, each scaled by the spread along it.

    The means, the variances and each factor take a floor's worth of rows. The factors end before they
    would expose a row.
    """
    rows, spreads = len(offsets), offsets.std(axis=0)
    varying = spreads > 1e-6
    scores, sizes, _ = np.linalg.svd(offsets[:, varying], full_matrices=False)
    scores = scores[:, sizes > 1e-6][:, : max(0, rows // floor.rows - 2)]
    for count in range(1, scores.shape[1] + 1):
        if _exposed(scores[:, :count], scores[:, :count], floor).any():
            scores = scores[:, : count - 1]
            break
    # Exact loadings would show a row that breaks a rule among features, such as that two are equal. A row
    # adds about 1 / rows to a correlation, so rounding to its sampling error hides that and loses little.
    correlations = np.round((offsets[:, varying] / spreads[varying]).T @ scores) / np.sqrt(rows)
    factors: Floats = np.zeros((len(spreads), scores.shape[1]))
    factors[varying] = correlations / np.linalg.norm(correlations, axis=1, keepdims=True).clip(min=1)
    factors *= spreads[:, None]
    return factors


def prototypes(x: Points, size: int, floor: Floor) -> tuple[Floats, NDArray[np.int64]]:
    """The means and sizes of groups of similar rows, each of at least `size` rows if there are as many."""
    pending, groups = [x], []
    while pending:
        group = pending.pop()
        if len(group) < 2 * size:
            groups.append(group)
            continue
        offsets = group - group.mean(axis=0)
        position = offsets[:, np.square(offsets).sum(axis=0).argmax()]
        position = offsets @ (position @ offsets)  # One power step towards the principal axis.
        order = np.argsort(position, kind="stable")
        cut = np.clip((position < 0).sum() if position.any() else len(group) // 2, size, len(group) - size)
        pending += [group[order[:cut]], group[order[cut:]]]
    means = np.array([settled(group, floor).mean(axis=0) for group in groups])
    return means, np.array([len(group) for group in groups], np.int64)
