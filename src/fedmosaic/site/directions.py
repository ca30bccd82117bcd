"""The site half of `explain`. Only directions and distances leave.

Every other row of a class gives the directions, and the rest test them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field

from fedmosaic.data.schema import Bins, Schema
from fedmosaic.methods.emmc.groups import settled
from fedmosaic.methods.features import Features
from fedmosaic.numerics.kernels import spread
from fedmosaic.numerics.transport import Floats, displacements, principal, wasserstein
from fedmosaic.privacy.floor import Floor, Support
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Nothing, Task
from fedmosaic.records import Float64s, Record, expect_indices, expect_shape

MOST_DIRECTIONS = 16
MOST_ATTACKS = 50
"""Each is tested along every other's directions, so the work grows with the square of this."""
MOST_ROWS = 1000
"""Of each side, in one transport problem."""
FEWEST_DRAWS, MOST_DRAWS = 20, 1000
_POOL = 5 * MOST_ROWS
"""Of each side: the rows that the draws are taken from."""
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_DECIMALS = 3
_INDICATOR = 0.5 / 2**0.5
"""A change of category moves two indicators, and so counts as half the range of ranks."""


def features_of(schema: Schema) -> Features:
    """At full height, categories would drown out the numbers."""
    plain = Features.of(schema)
    heights = np.where(schema.is_category[plain.columns], _INDICATOR, 1).astype(np.float32)
    return replace(plain, values=plain.values * heights[:, None])


class Subspace(Record):
    of_class: int = Field(ge=0)
    rows: Support
    """The pairs of an attack row and a benign one."""
    directions: Float64s
    """(directions, features)."""
    squares: Float64s
    """The pairs' mean squared displacement along each direction."""
    total: float = Field(ge=0)
    """The same over all features: the squared Wasserstein distance."""


class Subspaces(Record):
    attacks: list[Subspace]


class FindDirections(Task[Nothing, Subspaces]):
    kind = "explain.directions"

    def answer(self, site: SiteView) -> tuple[Nothing, Subspaces]:
        features, attacks = features_of(site.schema), []
        for label, *sides in _attacks(site, half=0):
            pairs = min(MOST_ROWS, *map(len, sides))
            moves = displacements(*(settled(features(_evenly(bins, pairs)), site.floor) for bins in sides))
            directions, squares = _released(moves, site.floor)
            if len(squares):
                subspace = Subspace(
                    of_class=label,
                    rows=np.array([pairs]),
                    directions=directions,
                    squares=squares,
                    total=round(np.square(moves).sum() / pairs, 2 * _DECIMALS),
                )
                attacks.append(subspace)
        return Nothing(), Subspaces(attacks=attacks)

    def check(self, sums: Nothing, own: Subspaces, schema: Schema) -> None:
        for one in own.attacks:
            expect_indices("of_class", np.array([one.of_class]), len(schema.classes))
            expect_shape("rows", one.rows, 1)
            expect_shape("squares", one.squares, int(np.clip(one.squares.size, 1, MOST_DIRECTIONS)))
            expect_shape("directions", one.directions, one.squares.size, Features.of(schema).dimensions)
            if one.rows[0] < 1 or one.squares.min() <= 0 or not _are_units(one.directions):
                raise ValueError("its rows, squares or directions are out of range")
            if schema.is_benign[one.of_class] or max(one.total, one.squares.max()) > one.directions.shape[1]:
                raise ValueError("it has directions for a benign class, or an impossible distance")


class Candidate(Record):
    """An attack's directions, as the sites found them together."""

    of_class: int
    directions: Float64s
    tested: int = Field(ge=1, le=MOST_DIRECTIONS)
    """This attack is tested along so many of every candidate's directions, or all that one has."""
    draws: int = Field(ge=FEWEST_DRAWS, le=MOST_DRAWS)
    """At each site."""


class Measured(Record):
    of_class: int
    rows: Support
    """The attack rows and the benign rows that the draws were taken from."""
    quantiles: Float64s
    """(views, QUANTILES) of the distance."""


class Distances(Record):
    attacks: list[Measured]


class MeasureDistances(Task[Nothing, Distances]):
    kind = "explain.distances"

    candidates: list[Candidate] = Field(max_length=MOST_ATTACKS)
    rows: int = Field(ge=20, le=MOST_ROWS)

    def views(self, label: int) -> list[tuple[int, int]]:
        """Along how many of which candidate's directions this attack is measured, the most first.

        More directions add distance, so its own are taken in each number in which another's are.
        """
        own = self._labels.index(label)
        counts = [min(self.candidates[own].tested, len(one.directions)) for one in self.candidates]
        others = {(count, at) for at, count in enumerate(counts) if at != own}
        views = others | {(count, own) for count, _ in others or [(counts[own], own)]}
        return sorted(views, key=lambda view: (-view[0], view[1]))

    def answer(self, site: SiteView) -> tuple[Nothing, Distances]:
        features = features_of(site.schema)
        for candidate in self.candidates:
            expect_shape("directions", candidate.directions, len(candidate.directions), features.dimensions)
            # A longer one would magnify the distances, and so undo their rounding.
            if not _are_units(candidate.directions):
                raise ValueError("a direction's length is not 1")
        attacks = [
            Measured(
                of_class=label,
                rows=np.array([len(bins) for bins in sides]),
                quantiles=self._quantiles(site, features, sides, label).round(_DECIMALS),
            )
            for label, *sides in _attacks(site, half=1)
            if label in self._labels
        ]
        return Nothing(), Distances(attacks=attacks)

    def check(self, sums: Nothing, own: Distances, schema: Schema) -> None:
        for one in own.attacks:
            expect_shape("rows", one.rows, 2)
            if one.of_class not in self._labels:
                raise ValueError("it measured an attack that was not asked for")
            expect_shape("quantiles", one.quantiles, len(self.views(one.of_class)), len(QUANTILES))
            if one.rows.min() < 1 or one.quantiles.min() < 0:
                raise ValueError("its rows or distances are out of range")

    @property
    def _labels(self) -> list[int]:
        return [candidate.of_class for candidate in self.candidates]

    def _quantiles(self, site: SiteView, features: Features, sides: list[Bins], label: int) -> Floats:
        axes = [self.candidates[at].directions[:count].T for count, at in self.views(label)]
        # A small class has small draws, or the test would be surer than its rows allow.
        size = min(self.rows, *map(len, sides))
        pools = []
        for bins in (_evenly(bins, _POOL) for bins in sides):
            _, first, kinds = np.unique(bins, axis=0, return_index=True, return_inverse=True)
            points = settled(features(bins), site.floor)[first]
            pools.append(([points @ one for one in axes], kinds))

        def draw(random: np.random.Generator) -> list[float]:
            samples = []
            for views, kinds in pools:
                drawn, times = np.unique(random.choice(kinds, size), return_counts=True)
                samples.append([(points[drawn], times / size) for points in views])
            return [wasserstein(*attack, *benign) for attack, benign in zip(*samples, strict=True)]

        draws = self.candidates[self._labels.index(label)].draws
        distances = spread(draw, np.random.default_rng(site.seed).spawn(draws))
        # NumPy's default would put the 5th percentile of 20 draws at the 9th of their distribution.
        quantiles: Floats = np.quantile(distances, QUANTILES, axis=0, method="weibull").T
        return quantiles


def _attacks(site: SiteView, half: int) -> Iterator[tuple[int, Bins, Bins]]:
    """Each attack that has enough rows here, with one half of those and one half of the benign ones."""
    rows, is_benign = site.training.labelled(), site.schema.is_benign
    benign = rows.bins[is_benign[rows.labels]]
    for label in np.flatnonzero(~is_benign).tolist():
        attack = rows.bins[rows.labels == label]
        if min(len(attack), len(benign)) >= 8 * site.floor.rows:
            yield label, attack[half::2], benign[half::2]


def _evenly(bins: Bins, most: int) -> Bins:
    count = min(most, len(bins))
    return bins[np.arange(count) * len(bins) // count]


def _are_units(directions: Floats) -> bool:
    return bool(np.allclose(np.linalg.norm(directions, axis=1), 1, atol=0.05))


def _released(moves: Floats, floor: Floor) -> tuple[Floats, Floats]:
    """The directions that may leave, and the mean square along each."""
    exact, squares = principal(moves, min(MOST_DIRECTIONS, len(moves) // floor.rows))
    squares = (squares / len(moves)).round(2 * _DECIMALS)
    exact, squares = exact[squares > 0], squares[squares > 0]
    along = moves @ exact.T / np.sqrt(squares)
    # A weight is a sum over the pairs. Exact weights of two features that are equal in all rows but one
    # would differ by that row's place along the direction.
    sums = floor.sums(along.T @ moves, np.count_nonzero(moves, axis=0), reach=1.0)
    directions = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1)
    blurred = np.square(np.vecdot(directions, exact)) < 0.5
    kept = min(_widely_shared(along, floor), int(np.argmax([*blurred, True])))
    return directions[:kept].round(_DECIMALS), squares[:kept]


def _widely_shared(along: Floats, floor: Floor) -> int:
    """How many directions lead, before one of which fewer pairs than the floor make over half."""
    squares = np.sort(np.square(along), axis=0)[::-1]
    narrow = 2 * squares[: floor.rows - 1].sum(axis=0) > squares.sum(axis=0)
    return int(np.argmax([*narrow, True]))
