"""Bulk reading with DuckDB, whose results arrive as Arrow buffers that NumPy views without a copy."""

import glob
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.reading.cells import trimmed
from fedmosaic.data.reading.source import Batch
from fedmosaic.data.table import BLANKS, TRUTHS, Texts

_OPENING = threading.Lock()
_BATCH_CELLS = 2**20


class EngineError(Exception):
    """DuckDB did not accept the file."""


@dataclass(frozen=True)
class Output:
    name: str
    sql: str
    kind: Literal["text", "number", "number or stray"]
    """NULL is a blank, but in the last kind it stands for a cell of text."""


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    return literal(glob.escape(str(path.absolute())))


def number_sql(text: str) -> str:
    """`parse_number` in SQL: NULL where the cell is text."""
    spelled = dict.fromkeys(sorted(BLANKS), "nan") | {word: str(truth) for word, truth in TRUTHS.items()}
    words, numbers = (
        ",".join(f'"{word}"' for word in spelled).replace("\\", "\\\\"),
        ",".join(spelled.values()),
    )
    position = f"list_position({literal(f'[{words}]')}::VARCHAR[], lower(trim(coalesce({text}, ''))))"
    return f"coalesce(try_cast({text} AS DOUBLE), ('[{numbers}]'::DOUBLE[])[{position}])"


@cache
def _database(process: int) -> Any:
    """One for each process: opening it takes longer than reading a small file."""
    import duckdb

    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            # Each thread has a stack and buffers from the start, so memory would grow with the cores.
            "threads": min(os.cpu_count() or 1, 4),
            "async_threads": 8,
        }
    )
    database.execute("SET enable_external_file_cache = false")
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL read_ahead_depth = 0")
    return database


@contextmanager
def cursor() -> Iterator[Any]:
    import duckdb

    with _OPENING:
        opened = _database(os.getpid()).cursor()
    try:
        yield opened
    except (duckdb.Error, RuntimeError, UnicodeError) as error:  # nanoarrow raises RuntimeError mid-stream
        # Its later lines may quote the file, and a log may well speak of memory.
        fault = MemoryError if "Out of Memory Error" in str(error).partition("\n")[0] else EngineError
        raise fault(str(error)) from error
    finally:
        opened.close()


def scan(outputs: Sequence[Output], rows_sql: str) -> Iterator[Batch]:
    """Run `SELECT outputs FROM rows_sql`, in order."""
    import nanoarrow  # type: ignore[import-untyped, unused-ignore]

    selected = [
        f"coalesce({one.sql}, ''), hash(coalesce({one.sql}, ''))" if one.kind == "text" else one.sql
        for one in outputs
    ]
    with cursor() as opened:
        result = opened.sql(f"SELECT {', '.join(selected) or 1} FROM {rows_sql}")
        # `__arrow_c_stream__` makes batches of 131,072 rows, which are 2 GB of a wide file.
        rows = min(max(_BATCH_CELLS // max(len(outputs), 1), 2048), 2**17)
        with nanoarrow.c_array_stream(result._submit("stream", rows).arrow_capsule()) as stream:
            for chunk in stream:
                batch = Batch(len(chunk), {})
                arrays = iter(chunk.view().children)
                for output in outputs:
                    array = next(arrays)
                    if output.kind == "text":
                        batch.columns[output.name] = _texts(array, _view(next(arrays), np.uint64))
                        continue
                    batch.columns[output.name] = _numbers(array)
                    if array.null_count and output.kind == "number or stray":
                        batch.strays.append(output.name)
                yield batch


def _view(array: Any, dtype: type[np.generic], extra: int = 0) -> NDArray[Any]:
    return np.frombuffer(array.buffer(1), dtype)[array.offset : array.offset + len(array) + extra]


def _numbers(array: Any) -> NDArray[np.float64]:
    numbers = _view(array, np.float64)
    if not array.null_count:
        return numbers
    valid = np.unpackbits(np.frombuffer(array.buffer(0), np.uint8), bitorder="little")
    return np.where(valid[array.offset : array.offset + len(array)], numbers, np.nan)


def _texts(array: Any, hashes: NDArray[np.uint64]) -> Texts:
    """Tell values apart by their 64-bit hashes, so that only the distinct ones become Python strings."""
    ordered = np.sort(hashes)
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    codes = np.searchsorted(distinct, hashes)
    first = np.empty(len(distinct), np.intp)
    first[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    order = np.argsort(first)
    recode = np.empty(len(order), np.int32)
    recode[order] = np.arange(len(order))
    offsets, data, rows = _view(array, np.int32, extra=1), bytes(array.buffer(2)), first[order]
    spans = zip(offsets[rows].tolist(), offsets[rows + 1].tolist(), strict=True)
    return trimmed(recode[codes], [data[start:end].decode() for start, end in spans])
