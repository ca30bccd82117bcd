"""From Python values, as a parser or a caller hands them over, to columns."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.reading.source import Batch, Wanted, Wide, check_width
from fedmosaic.data.table import Texts, Values, name_key, parse_number

Cells = dict[str, Sequence[Any]]
"""Each column's values, by name."""
_LISTS = (list, tuple, np.ndarray)


def batch_of(cells: Cells, rows: int, wanted: Wanted, lines: Sequence[int] | None = None) -> Batch:
    columns = {name: column_of(one, wanted.as_text(name)) for name, one in cells.items() if name in wanted}
    return Batch(rows, columns, lines)


def column_of(cells: Sequence[Any], as_text: bool) -> Wide:
    """Numbers if every cell is a number or a blank, else text."""
    if not as_text:
        try:
            numbers = np.array(cells, np.float64)
            if numbers.ndim == 1:
                return numbers
        except (ValueError, TypeError, OverflowError):
            pass
    if set(map(type, cells)) != {str}:
        cells = [cell if type(cell) is str else "" if cell is None else spell(cell) for cell in cells]
    index = {value: code for code, value in enumerate(dict.fromkeys(cells))}
    texts = trimmed(np.fromiter(map(index.__getitem__, cells), np.int32, len(cells)), list(index))
    return texts if as_text else numbers_if_all(texts)


def trimmed(codes: NDArray[np.int32], values: list[str]) -> Texts:
    texts = Texts(codes, values)
    return texts if list(map(str.strip, values)) == values else texts.mapped(str.strip)


def numbers_if_all(texts: Texts) -> Wide:
    numbers = []
    for value in texts.values:
        if (number := parse_number(value)) is None:
            return texts
        numbers.append(number)
    return np.array(numbers, np.float64)[texts.codes]


def narrowed(column: Wide) -> Values:
    """As a table holds it: float32, with NaN for infinities and 0 for -0."""
    if isinstance(column, Texts):
        return column
    with np.errstate(over="ignore"):
        numbers = column.astype(np.float32)
    numbers[np.abs(numbers) > 3.4e38] = np.nan
    numbers += 0
    return numbers


def spell(cell: Any) -> str:
    """A value as a CSV file would hold it. A list is joined with commas, as in Zeek's own logs."""
    if type(cell) is str:
        return cell
    if cell is None:
        return ""
    if isinstance(cell, _LISTS):
        return ",".join(map(spell, cell))
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, dict):
        return json.dumps(cell, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    text = str(cell)
    return "" if text in ("nan", "NaT", "<NA>") and not isinstance(cell, str) else text


def flattened(records: Sequence[Mapping[Any, Any]], source: object, prefix: str = "") -> Cells:
    """Records by column. Nested objects become columns such as `alert.severity`."""
    keys = dict.fromkeys(chain.from_iterable(records))
    check_width(len(keys), source)
    columns: Iterable[Sequence[Any]]
    if len(keys) > 1 and sum(map(len, records)) == len(keys) * len(records):
        columns = zip(*map(itemgetter(*keys), records), strict=True)
    else:
        # Most of EVE's fields are in few of its records, so go by the cells that are there.
        sparse: dict[Any, list[Any]] = {key: [None] * len(records) for key in keys}
        for row, record in enumerate(records):
            for key, cell in record.items():
                sparse[key][row] = cell
        columns = sparse.values()
    return unnested(zip((f"{prefix}{key}" for key in keys), columns, strict=True), source)


def unnested(columns: Iterable[tuple[str, Sequence[Any]]], source: object) -> Cells:
    flat: Cells = {}
    names: dict[str, str] = {}
    for outer, cells in columns:
        parts: Cells = {outer: cells}
        if dict in set(map(type, cells)):
            rest = [None if type(cell) is dict else cell for cell in cells]
            parts = flattened([cell if type(cell) is dict else {} for cell in cells], source, f"{outer}.")
            if rest.count(None) < len(rest):
                parts[outer] = rest
        for spelled, part in parts.items():
            name = " ".join(spelled.split()) or f"unnamed: {len(flat)}"
            name = names.setdefault(name_key(name), name)
            if name in flat:
                name, part = _united(name, flat, part)
            flat[name] = part
        check_width(len(flat), source)
    return flat


def _united(name: str, flat: Cells, cells: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Two spellings of a key are one column, unless some record uses both."""
    while name in flat:
        pairs = list(zip(flat[name], cells, strict=True))
        if all(first is None or second is None for first, second in pairs):
            return name, [second if first is None else first for first, second in pairs]
        name += ".1"
    return name, cells
