"""A request's cells, checked against the model's columns and laid out so that requests are cheap to join."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic_core import from_json

from fedmosaic.data.reading.cells import column_of, narrowed, spell
from fedmosaic.data.schema import Column, Schema
from fedmosaic.data.table import Table, Texts, name_key, parse_number
from fedmosaic.errors import InputError
from fedmosaic.serving.server.settings import MAX_REQUEST_ROWS

OUTPUTS = {
    "prediction": "BYTES",
    "confidence": "FP32",
    "probabilities": "FP32",
    "unfamiliar": "BOOL",
    "alert": "BOOL",
}

Cells = Sequence[Any] | NDArray[Any]


@dataclass(frozen=True, slots=True)
class Rows:
    count: int
    numbers: NDArray[np.float64]
    """(columns of numbers, rows)."""
    categories: list[Sequence[str]]


class Inputs:
    """The columns that a model takes."""

    def __init__(self, schema: Schema) -> None:
        self.columns = {column.name: column for column in schema.columns}
        self._by_key = {name_key(column.name): column for column in schema.columns}
        self._numbers = [column for column in schema.columns if column.type == "number"]
        self._categories = [column.name for column in schema.columns if column.type == "category"]
        # Ports are categories too, so only a column that never held a number refuses one.
        self._words = {
            column.name
            for column in schema.columns
            if column.categories and all(parse_number(name) is None for name in column.categories)
        }

    def find(self, name: str) -> Column | None:
        return self.columns.get(name) or self._by_key.get(name_key(name))

    def rows(self, cells: Mapping[str, Cells], count: int) -> Rows:
        """From `count` cells for each column, under the model's name for it. What passes can be scored."""
        if len(cells) < len(self.columns):
            missing = ", ".join(repr(name) for name in self.columns if name not in cells)
            raise InputError(f"The request lacks {missing}. Send every column, with null for a blank.")
        # Several times as fast as NumPy on lists, and it takes nothing but numbers.
        pack = struct.Struct(f"{count}d").pack
        packed = []
        for column in self._numbers:
            values = cells[column.name]
            try:
                packed.append(values.astype(float).tobytes() if type(values) is np.ndarray else pack(*values))
            except struct.error:
                packed.append(_parsed(column, values).tobytes())
        numbers = np.frombuffer(b"".join(packed)).reshape(len(packed), count)
        categories = [_spelled(name, cells[name], name in self._words) for name in self._categories]
        return Rows(count, numbers, categories)

    def table(self, parts: Sequence[Rows]) -> Table:
        numbers = narrowed(np.concatenate([part.numbers for part in parts], axis=1))
        assert not isinstance(numbers, Texts)
        columns = {column.name: values for column, values in zip(self._numbers, numbers, strict=True)}
        for index, name in enumerate(self._categories):
            cells = list(chain.from_iterable(part.categories[index] for part in parts))
            columns[name] = column_of(cells, as_text=True)
        return Table("The request", columns, numbers.shape[1])


def _spelled(name: str, cells: Cells, words: bool) -> Sequence[str]:
    if isinstance(cells, np.ndarray):
        distinct, codes = np.unique(cells, return_inverse=True)
        spelled: list[str] = np.array(_spelled(name, list(distinct), words), object)[codes].tolist()
        return spelled
    if (kinds := set(map(type, cells))) == {str}:
        return list(cells)
    if dict in kinds:
        raise InputError(f"{name!r} holds an object. Send text for each row.")
    numeric = {kind for kind in kinds if kind in (int, float) or issubclass(kind, np.number)}
    # A data frame takes a column of blanks for numbers.
    if words and numeric and any(type(cell) in numeric and cell == cell for cell in cells):
        raise InputError(f"{name!r} holds a number, where the model takes text. Send null for a blank.")
    return list(map(spell, cells))


def _parsed(column: Column, cells: Cells) -> NDArray[np.float64]:
    """Numbers among blanks or spelled as text, read as they would be from a file."""
    if not {list, dict}.isdisjoint(map(type, cells)):
        raise InputError(f"{column.name!r} holds a list or an object. Send one number for each row.")
    values = column_of(list(cells), as_text=False)
    if not isinstance(values, Texts):
        return values
    if not column.stray_text:
        raise InputError(f"{column.name!r} holds text, where the model takes numbers. Send null for a blank.")
    return Table("The request", {column.name: values}, len(cells)).numbers(column.name).astype(np.float64)


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        request = orjson.loads(body)
    except ValueError:
        try:  # NaN is not JSON, but Python clients send it for a blank. A slower parser takes it.
            request = from_json(body, allow_inf_nan=True)
        except ValueError as error:
            raise InputError(f"The body is not JSON: {error}.") from error
    if type(request) is not dict:
        raise InputError("The body must be a JSON object.")
    return request


class TooLargeError(InputError):
    pass


def check_count(rows: int) -> None:
    if rows > MAX_REQUEST_ROWS:
        raise TooLargeError(f"The request has more than {MAX_REQUEST_ROWS:,} rows. Send them in parts.")


def check_output(name: object) -> str:
    if type(name) is not str or name not in OUTPUTS:
        raise InputError(f"'outputs' names {name!r:.80}. Choose from {', '.join(OUTPUTS)}.")
    return name
