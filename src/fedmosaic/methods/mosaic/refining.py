"""Correcting a forest's leaf values with the gradient of the real rows.

Draws are blurrier than the rows, which shows as false alarms. Each exchange brings the true gradient, and
the draws supply the curvature that turns it into a Newton step: a few such steps do the work of dozens.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fedmosaic.methods.mosaic.tasks import SumGradients, errors
from fedmosaic.numerics.forest import Forest, softmax
from fedmosaic.protocol.rows import Rows
from fedmosaic.protocol.tasks import Coordinator

Leaves = NDArray[np.float32]
"""A number for each of a forest's leaf values."""

PULL = 5.0
"""Towards the values learnt from the draws. It keeps a leaf from fitting, and so revealing, a few rows."""
_REACH = 6.0
"""About how far one step may move a margin where the draws show no curvature."""
_CURVATURE_ROWS = 10_000
_SOLVER_STEPS = 10


def refine(
    forest: Forest, draws: Rows, class_weights: NDArray[np.float64], coordinator: Coordinator, exchanges: int
) -> Forest:
    if not exchanges or not len(forest.groups):
        return forest
    weights = (draws.mass * class_weights[draws.labels]).astype(np.float32)
    newton_step = newton_steps(forest, draws, weights, PULL)
    values, length = forest.values, 0.6
    earlier: tuple[Leaves, Leaves] | None = None
    for left in reversed(range(exchanges)):
        task = SumGradients(
            forest=forest.model_copy(update={"values": values}),
            class_weights=class_weights.tolist(),
            most_rows=coordinator.most_rows,
        )
        gradient = _gradient(task, draws, weights, coordinator)
        gradient += PULL * (values - forest.values)
        if earlier:
            # The slopes at both ends of the last step tell whether it overshot, at no further exchange.
            step = values - earlier[0]
            before, after = _dot(earlier[1], step), _dot(gradient, step)
            best = before / (before - after) if before < min(after, 0) else 1.0
            values = earlier[0] + min(best, 1) * step
            gradient = earlier[1] + min(best, 1) * (gradient - earlier[1])
            length *= min(max(best, 0.25), 2) ** 0.5
        earlier = values, gradient
        # Nothing will check the last step, so it is a short one.
        values = values - newton_step(values, gradient) * (length if left else length / 2)
    return forest.model_copy(update={"values": values})


def _gradient(
    task: SumGradients, draws: Rows, weights: NDArray[np.float32], coordinator: Coordinator
) -> Leaves:
    """Draws stand in for the rows of a site that was lost, or the model would unlearn its classes."""
    forest, total = task.forest, coordinator.exchange(task).total
    expected = np.bincount(draws.labels, draws.mass, len(total.class_mass))
    missing = 1 - total.class_mass / np.maximum(expected, 1e-3)
    absent = missing[draws.labels] > 1e-3
    gradient = forest.padded(total.by_leaf)
    if not absent.any():
        return gradient
    leaves, labels = forest.leaves(draws.bins[absent]), draws.labels[absent]
    shares = (weights[absent] * missing[labels]).astype(np.float32)
    return gradient + forest.collect(leaves, errors(forest, leaves, labels) * shares[:, None])


def newton_steps(
    forest: Forest, draws: Rows, weights: NDArray[np.float32], pull: float
) -> Callable[[Leaves, Leaves], Leaves]:
    """A function from values and their gradient to a step. Draws in doubt hold nearly all the curvature."""
    doubt = np.sqrt(weights * (1 - np.square(softmax(forest.margins(draws.bins))).sum(axis=1)).clip(0)) + 1e-3
    chance = np.minimum(doubt * _CURVATURE_ROWS / doubt.sum(dtype=float), 1)
    chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chance, dtype=float)), prepend=0))
    leaves = forest.leaves(draws.bins[chosen])
    mass = (weights / chance)[chosen, None].astype(np.float32)
    trees_per_class = len(forest.groups) / len(np.unique(forest.groups))

    def step(values: Leaves, gradient: Leaves) -> Leaves:
        shares = np.ascontiguousarray(softmax(forest.spread(leaves, values) + forest.bias))
        damping = (pull + np.abs(gradient) * (trees_per_class / _REACH)).astype(np.float32)

        def curvature(direction: Leaves) -> Leaves:
            moved = forest.spread(leaves, direction) * shares
            moved -= shares * np.einsum("ij->i", moved)[:, None]
            return forest.collect(leaves, mass * moved) + damping * direction

        return _solve(curvature, forest.collect(leaves, mass * shares * (1 - shares)) + damping, gradient)

    return step


def _solve(apply: Callable[[Leaves], Leaves], diagonal: Leaves, target: Leaves) -> Leaves:
    """A few steps of preconditioned conjugate gradients."""
    solution, residual = np.zeros_like(target), target.copy()
    direction = residual / diagonal
    size = _dot(residual, direction)
    for _ in range(_SOLVER_STEPS):
        if size <= 1e-12:
            break
        applied = apply(direction)
        length = size / _dot(direction, applied)
        solution += length * direction
        residual -= length * applied
        scaled = residual / diagonal
        size, earlier = _dot(residual, scaled), size
        direction = scaled + size / earlier * direction
    return solution


def _dot(first: Leaves, second: Leaves) -> float:
    """Not through BLAS, whose rounding depends on its number of threads."""
    return float((first * second).sum(dtype=float))
