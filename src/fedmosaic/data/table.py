"""Rows in memory, by column, with one canonical form for each value however a file spelled it."""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_CLASSES, MAX_COLUMNS

BLANKS = frozenset(
    {"", "-", "(empty)", "null", "na", "n/a", "#n/a", "\\n", "?", "#div/0!", "#num!", "#value!"}
)
TRUTHS = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}


def _tidy(text: str) -> str:
    """Single spaces, and accents in one form: some systems write the letter and its accent apart."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def name_key(name: str) -> str:
    """What makes two column or class names the same: case and spacing do not count."""
    return _remembered_key(name) if len(name) <= _USUAL_NAME else _key(name)


def _key(name: str) -> str:
    return _tidy(name).casefold()


# Asked for each column of each batch. A server is asked for any name too, so long ones are not kept.
_remembered_key = lru_cache(4 * MAX_COLUMNS)(_key)
_USUAL_NAME = 200


@dataclass(frozen=True)
class Texts:
    """A text column: each row's index into the distinct values. A blank is the value ''."""

    codes: NDArray[np.int32]
    values: Sequence[str]

    def mapped(self, change: Callable[[str], str]) -> "Texts":
        index: dict[str, int] = {}
        recode = np.array([index.setdefault(change(value), len(index)) for value in self.values], np.int32)
        return Texts(recode[self.codes], list(index))

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.values))


Values = NDArray[np.float32] | Texts


def parse_number(text: str) -> float | None:
    """The number that a cell spells, NaN for a blank or an infinity, or None if it is text."""
    word = text.strip().casefold()
    if word in BLANKS:
        return math.nan
    try:
        number = float(word)
    except ValueError:
        return TRUTHS.get(word)
    return number + 0.0 if abs(number) <= 3.4e38 else math.nan


def _spell(number: float) -> str:
    return "" if math.isnan(number) else np.format_float_positional(np.float32(number), trim="-")


def _category(text: str) -> str:
    number = parse_number(text)
    return _tidy(text) if number is None else _spell(number)


def class_name(text: str) -> str:
    """A label as spelled, but for spacing and `1.0` for `1`. '-' is a class: IoT-23 marks benign so."""
    name = _tidy(text)
    try:
        number = float(name)
    except ValueError:
        return name
    return "" if math.isnan(number) else str(int(number)) if number.is_integer() else name


class Table:
    """Named columns of equal length. Numbers are float32, with NaN for blanks and infinities."""

    def __init__(
        self, source: str, columns: Mapping[str, Values], rows: int, times: NDArray[np.float64] | None = None
    ) -> None:
        self.source = source
        """What messages call these rows: a path, as a rule."""
        self.rows = rows
        self.times = times
        """Each row's time in seconds since 1970, if the rows have one."""
        self.names = list(columns)
        self._columns = {name_key(name): values for name, values in columns.items()}

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._columns

    def column(self, name: str) -> Values:
        if name not in self:
            raise InputError(f"{self.source} has no column {name!r}. Add it, or check its spelling.")
        return self._columns[name_key(name)]

    def numbers(self, name: str) -> NDArray[np.float32]:
        """The column as numbers. Text that spells no number counts as blank."""
        column = self.column(name)
        if not isinstance(column, Texts):
            return column
        parsed = (parse_number(value) for value in column.values)
        return np.array([math.nan if number is None else number for number in parsed], np.float32)[
            column.codes
        ]

    def categories(self, name: str) -> Texts:
        """The column as categories: `0` and `0.0` are one value, and every spelling of a blank is ''."""
        return self._texts(name).mapped(_category)

    def labels(self, name: str) -> Texts:
        """The column as class names, with '' for a row that has no label."""
        return self._texts(name).mapped(class_name)

    def classes(self, name: str) -> Texts:
        """As `labels`, but a column of ids is refused before its millions of values are spelled."""
        texts, keys = self._texts(name), {""}
        for value in texts.values:
            keys.add(name_key(class_name(value)))
            if len(keys) > 1 + MAX_CLASSES:
                raise InputError(
                    f"{self.source}: column {name!r} has over {MAX_CLASSES} different values, which is "
                    "the limit on classes. Name the column of classes with --label."
                )
        return texts.mapped(class_name)

    def take(self, rows: NDArray[np.intp], source: str) -> "Table":
        """Some of the rows, with no trace of the values that only the others have."""
        columns: dict[str, Values] = {}
        for name in self.names:
            column = self.column(name)
            if isinstance(column, Texts):
                used, codes = np.unique(column.codes[rows], return_inverse=True)
                columns[name] = Texts(codes.astype(np.int32), [column.values[code] for code in used.tolist()])
            else:
                columns[name] = column[rows]
        return Table(source, columns, len(rows), None if self.times is None else self.times[rows])

    def _texts(self, name: str) -> Texts:
        column = self.column(name)
        if isinstance(column, Texts):
            return column
        distinct, codes = np.unique(column, return_inverse=True)
        return Texts(codes.astype(np.int32), [_spell(number) for number in distinct.tolist()])
