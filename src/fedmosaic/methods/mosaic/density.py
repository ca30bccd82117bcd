"""A density of fixed size over binned rows, to tell what is unfamiliar.

It is a mixture in which the columns are independent within a component, each with a smoothed histogram.
A plain log density would mostly say whether a row's kind of traffic is uniform or varied, and a value that
is out of place would drown in that. So each histogram is cut off at the top: a plausible value costs
nothing, and a row's score is minus the nats by which it falls short in the component that suits it best.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmosaic.data.schema import Bins, Column, Schema
from fedmosaic.methods.mosaic.partition import partition
from fedmosaic.numerics.kernels import kernel, spread
from fedmosaic.protocol.rows import Rows
from fedmosaic.records import Record, Uint8s, expect_shape

_ORDINARY, _ATTACKS = 128, 64
"""Components for each kind of row."""
_MOST_COSTS = 12_000_000
"""Wide data gets fewer components, or this table would be most of every message and of the scoring time."""
_STRIDE = 16
"""Their numbers are multiples of this, or the last few would be added up one by one."""
_ROWS_PER_COMPONENT = 300
_FEWEST_ROWS = 60
_BANDWIDTH = 0.03
"""How far a row's weight spreads along a numeric column, as a share of all rows."""
_STRAY = 1e-4
"""The chance that a value comes from traffic at large rather than from its row's component."""
_SLACK = 4.0
"""A value may be this many nats less likely than is usual in its component before it costs anything."""
_BEYOND = 6.0
"""Nats for each further bin past the known range. Each of those is about ten times as far out as the last."""
_STEP = 0.125
"""Of a stored cost, in nats."""
_BLOCK = 256


class Density(Record):
    costs: Uint8s
    """(bins of all columns, components), in steps."""
    ordinary: int = Field(ge=1)
    """The components of ordinary traffic, which come first."""

    def check(self, schema: Schema) -> None:
        components = self.costs.shape[-1] if self.costs.ndim else 0
        expect_shape("costs", self.costs, int(schema.sizes.sum()), max(components, self.ordinary))

    def log_density(
        self, bins: Bins, schema: Schema, probabilities: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """0 for a row with nothing out of place, and lower otherwise.

        A row that passes for benign must resemble ordinary traffic. Others may resemble any.
        """
        components = np.full(len(bins), self.costs.shape[1], np.intp)
        components[schema.is_benign[probabilities.argmax(axis=1)]] = self.ordinary
        return _lowest_costs(bins, schema.starts, self.costs, components) * np.float32(-_STEP)


def fit_density(rows: Rows, schema: Schema, seed: int) -> Density:
    """Mass is ignored, as a small kind of traffic is as familiar as a large one."""
    random = np.random.default_rng(seed)
    attack = (rows.labels >= 0) & ~schema.is_benign[rows.labels]
    share = min(_MOST_COSTS / (_ORDINARY + _ATTACKS) / schema.sizes.sum(), 1)
    kinds = [
        (
            rows[random.permutation(np.flatnonzero(chosen))],
            max(round(components * share / _STRIDE), 1) * _STRIDE,
        )
        for chosen, components in ((~attack, _ORDINARY), (attack, _ATTACKS))
        if chosen.any()
    ]
    tables = spread(lambda kind: _fit(kind[0], kind[1], schema), kinds)
    return Density(costs=np.hstack(tables), ordinary=tables[0].shape[1])


def _fit(rows: Rows, components: int, schema: Schema) -> NDArray[np.uint8]:
    """The components are the boxes of a partition, the same few repeated if the rows give too few."""
    bins = rows.thinned(components * _ROWS_PER_COMPONENT).bins
    order, ends = partition(bins, schema.ranks, max(len(bins) // components + 1, _FEWEST_ROWS))
    sizes = np.diff(ends, prepend=0)
    box = np.repeat(np.arange(len(ends)), sizes)
    tables = []
    for index, (column, values) in enumerate(zip(schema.columns, bins[order].T, strict=True)):
        counts = np.bincount(values * np.intp(len(ends)) + box, minlength=column.size * len(ends))
        seen = (counts.reshape(column.size, -1) / sizes).astype(np.float32)
        tables.append(_costs(seen, column, schema.shares[index, : column.size]))
    return np.vstack(tables)[:, np.arange(components) % len(ends)]


def _costs(seen: NDArray[np.float32], column: Column, shares: NDArray[np.float64]) -> NDArray[np.uint8]:
    """From each component's shares of a column's bins, and those of all traffic."""
    widths = (shares[:, None] + 1e-4).astype(np.float32)
    smooth, beyond = seen.copy(), np.zeros(column.size)
    if column.type == "number":
        ranks = column.ranks()[1:].astype(np.float32)
        near = np.exp(-np.minimum(np.abs(ranks[:, None] - ranks) / _BANDWIDTH, 30)) * widths[1:]
        smooth[1:] = near / near.sum(axis=0) @ seen[1:]
        # All that lies past the known range shares one rank, yet is near to nothing.
        known, numbers = np.flatnonzero(shares[1:]), np.arange(column.size - 1)
        if len(known):
            beyond[1:] = np.abs(numbers - numbers.clip(known[0], known[-1]))
            smooth[beyond > 0] = 0
    # Half way between a bin's probability, which blames every narrow bin, and its density over the
    # ranks, which excuses values that nobody has.
    likelihood = np.log(((1 - _STRAY) * smooth + _STRAY * widths) / np.sqrt(widths))
    shortfall = (seen * likelihood).sum(axis=0) - _SLACK - likelihood
    shortfall += _BEYOND * np.maximum(beyond - 1, 0)[:, None]
    costs: NDArray[np.uint8] = np.round(shortfall / _STEP).clip(0, 255).astype(np.uint8)
    return costs


@kernel
def _lowest_costs(
    bins: Bins, starts: NDArray[np.intp], costs: NDArray[np.uint8], components: NDArray[np.intp]
) -> NDArray[np.float32]:
    """Four columns at a time over a block of rows, so that those columns' costs stay in the cache."""
    lowest = np.empty(len(bins), np.float32)
    fours = bins.shape[1] // 4 * 4
    for first in range(0, len(bins), _BLOCK):
        sums = np.zeros((min(_BLOCK, len(bins) - first), costs.shape[1]), np.uint32)
        for at in range(0, fours, 4):
            for row in range(len(sums)):
                own, total = bins[first + row], sums[row]
                a, b = costs[starts[at] + own[at]], costs[starts[at + 1] + own[at + 1]]
                c, d = costs[starts[at + 2] + own[at + 2]], costs[starts[at + 3] + own[at + 3]]
                for part in range(components[first + row]):
                    total[part] += np.uint16(np.uint16(a[part]) + b[part] + c[part] + d[part])
        for row in range(len(sums)):
            total, count = sums[row], components[first + row]
            for at in range(fours, bins.shape[1]):
                cost = costs[starts[at] + bins[first + row, at]]
                for part in range(count):
                    total[part] += cost[part]
            low = total[0]
            for part in range(count):
                low = min(low, total[part])
            lowest[first + row] = low
    return lowest
