"""`explain`: the directions in which each attack differs from benign traffic, and whether they are its own.

After Liu et al. (2022), section 4.1. It takes two exchanges, since a site that saw one attack needs the other
sites' directions to test its own against.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fedmosaic.data.schema import Schema
from fedmosaic.errors import InputError
from fedmosaic.federation.interface import Federation
from fedmosaic.job import EXPLAIN, Job
from fedmosaic.methods.features import Features
from fedmosaic.numerics.transport import principal
from fedmosaic.records import Record
from fedmosaic.site.directions import (
    FEWEST_DRAWS,
    MOST_ATTACKS,
    MOST_DRAWS,
    MOST_ROWS,
    Candidate,
    FindDirections,
    Measured,
    MeasureDistances,
    Subspace,
)
from fedmosaic.steps.artifacts import log, open_session
from fedmosaic.steps.profile import profile

EXPLAINED = 0.9
"""The share of the displacement that an attack's subspace is to hold."""
_NO_DIRECTIONS = "no site has enough rows of it, beside benign ones that differ, for its release floor"


class Inquiry(Job):
    draws: int = Field(100, ge=FEWEST_DRAWS, le=MOST_DRAWS)
    rows: int = Field(200, ge=20, le=MOST_ROWS)

    @property
    def purpose(self) -> str:
        return EXPLAIN


class Comparison(Record):
    directions: int
    """How many of each attack's were taken."""
    distances: dict[str, list[float]]
    """Along each attack's directions: the 5th, 25th, 50th, 75th and 95th percentile over the draws."""


class Attack(Record):
    sites: list[str]
    pairs: int
    distance: float
    """From benign traffic, over all features."""
    shares: list[float]
    """Of the squared displacement, along each direction that was released."""
    directions: list[list[float]]
    """The fewest that hold 90% of it, or else all. Each has a weight for each feature."""
    comparisons: list[Comparison]
    """Each has this attack's own directions. Attacks that have fewer are in a comparison of that many."""
    overlaps: list[str]
    """The other attacks whose 95th percentile reaches this attack's own 5th."""
    specific: bool | None
    """None if there was nothing to compare with."""


class Explanation(Record):
    features: list[str]
    attacks: dict[str, Attack]
    left_out: dict[str, str]
    """Attacks, with the reason."""
    columns_left_out: dict[str, str]
    lost: dict[str, str]
    """Sites, with the cause."""
    draws: int
    rows: int


def inquiry_of(job: Job, *, draws: int, rows: int) -> Inquiry:
    """A job file for `train` will do. What it says of training does not apply."""
    if job.epsilon:
        raise InputError("Directions and distances have no guarantee of privacy. Leave epsilon out.")
    if not job.label and not job.schema_file:
        raise InputError("explain needs labels. Name their column with --label.")
    masking = {key: value for key, value in job.settings.items() if key == "masking"}
    fields = job.model_dump(exclude={"method", "balance", "public"})
    return Inquiry.of(fields | {"settings": masking, "holdout": 0, "draws": draws, "rows": rows})


def explain(job: Inquiry, federation: Federation) -> Explanation:
    profiled = profile(job, federation)
    schema = profiled.data_schema
    attacks = _attacks(schema)
    session = open_session(job, federation, profiled.sites, schema)
    found: dict[int, dict[str, Subspace]] = {}
    for site, reply in session.exchange(FindDirections()).by_site.items():
        for subspace in reply.attacks:
            found.setdefault(subspace.of_class, {})[site] = subspace
    if not found:
        raise InputError(
            f"No attack can be explained: {_NO_DIRECTIONS}. By default, that is 40 rows of each."
        )

    joined = {label: _joined(list(found[label].values())) for label in sorted(found)}
    candidates = [
        Candidate(
            of_class=label,
            directions=one.directions,
            tested=_needed(one),
            # The sites' percentiles are averaged, so they can share the draws.
            draws=max(FEWEST_DRAWS, -(-job.draws // len(found[label]))),
        )
        for label, one in joined.items()
    ]
    task = MeasureDistances(candidates=candidates, rows=job.rows)
    replies = session.exchange(task).by_site
    names = [schema.classes[label] for label in joined]
    explained = {}
    for name, label in zip(names, joined, strict=True):
        measured = [one for reply in replies.values() for one in reply.attacks if one.of_class == label]
        comparisons = _comparisons(names, task.views(label), measured)
        explained[name] = _attack(name, sorted(found[label]), joined[label], comparisons)
    left_out = {name: _NO_DIRECTIONS for name in attacks if name not in explained}
    for name, reason in left_out.items():
        log.warning("Attack %r is left out: %s.", name, reason)
    return Explanation(
        features=Features.of(schema).names(schema),
        attacks=explained,
        left_out=profiled.classes_left_out | left_out,
        columns_left_out=profiled.columns_left_out,
        lost={site: why for one in profiled.exchanges for site, why in one.lost.items()} | session.losses,
        draws=job.draws,
        rows=job.rows,
    )


def _attacks(schema: Schema) -> list[str]:
    attacks = [name for name in schema.classes if name not in schema.benign]
    if not schema.benign or not attacks:
        raise InputError("explain compares attacks with benign rows, and needs both. Check --normal.")
    if len(attacks) > MOST_ATTACKS:
        raise InputError(f"The sites hold {len(attacks)} attacks. Name at most {MOST_ATTACKS} with --class.")
    return attacks


def _joined(parts: Sequence[Subspace]) -> Subspace:
    """The directions of all sites' displacements together, as far as each site released its own."""
    pairs = np.concatenate([part.rows for part in parts])
    weights = pairs / pairs.sum()
    scaled = [
        np.sqrt(w * part.squares)[:, None] * part.directions for w, part in zip(weights, parts, strict=True)
    ]
    directions, squares = principal(np.concatenate(scaled), max(len(part.squares) for part in parts))
    return Subspace(
        of_class=parts[0].of_class,
        rows=pairs.sum(keepdims=True),
        directions=directions,
        squares=squares,
        # Rounded directions may hold a little more than the whole.
        total=max(weights @ [part.total for part in parts], squares.sum()),
    )


def _needed(subspace: Subspace) -> int:
    short = np.cumsum(subspace.squares) < EXPLAINED * subspace.total
    return min(len(short), 1 + int(short.sum()))


def _comparisons(
    names: list[str], views: list[tuple[int, int]], measured: Sequence[Measured]
) -> list[Comparison]:
    if not measured:  # Its sites were lost between the two exchanges.
        return []
    weights = [one.rows.min() for one in measured]
    quantiles = np.average([one.quantiles for one in measured], axis=0, weights=weights)
    by_count: dict[int, dict[str, list[float]]] = {}
    for (count, at), its in zip(views, quantiles.round(3).tolist(), strict=True):
        by_count.setdefault(count, {})[names[at]] = its
    return [Comparison(directions=count, distances=distances) for count, distances in by_count.items()]


def _attack(name: str, sites: list[str], subspace: Subspace, comparisons: list[Comparison]) -> Attack:
    reaches = {
        other: its[-1] >= one.distances[name][0]
        for one in comparisons
        for other, its in one.distances.items()
        if other != name
    }
    overlaps = [other for other, reached in reaches.items() if reached]
    return Attack(
        sites=sites,
        pairs=subspace.rows[0],
        distance=round(subspace.total**0.5, 3),
        shares=(subspace.squares / subspace.total).round(4).tolist(),
        directions=subspace.directions[: _needed(subspace)].round(3).tolist(),
        comparisons=comparisons,
        overlaps=overlaps,
        specific=not overlaps if reaches else None,
    )
