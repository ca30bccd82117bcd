"""The site half of `profile` under differential privacy. Only the columns' names leave without noise."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmosaic.data.grid import SLOTS, TEXTS, slots_of
from fedmosaic.data.schema import BINS, Schema
from fedmosaic.data.table import Texts, name_key
from fedmosaic.data.traits import private_trait, public_trait
from fedmosaic.limits import MAX_CLASSES, MAX_COLUMNS
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.privacy.noise import above_threshold, gaussian
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Noisy, Nothing, Rho, Sums, Task
from fedmosaic.records import Float64s, Record
from fedmosaic.site.private.view import require_open
from fedmosaic.site.profile import ColumnProfile, Counted, Header

_WHOLE = 1024
"""The weight that a row shares out among its texts."""


class ListColumns(Task[Nothing, Header]):
    """It reads no cell, so a job that names a wrong column fails before it has spent anything."""

    kind = "columns"

    keep: list[str]

    def cost(self, schema: Schema | None) -> float:
        return 0

    def answer(self, site: SiteView) -> tuple[Nothing, Header]:
        kept, columns = set(map(name_key, self.keep)), []
        # Sorted, as in JSON the order is that of the rows which first had each key.
        for name in sorted(site.table.names):
            trait = public_trait(name, [])
            if trait and name_key(name) in kept and (site.allows_text(name) or not trait.private):
                trait = None
            if name_key(name) != name_key(site.label or ""):
                columns.append(ColumnProfile(name=name, trait=trait))
        return Nothing(), Header(has_label=site.label is not None, columns=columns)


class FindClasses(Noisy, Task[Nothing, Counted]):
    kind = "noisy-classes"

    def answer(self, site: SiteView) -> tuple[Nothing, Counted]:
        if not site.label:
            return Nothing(), Counted()
        labels = site.table.labels(site.label)
        noisy = above_threshold(labels.counts(), 1, 1, self.rho)
        return Nothing(), _named(site, site.label, labels.values, noisy, MAX_CLASSES + 1)


class Histograms(Sums):
    rows: Float64s
    """(groups, columns, SLOTS)."""


class Categories(Record):
    by_column: list[Counted]
    """A row with several texts counts as less than one in each."""


class Survey(Task[Histograms, Categories]):
    kind = "noisy-profile"

    columns: Annotated[list[str], Field(min_length=1, max_length=MAX_COLUMNS)]
    categorical: list[str]
    """Columns whose numbers are categories too."""
    benign: list[str]
    """Rows of these classes are a group of their own, which shows a column that restates the label."""
    histogram_rho: Rho
    category_rho: Rho

    def cost(self, schema: Schema | None) -> float:
        return self.histogram_rho + self.category_rho

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1 + bool(self.benign), len(self.columns), SLOTS

    @property
    def deviation(self) -> float:
        return gaussian_deviation(len(self.columns) ** 0.5, self.histogram_rho)

    def answer(self, site: SiteView) -> tuple[Histograms, Categories]:
        table, group = site.table, self._groups(site)
        counts = np.zeros(self.shape, np.int64)
        texts: list[tuple[Texts, NDArray[np.bool_]]] = []
        for index, name in enumerate(self.columns):
            require_open(site, name, [])
            slots = slots_of(table, name)
            counts[:, index] = np.bincount(group * SLOTS + slots, minlength=len(counts) * SLOTS).reshape(
                -1, SLOTS
            )
            counted = (name in self.categorical) | (slots >= TEXTS.start) & (slots < TEXTS.stop)
            values = table.categories(name) if counted.any() else Texts(np.empty(0, np.int32), [])
            texts.append((values, counted))
        return Histograms(rows=gaussian(counts, self.deviation)), self._categories(site, texts)

    def _groups(self, site: SiteView) -> NDArray[np.intp]:
        if not site.label:
            return np.zeros(site.table.rows, np.intp)
        labels, benign = site.table.labels(site.label), set(map(name_key, self.benign))
        return np.array([name_key(name) in benign for name in labels.values], np.intp)[labels.codes]

    def _categories(self, site: SiteView, texts: list[tuple[Texts, NDArray[np.bool_]]]) -> Categories:
        """A row's weight has one length however many texts it has (Gopi et al., "DP set union", 2020)."""
        filled = sum((counted for _, counted in texts), np.zeros(site.table.rows))
        weights = np.floor(_WHOLE / np.sqrt(filled.clip(1)))
        by_column = []
        for name, (values, counted) in zip(self.columns, texts, strict=True):
            codes = values.codes[counted] if values.values else values.codes
            counts = np.bincount(codes, weights[counted], len(values.values)).astype(np.int64)
            noisy = above_threshold(counts, _WHOLE, len(self.columns), self.category_rho) / _WHOLE
            by_column.append(_named(site, name, values.values, noisy, BINS))
        return Categories(by_column=by_column)


def _named(
    site: SiteView, column: str, values: Sequence[str], noisy: NDArray[np.float64], most: int
) -> Counted:
    """Epsilon protects a row and not a device, so addresses and names stay here, however common."""
    rows = site.floor.counts(np.round(noisy))
    passed = sorted((-rows[code], values[code]) for code in np.flatnonzero(rows).tolist() if values[code])
    if not site.allows_text(column):
        passed = [(count, value) for count, value in passed if not private_trait(column, [value])]
    return Counted(names=[value for _, value in passed[:most]], rows=[-count for count, _ in passed[:most]])
