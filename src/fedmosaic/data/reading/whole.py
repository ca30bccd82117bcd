"""All of a file or folder as one table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fedmosaic.data.capacity import admit, release
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading.delimited import Delimited
from fedmosaic.data.reading.folder import sources_of
from fedmosaic.data.reading.gathering import Gathering
from fedmosaic.data.reading.source import Source, Wanted
from fedmosaic.data.reading.window import within
from fedmosaic.data.table import BLANKS, Table, Texts, Values, name_key, parse_number
from fedmosaic.errors import InputError

DEFAULT_OPTIONS = ReadOptions()
_FORMATTED = re.compile(
    r"[-+\u2212]?(?:[1-9]\d{0,2}(?:([,. '\u00a0\u202f\u2019])\d{3})(?:\1\d{3})*(?:[.,]\d+)?|\d+[.,]?\d* ?%)"
    r"|[\u2212\uff0d]\d+[.,\uff0e]?\d*|\d+\uff0e\d+"  # typographic and full-width signs
)
_DEBIT = re.compile(r"\(\d[\d.,]*%?\)|(?!0-)\d[\d.,]*-")
"""A negative as accountants write it. With no other number in its column, it is a code or a range."""
_DOTTED_QUAD = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")


class NoRowsError(InputError):
    """The files are sound, but no row of them was asked for."""


def read_table(
    path: Path, options: ReadOptions = DEFAULT_OPTIONS, *, text: Sequence[str] = (), work: bool = True
) -> Table:
    """Read a file or a folder. Columns named in `text` stay as spelled; others are numbers if they can be.

    With `work`, the rows must also leave enough memory to train on them.
    """
    sources = sources_of(path, options)
    asked = frozenset(map(name_key, text))
    table = _gathered(path, sources, options, asked, work)
    by_hand = any(isinstance(source, Delimited) for source in sources)
    if by_hand:
        _refuse_totals(table)
    columns = {
        name: table.column(name) if name_key(name) in asked else _settled(table, name, by_hand)
        for name in table.names
    }
    kept = {name: column for name, column in columns.items() if not _is_margin(name, column)}
    table = Table(table.source, kept, table.rows, table.times)
    admit(path, table.rows, len(kept), table, work=work)
    return table


def _gathered(
    path: Path, sources: Sequence[Source], options: ReadOptions, text: frozenset[str], work: bool
) -> Table:
    if not (options.since or options.until):
        admit(path, sum(source.stated_rows() for source in sources), len(sources[0].names or ()), work=work)
    while True:
        gathering = Gathering(str(path))
        try:
            for source in sources:
                for batch, times in within(source, Wanted(text), options):
                    gathering.add(batch, times)
                    rows, width, size = gathering.rows, gathering.width, gathering.text_bytes
                    admit(path, rows, width, gathering, work=work, reading=True, text=size)
        except InputError:
            gathering.clear()  # A notebook keeps the traceback, and its next try needs the room.
            raise
        finally:
            release(gathering)
        if not gathering.mixed:
            break
        # Text came after numbers, whose spelling is gone. One more pass settles all such columns.
        text = text.union(gathering.mixed, gathering.text_keys())
    if not gathering.rows:
        raise no_rows(path, options, sources[0].family)
    return gathering.table()


def no_rows(path: Path, options: ReadOptions, family: str) -> NoRowsError:
    if options.since or options.until:
        return NoRowsError(f"{path} has no rows between --since and --until. Widen the window.")
    if family != "table":
        return NoRowsError(
            f"{path} has no rows of the chosen type. Check the log, or choose with --log-type."
        )
    return NoRowsError(f"{path} has no rows. Export it again, with its data.")


def _refuse_totals(table: Table) -> None:
    first = table.column(table.names[0])
    if isinstance(first, Texts) and table.rows > 1:
        last = first.values[first.codes[-1]]
        if (
            name_key(last).rstrip(":") in ("total", "totals", "grand total", "sum")
            and first.counts()[first.codes[-1]] == 1
        ):
            raise InputError(f"{table.source} ends with a row of totals ({last!r}). Remove that row.")


def _settled(table: Table, name: str, by_hand: bool) -> Values:
    """Numbers that a spreadsheet dressed up must not pass for categories."""
    column = table.column(name)
    if not isinstance(column, Texts):
        return column
    formatted = None
    for value in column.values:
        if parse_number(value) is None:
            dressed = _FORMATTED.fullmatch(value) or _DEBIT.fullmatch(value)
            if not by_hand or not dressed or _DOTTED_QUAD.fullmatch(value):
                return column
            formatted = formatted or value
    if formatted:
        if all(_DEBIT.fullmatch(value) or value.casefold() in BLANKS for value in column.values):
            return column
        raise InputError(
            f"{table.source} has formatted numbers, such as {formatted!r} in column {name!r}. "
            "Save them plain, as in -1234.5, with no thousands separators, percent signs or brackets."
        )
    return table.numbers(name)


def _is_margin(name: str, column: Values) -> bool:
    """An empty column with no name, as a trailing separator makes."""
    return name.startswith("unnamed: ") and not isinstance(column, Texts) and bool(np.isnan(column).all())
