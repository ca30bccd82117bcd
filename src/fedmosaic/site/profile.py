"""The site half of `profile`: what its columns and classes are like, held to the floor."""

from collections import Counter
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fedmosaic.data.schema import BINS
from fedmosaic.data.table import Texts, name_key, parse_number
from fedmosaic.data.traits import Trait, trait_of
from fedmosaic.limits import MAX_COLUMNS
from fedmosaic.privacy.floor import Support
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Nothing, Task
from fedmosaic.records import Float64s, Record, Uint8s, expect_shape

_NEARLY_ALL = 0.995
"""A column that restates the label is still that when a few rows were labelled again by someone."""
_MOST_CLASS_VALUES = 32
_LONGEST_RUN = 40
"""Rows behind each point of a sketch, in a class that has enough. Shorter runs tell of single rows."""


class Counted(Record):
    """Texts that enough rows share, with their counts."""

    names: list[str] = []
    rows: Support = np.empty(0, np.int64)

    @model_validator(mode="after")
    def _paired(self) -> Self:
        expect_shape("rows", self.rows, len(self.names))
        return self

    def items(self) -> list[tuple[str, int]]:
        return list(zip(self.names, self.rows.tolist(), strict=True))


class ColumnProfile(Record):
    name: str
    trait: Trait | None = None
    """If set, the column is no feature, and nothing more is said of it."""
    blanks: Support = np.zeros(1, np.int64)
    points: Float64s = np.empty(0)
    point_rows: Support = np.empty(0, np.int64)
    point_shared: Uint8s = np.empty(0, np.uint8)
    """1 for a point that is the very value of enough rows, and 0 for one that only stands among them."""
    has_text: bool = False
    mostly_text: bool = False
    categories: Counted = Counted()
    class_values: list[list[str]] | None = None
    """For each class, its few values, if every class has only a few: the sign of a restated label."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        expect_shape("point_rows", self.point_rows, len(self.points))
        expect_shape("points", self.points, len(self.points))
        expect_shape("point_shared", self.point_shared, len(self.points))
        expect_shape("blanks", self.blanks, 1)
        return self


class Header(Record):
    has_label: bool
    columns: list[ColumnProfile] = Field(max_length=MAX_COLUMNS)


class SiteProfile(Header):
    rows: Support
    """All rows, and those without a label."""
    classes: Counted
    has_small_classes: bool
    """Whether a class is under the floor. Its name and size stay at the site."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        expect_shape("rows", self.rows, 2)
        if any(
            len(column.class_values or self.classes.names) != len(self.classes.names)
            for column in self.columns
        ):
            raise ValueError("class_values needs one entry for each class")
        return self


class Describe(Task[Nothing, SiteProfile]):
    kind = "profile"

    drop: list[str]
    keep: list[str]

    def answer(self, site: SiteView) -> tuple[Nothing, SiteProfile]:
        table, floor = site.table, site.floor
        labels = _labels(site)
        counts = labels.counts()
        named = np.array([bool(name) for name in labels.values])
        released = np.flatnonzero(named & (counts >= floor.rows)).tolist()
        members = [np.flatnonzero(labels.codes == code) for code in released]
        columns = [
            self._describe(site, name, members)
            for name in table.names
            if name_key(name) != name_key(site.label or "")
        ]
        return Nothing(), SiteProfile(
            rows=floor.counts(np.array([table.rows, counts[~named].sum()])),
            has_label=site.label is not None,
            classes=Counted(names=[labels.values[code] for code in released], rows=counts[released]),
            has_small_classes=len(released) < (named & (counts > 0)).sum(),
            columns=columns,
        )

    def _describe(self, site: SiteView, name: str, members: list[NDArray[np.intp]]) -> ColumnProfile:
        table, floor = site.table, site.floor
        if name_key(name) in map(name_key, self.drop):
            return ColumnProfile(name=name)
        trait = trait_of(table, name)
        is_text = isinstance(table.column(name), Texts)
        kept = name_key(name) in map(name_key, self.keep)
        if trait and not (kept and (site.allows_text(name) or not (trait.private and is_text))):
            return ColumnProfile(name=name, trait=trait)
        numbers = table.numbers(name)
        present = np.count_nonzero(~np.isnan(numbers))
        points, point_rows = _sketch(site, numbers, members)
        categories, text_rows, rare_numbers = Counted(), 0, 0
        if is_text:
            texts = table.categories(name)
            counts = texts.counts()
            worded = np.array([parse_number(value) is None for value in texts.values])
            text_rows = counts[worded].sum()
            common = [code for code in np.flatnonzero(counts >= floor.rows).tolist() if texts.values[code]]
            common = sorted(common, key=lambda code: (-counts[code], texts.values[code]))[: 4 * BINS]
            categories = Counted(names=[texts.values[code] for code in common], rows=counts[common])
            rare_numbers = int(present) - sum(counts[code] for code in common[:BINS] if not worded[code])
        return ColumnProfile(
            name=name,
            blanks=floor.counts(np.array([table.rows - present - text_rows])),
            points=points,
            point_rows=point_rows,
            point_shared=_shared(numbers, points, floor.rows),
            has_text=bool(text_rows),
            # Measurements with a word for "unknown" among them would be lost as categories.
            mostly_text=bool(text_rows > max(0.05 * (text_rows + present), rare_numbers)),
            categories=categories,
            class_values=_class_values(site, name, members, _MOST_CLASS_VALUES if text_rows else 1),
        )


def _labels(site: SiteView) -> Texts:
    """Each row's class, under the commonest of its spellings."""
    if site.label is None:
        return Texts(np.zeros(site.table.rows, np.int32), [""])
    labels = site.table.classes(site.label)
    spellings: dict[str, str] = {}
    for _, name in sorted(zip(-labels.counts(), labels.values, strict=True)):
        spellings.setdefault(name_key(name), name)
    return labels.mapped(lambda name: spellings[name_key(name)])


def _sketch(
    site: SiteView, numbers: NDArray[np.float32], members: list[NDArray[np.intp]]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Class by class, so that a rare class is not lost in a run of another's rows."""
    others = np.ones(len(numbers), bool)
    for rows in members:
        others[rows] = False
    sketches = []
    for rows in *members, others:
        values = numbers[rows]
        values = values[~np.isnan(values)]
        points = max(BINS * len(values) // max(len(numbers), 1), BINS // 4)
        sketches.append(site.floor.sketch(values, points, run=min(len(values) // 8, _LONGEST_RUN)))
    return np.concatenate([points for points, _ in sketches]), np.concatenate([rows for _, rows in sketches])


def _shared(numbers: NDArray[np.float32], points: NDArray[np.float64], fewest: int) -> NDArray[np.uint8]:
    ordered, values = np.sort(numbers), points.astype(np.float32)
    return (ordered.searchsorted(values, "right") - ordered.searchsorted(values) >= fewest).astype(np.uint8)


def _class_values(
    site: SiteView, name: str, members: list[NDArray[np.intp]], most: int
) -> list[list[str]] | None:
    column = site.table.column(name)
    # Most columns vary within the first rows of some class, which spares spelling all their values.
    cells = column.codes if isinstance(column, Texts) else column
    if not members or any(len(np.unique(cells[rows[:200]])) > 10 * most for rows in members):
        return None
    texts = site.table.categories(name)
    values = []
    for rows in members:
        counts = site.floor.counts(np.bincount(texts.codes[rows]))
        commonest = Counter({texts.values[code]: counts[code] for code in np.flatnonzero(counts).tolist()})
        shared = dict(commonest.most_common(most))
        if sum(shared.values()) < _NEARLY_ALL * len(rows):
            return None
        values.append(sorted(value for value in shared if shared[value] > (1 - _NEARLY_ALL) * len(rows)))
    return values
