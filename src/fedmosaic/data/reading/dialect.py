"""How a delimited file is laid out: its separator, where its header is, and its decimal mark.

DuckDB's sniffer is not asked. It may take uneven first rows for a title, and skip them in silence.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from fedmosaic.data.reading.source import check_width
from fedmosaic.data.table import name_key, parse_number
from fedmosaic.errors import InputError

COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")
_POINT_NUMBER = re.compile(r"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1,234 or 1.234: the mark may be a decimal one, or may set off thousands."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: list[str]
    skip: int
    """Lines before the first row."""
    decimal: Literal[".", ",", "either"]
    sample: list[list[str]]


def dialect_of(head: Sequence[str], columns: Sequence[str], source: object) -> Dialect:
    separator = max(",\t;|", key=lambda one: _fit(_rows(head[:30], one)))
    rows = _rows(head, separator)
    if not rows:
        raise InputError(f"{source} is empty. Export it again.")
    width = _usual_width(rows)
    check_width(width, source)
    start = next((at for at, (_, row) in enumerate(rows) if not _is_title(row, width)), 0)
    (end, first), below = rows[start], [row for _, row in rows[start + 1 :]]
    if not columns or sorted(map(name_key, columns)) == sorted(map(name_key, first)):
        if not columns and _is_data(first, below):
            raise InputError(f"{source} has no header. Name its {len(first)} columns with --columns a,b,c.")
        if len(below) > 2 and _is_second_header(first, below):
            raise InputError(
                f"{source}, line {rows[start + 1][0]}, has only text above columns of numbers. "
                "If it gives units or more headings, remove it."
            )
        return Dialect(separator, first, end, _decimal(below, separator), below)
    if len(columns) != len(first):
        raise InputError(f"{source} has {len(first)} columns, but --columns names {len(columns)}. Name each.")
    if _is_header(first, below):
        raise InputError(f"{source} has a header of its own, on line {end}. Leave out --columns.")
    # With no header to mark the start, a sparse row is a row: only one of another width is a title.
    start = next(at for at, (_, row) in enumerate(rows) if at == start or not _is_bare_title(row, width))
    sample = [row for _, row in rows[start:]]
    return Dialect(
        separator, list(columns), start and rows[start - 1][0], _decimal(sample, separator), sample
    )


def _rows(lines: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    """The first rows that are not empty, each with the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, list(map(str.strip, row))) for row in reader)
    return list(islice((row for row in rows if any(row[1])), 100))


def _usual_width(rows: Sequence[tuple[int, list[str]]]) -> int:
    counts = Counter(len(row) for _, row in rows)
    return max(counts, key=lambda width: (counts[width] * (1 if width > 1 else 0.3), width))


def _fit(rows: Sequence[tuple[int, list[str]]]) -> tuple[int, int]:
    width = _usual_width(rows) if rows else 1
    return (sum(len(row) == width for _, row in rows), width) if width > 1 else (0, 0)


def _is_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and parse_number(cell.replace(",", ".")) is not None


def _is_title(row: Sequence[str], width: int) -> bool:
    filled = sum(map(bool, row))
    if width == 1 or _is_number(row[0]) or (len(row) == width and not row[0] and filled == width - 1):
        return False
    return 2 * filled <= width or (row[0].startswith("#") and len(row) != width)


def _is_bare_title(row: Sequence[str], width: int) -> bool:
    return len(row) != width and (len(row) == 1 or row[0].startswith("#"))


def _over_numbers(first: Sequence[str], below: Sequence[Sequence[str]]) -> list[str]:
    """The cells of the first row that stand above a column of numbers."""
    columns = zip(first, zip(*below[:20], strict=False), strict=False)
    return [
        top
        for top, cells in columns
        if any(map(_is_number, cells))
        and all(_is_number(one) or parse_number(one) is not None for one in cells)
    ]


def _is_header(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    tops = _over_numbers(first, below)
    return 2 * sum(not _is_number(top) and parse_number(top) is None for top in tops) > len(tops)


def _is_second_header(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    second = below[0]
    if second == first or len(second) != len(first) or any(map(_is_number, second)):
        return False
    return any(parse_number(top) is None for top in _over_numbers(second, below[1:]))


def _is_data(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    numbers = [cell for cell in first if _is_number(cell)]
    if len(numbers) > 2 and numbers == [str(index) for index in range(len(numbers))]:
        return False  # as pandas names the columns of an array
    if numbers:
        return not _is_header(first, below)
    others = [row for row in below if row[1:] != first[1:]]
    recurring = sum(bool(top) and top in cells for top, *cells in zip(first, *others, strict=False))
    return 2 * recurring >= len(first)


def _decimal(rows: Sequence[Sequence[str]], separator: str) -> Literal[".", ",", "either"]:
    cells = {cell for row in rows for cell in row}
    commas = [cell for cell in cells if "," in cell and COMMA_NUMBER.fullmatch(cell)]
    if separator != ";" and all(map(GROUPED.fullmatch, commas)):
        return "."
    if any(_POINT_NUMBER.fullmatch(cell) and not GROUPED.fullmatch(cell) for cell in cells):
        return "."
    return "," if commas else "either"
