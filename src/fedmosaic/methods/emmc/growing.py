"""One tree of a random forest, grown on bins.

A split is found from a histogram, so no rows are sorted. That is several times quicker than scikit-learn.
"""

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import BINS
from fedmosaic.numerics.kernels import kernel
from fedmosaic.numerics.mixture import Floats

Indices = NDArray[np.intp]


@kernel
def grow_tree(
    columns: NDArray[np.uint8],
    labels: Indices,
    weights: Floats,
    fewest_rows: int,
    most_leaves: int,
    random: np.random.Generator,
) -> tuple[Indices, Indices, Floats]:
    """For each node: its column, threshold and first child (or -1), its rows, and each class's weight.

    `columns` is (columns, rows), and a row without weight takes no part. The second child follows the first.
    The split that lowers the Gini impurity most is made first.
    """
    rows = np.flatnonzero(weights)
    most = 2 * min(most_leaves, max(1, len(rows) // fewest_rows)) - 1
    splits, totals = np.full((most, 3), -1), np.zeros((most, labels.max() + 1))
    starts, sizes, gains = np.zeros(most, np.intp), np.zeros(most, np.intp), np.full(most, -1.0)
    order, counts, sums = np.arange(len(columns)), np.zeros(BINS, np.intp), np.zeros((BINS, totals.shape[1]))
    sizes[0], assessed, nodes = len(rows), 0, 1
    while True:
        for node in range(assessed, nodes):
            own = rows[starts[node] : starts[node] + sizes[node]]
            for row in own:
                totals[node, labels[row]] += weights[row]
            if len(own) < 2 * fewest_rows or np.count_nonzero(totals[node]) < 2:
                continue
            # The root of the columns' number are drawn, and more while none of them allows a split.
            for tried in range(len(order)):
                if (tried + 1) ** 2 > len(order) and gains[node] >= 0:
                    break
                drawn = tried + int(random.random() * (len(order) - tried))
                order[tried], order[drawn] = order[drawn], order[tried]
                bins = columns[order[tried]]
                for row in own:
                    counts[bins[row]] += 1
                    sums[bins[row], labels[row]] += weights[row]
                gain, threshold = _best_cut(counts, sums, totals[node], len(own), fewest_rows)
                if gain > gains[node]:
                    gains[node], splits[node, 0], splits[node, 1] = gain, order[tried], threshold
        parent = gains[:nodes].argmax()
        if nodes == most or gains[parent] < 0:
            return splits[:nodes], sizes[:nodes], totals[:nodes]
        own = rows[starts[parent] : starts[parent] + sizes[parent]]
        first = _partition(own, columns[splits[parent, 0]], splits[parent, 1])
        starts[nodes], starts[nodes + 1] = starts[parent], starts[parent] + first
        sizes[nodes], sizes[nodes + 1] = first, len(own) - first
        gains[parent], splits[parent, 2] = -1, nodes
        assessed, nodes = nodes, nodes + 2


@kernel
def _best_cut(counts: Indices, sums: Floats, totals: Floats, rows: int, fewest: int) -> tuple[float, int]:
    """The fall in impurity, or -1, and a threshold halfway between two bins in use. Empties the histogram."""
    weight, best, threshold = totals.sum(), -1.0, 0
    passed, passed_weight, last = 0, 0.0, -1
    for at in range(BINS):
        if not counts[at]:
            continue
        if fewest <= passed <= rows - fewest:
            spread = 0.0
            for label in range(len(totals)):
                spread += (sums[last, label] * weight - totals[label] * passed_weight) ** 2
            gain = spread / (weight * passed_weight * (weight - passed_weight))
            if gain > best:
                best, threshold = gain, (last + at) // 2
        # The running sums move along in the histogram.
        for label in range(len(totals)):
            passed_weight += sums[at, label]
            if last >= 0:
                sums[at, label] += sums[last, label]
                sums[last, label] = 0
        passed, last = passed + counts[at], at
        counts[at] = 0
        if passed == rows:
            break
    sums[last] = 0
    return best, threshold


@kernel
def _partition(rows: Indices, bins: NDArray[np.uint8], threshold: int) -> int:
    """Move the rows up to the threshold to the front, and count them."""
    front = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[front] = rows[front], row
        front += bins[row] <= threshold
    return front
