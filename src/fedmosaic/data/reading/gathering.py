"""Batches joined into one table, in little more memory than the table itself takes."""

from array import array
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.reading.cells import narrowed
from fedmosaic.data.reading.source import Batch, Wide, check_width
from fedmosaic.data.table import Table, Texts, Values, name_key


class _Numbers:
    def __init__(self, dtype: type[np.float32 | np.float64] = np.float32) -> None:
        self._dtype = np.dtype(dtype)
        self._numbers = array(self._dtype.char)  # grows in place, where joining arrays would copy

    def add(self, numbers: NDArray[np.float32 | np.float64], start: int) -> None:
        self._pad(start)
        self._numbers.frombytes(numbers.view(np.uint8).data)

    def _pad(self, rows: int) -> None:
        if missing := rows - len(self._numbers):
            self._numbers.frombytes(np.full(missing, np.nan, self._dtype).tobytes())

    def finish(self, rows: int) -> NDArray[np.float32 | np.float64]:
        self._pad(rows)
        return np.frombuffer(self._numbers, self._dtype)


class _Texts:
    """Values are matched across batches once, at the end: a dict of millions of ids would dwarf them."""

    def __init__(self) -> None:
        self._codes = array("i")
        self._values: list[str] = []

    def add(self, texts: Texts, start: int) -> None:
        self._pad(start)
        self._codes.frombytes((texts.codes + len(self._values)).view(np.uint8).data)
        self._values += texts.values

    def _pad(self, rows: int) -> None:
        if missing := rows - len(self._codes):
            self.add(Texts(np.zeros(missing, np.int32), [""]), len(self._codes))

    def finish(self, rows: int) -> Texts:
        self._pad(rows)
        codes, values = np.frombuffer(self._codes, np.int32), self._values
        hashes = np.fromiter(map(hash, values), np.int64, len(values))
        hashes.sort()
        shared = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
        del hashes
        if not shared:
            return Texts(codes, _packed(values))
        recode, repeated, kept = array("i"), dict[str, int](), 0
        for value in values:
            code = repeated.setdefault(value, kept) if hash(value) in shared else kept
            recode.append(code)
            if code == kept:
                values[kept] = value
                kept += 1
        del values[kept:]
        return Texts(np.frombuffer(recode, np.int32)[codes], _packed(values))


def _packed(values: list[str]) -> Sequence[str]:
    """Millions of ids take a quarter of the memory in an array that they take as Python strings."""
    return values if len(values) < 100_000 else cast(Sequence[str], np.array(values, np.dtypes.StringDType()))


class Gathering:
    """Columns are united by name, and are blank in the batches that lack them."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.rows = 0
        self.text_bytes = 0
        self.mixed: set[str] = set()
        """Keys of the columns that came as numbers in some batches and as text in others."""
        self._names: dict[str, str] = {}
        self._columns: dict[str, _Numbers | _Texts] = {}
        self._times: _Numbers | None = None

    @property
    def width(self) -> int:
        return len(self._columns)

    def add(self, batch: Batch, times: NDArray[np.float64] | None) -> None:
        self.mixed.update(map(name_key, batch.strays))
        for name, column in batch.columns.items():
            self._add(name, column)
        check_width(self.width, self.source)
        if times is not None:
            self._times = self._times or _Numbers(np.float64)
            self._times.add(times, self.rows)
        self.rows += batch.rows

    def _add(self, name: str, column: Wide) -> None:
        key = name_key(name)
        if key not in self._columns:
            self._names[key] = name
            self._columns[key] = _Texts() if isinstance(column, Texts) else _Numbers()
        gathered, values = self._columns[key], narrowed(column)
        match gathered, values:
            case _Texts(), Texts():
                gathered.add(values, self.rows)
                self.text_bytes += sum(map(len, values.values))
            case _Numbers(), np.ndarray():
                gathered.add(values, self.rows)
            case _:
                self.mixed.add(key)

    def clear(self) -> None:
        self._columns.clear()
        self._times = None

    def text_keys(self) -> Iterable[str]:
        return (key for key, column in self._columns.items() if isinstance(column, _Texts))

    def table(self) -> Table:
        columns: dict[str, Values] = {}
        for key, name in self._names.items():
            column = self._columns.pop(key).finish(self.rows)
            columns[name] = column if isinstance(column, Texts) else column.astype(np.float32, copy=False)
        times = self._times.finish(self.rows).astype(np.float64, copy=False) if self._times else None
        return Table(self.source, columns, self.rows, times)
