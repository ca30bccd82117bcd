"""Tables from data in memory: the same table as the same rows in a CSV file would give."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fedmosaic.data.capacity import admit
from fedmosaic.data.reading.cells import column_of, flattened, narrowed, numbers_if_all, spell, unnested
from fedmosaic.data.reading.source import Wide, check_width, column_names
from fedmosaic.data.reading.times import TIME_NAMES, times_of
from fedmosaic.data.table import Table, Texts, Values, name_key
from fedmosaic.errors import InputError

_FEW_ROWS = 64
"""Up to here, plain lists cost less than a library's calls for each column."""


def from_frame(frame: Any, source: str = "the data frame", text: Sequence[str] = ()) -> Table:
    """Take a pandas, Polars or Arrow frame, a dict of columns, or a list of records.

    Columns named in `text` stay as spelled. A pandas index is not a column.
    """
    return _table(*_columns(frame, source), source, text)


def site_table(frame: Any, source: str, text: Sequence[str]) -> Table:
    """The same for a job, which takes only so many rows."""
    named, rows = _columns(frame, source)
    admit(source, rows, len(named))
    table = _table(named, rows, source, text)
    admit(source, rows, len(table.names), table)
    return table


def _table(named: list[tuple[Any, Any]], rows: int, source: str, text: Sequence[str]) -> Table:
    if any(len(cells) != rows for _, cells in named):
        raise InputError(f"The columns of {source} differ in length. Give each a value for every row.")
    names = column_names((str(name) for name, _ in named), source)
    keys = set(map(name_key, text))
    columns: dict[str, Values] = {}
    timed: dict[str, Wide] = {}
    for name, (_, cells) in zip(names, named, strict=True):
        for part, column in _converted(name, cells, keys, source):
            columns[part] = narrowed(column)
            if name_key(part) in TIME_NAMES:
                timed[part] = column
    check_width(len(columns), source)
    return Table(source, columns, rows, times_of(timed))


def _library(value: Any) -> str:
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow", "narwhals") if name in libraries), "")


def _columns(frame: Any, source: str) -> tuple[list[tuple[Any, Any]], int]:
    if isinstance(frame, Mapping):
        for name, cells in frame.items():
            if isinstance(cells, str | bytes | Mapping) or not hasattr(cells, "__len__"):
                raise InputError(f"Column {name!r} of {source} is not a list. For one row, pass [record].")
        return list(frame.items()), len(next(iter(frame.values()), ()))
    if isinstance(frame, list | tuple) and all(isinstance(record, Mapping) for record in frame):
        return list(flattened(frame, source).items()), len(frame)
    library = _library(frame)
    if library and len(getattr(frame, "shape", ())) == 2:
        check_width(frame.shape[1], source)
    if library == "pandas" and frame.ndim == 2:
        if len(frame) <= _FEW_ROWS:
            return list(zip(frame.columns, frame.to_numpy(object).T.tolist(), strict=True)), len(frame)
        return list(frame.items()), len(frame)
    if library == "polars" and hasattr(frame, "get_columns"):
        return [(series.name, series) for series in frame.get_columns()], len(frame)
    if library == "pyarrow" and hasattr(frame, "column_names"):
        return list(zip(frame.column_names, frame.columns, strict=True)), len(frame)
    raise InputError(
        f"{source} is a {type(frame).__name__}, which has no named columns in memory. "
        "Pass a pandas, Polars or Arrow frame, a dict of columns, or a list of records."
    )


def _converted(name: str, cells: Any, text: set[str], source: str) -> Iterator[tuple[str, Wide]]:
    if not isinstance(cells, list | tuple):
        column = _vector(cells, name_key(name) in text) if len(cells) > _FEW_ROWS else None
        if column is not None:
            yield name, column
            return
        cells = _listed(cells)
    parts = unnested([(name, cells)], source) if dict in set(map(type, cells)) else {name: cells}
    for part, values in parts.items():
        yield part, column_of(values, name_key(part) in text)


def _listed(cells: Any) -> list[Any]:
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        cells = cells.astype("datetime64[us]")  # nanoseconds would become integers
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(cells, method):
            return list(getattr(cells, method)())
    return list(cells)


def _vector(cells: Any, as_text: bool) -> Wide | None:
    """Convert a column with its own library's loops, or return None if it is nested or of mixed types."""
    library = _library(cells)
    if isinstance(cells, np.ndarray):
        if cells.ndim != 1 or cells.dtype.kind not in "biuf":
            return None
        return _coded(*np.unique(cells, return_inverse=True), True) if as_text else cells.astype(np.float64)
    if library == "pandas":
        if cells.dtype.kind in "biuf" and not as_text:
            return np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
        try:
            codes, distinct = cells.factorize(use_na_sentinel=False)
        except TypeError:
            return None
        return _coded(distinct.tolist(), codes, as_text)
    if library == "polars" and not (
        cells.dtype.is_nested() or cells.dtype.is_object() or cells.is_null().all()
    ):
        if cells.dtype.is_numeric() and not as_text:
            return np.asarray(cells.cast(float).to_numpy())
        distinct = cells.unique(maintain_order=True)
        codes = cells.replace_strict(distinct, np.arange(len(distinct)))
        return _coded(distinct.to_list(), codes.to_numpy(), as_text)
    if library == "pyarrow" and not cells.type.num_fields:
        if str(cells.type).startswith(("int", "uint", "float", "double")) and not as_text:
            return np.asarray(cells.to_numpy(zero_copy_only=False), np.float64)
        whole = cells.combine_chunks() if hasattr(cells, "chunks") else cells
        plain = whole.dictionary_decode() if hasattr(whole, "indices") else whole
        coded = plain.dictionary_encode(null_encoding="encode")
        if not coded.indices.null_count:
            return _coded(coded.dictionary.to_pylist(), coded.indices.to_numpy(), as_text)
    return None


def _coded(distinct: Iterable[Any], codes: Any, as_text: bool) -> Wide:
    values = [value if type(value) is str else spell(value) for value in distinct]
    texts = Texts(codes, values).mapped(str.strip)
    return texts if as_text else numbers_if_all(texts)
