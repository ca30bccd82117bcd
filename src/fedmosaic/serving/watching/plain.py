"""Runs of plain lines from a CSV or Zeek log, cut into columns by kernels.

The readers' grammars make an object of each cell, and DuckDB takes only whole files. A run with anything
unusual in it is declined whole, and the grammar judges it.
"""

import codecs
import secrets

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.reading.cells import numbers_if_all, trimmed
from fedmosaic.data.reading.delimited import Delimited
from fedmosaic.data.reading.source import Batch, Wanted, Wide
from fedmosaic.data.reading.zeek import Zeek
from fedmosaic.data.table import Texts, parse_number
from fedmosaic.numerics.kernels import kernel, lean_kernel
from fedmosaic.serving.digits import Bytes, byte_at, number_at

Bounds = NDArray[np.int32]
"""(rows, columns, 2): where each cell starts and ends."""

_NEWLINE, _RETURN, _QUOTE, _COMMENT, _BLANK = b'\n\r"#-'
_NO_QUOTE = -1
_MIXER = np.uint64(secrets.randbits(64) | 1)
"""Secret, so that no sender of traffic can make a log's values collide."""


class PlainLines:
    def __init__(self, source: Delimited | Zeek, wanted: Wanted) -> None:
        self._names = names = source.names
        self._texts = [at for at, name in enumerate(names) if name in wanted and wanted.as_text(name)]
        self._numbers = [at for at, name in enumerate(names) if name in wanted and not wanted.as_text(name)]
        # A row is told from a header, and from an empty line, by having a number.
        self._possible = bool(self._numbers) and all(parse_number(names[at]) is None for at in self._numbers)
        if isinstance(source, Delimited):
            self._marks = ord(source.dialect.separator), _QUOTE
            self._possible &= source.dialect.decimal == "."
        else:
            self._marks = ord("\t"), _NO_QUOTE

    def batch(self, content: bytes) -> Batch | None:
        """None unless every line is a row of the right width, with a number, and simply quoted if at all."""
        rows, width = content.count(b"\n"), len(self._names)
        whole = content.endswith(b"\n") and not content.startswith(codecs.BOM_UTF8)
        if not self._possible or not whole or rows * width > len(content):
            return None
        text, bounds = np.frombuffer(content, np.uint8), np.empty((rows, width, 2), np.int32)
        if not _cut(text, *self._marks, bounds):
            return None
        numbers, odd = _numbers(text, bounds, np.array(self._numbers))
        if np.isnan(numbers).all(axis=0).any():
            return None
        columns: dict[str, Wide] = {self._names[at]: _texts(text, bounds, at) for at in self._texts}
        for at, values, is_odd in zip(self._numbers, numbers, odd, strict=True):
            columns[self._names[at]] = numbers_if_all(_texts(text, bounds, at)) if is_odd else values
        return Batch(rows, columns)


def _texts(text: Bytes, bounds: Bounds, column: int) -> Texts:
    codes, lines = _distinct(text, bounds, column, _MIXER)
    return trimmed(codes, lines.tobytes().decode(errors="replace").split("\n")[:-1])


@lean_kernel
def _cut(text: Bytes, separator: int, quote: int, bounds: Bounds) -> bool:
    """Fill `bounds`, which has a row for each line end. No loop passes one, so none leaves the text."""
    at = 0
    for row in range(len(bounds)):
        if byte_at(text, at) == _COMMENT:
            return False
        for column in range(bounds.shape[1]):
            quoted = byte_at(text, at) == quote
            start = at = at + quoted
            closing = quote if quoted else separator
            while byte_at(text, at) not in (closing, quote, _NEWLINE, _RETURN):
                at += 1
            if quoted and byte_at(text, at) != quote:
                return False
            bounds[row, column, 0], bounds[row, column, 1] = start, at
            at += quoted
            last = column == bounds.shape[1] - 1
            at += last and byte_at(text, at) == _RETURN
            if byte_at(text, at) != (_NEWLINE if last else separator):
                return False
            at += 1
    return True


@kernel
def _numbers(
    text: Bytes, bounds: Bounds, columns: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """(columns, rows), and for each column whether it has a cell that is no plain number or blank."""
    numbers, odd = np.empty((len(columns), len(bounds))), np.zeros(len(columns), np.bool_)
    for row in range(len(bounds)):
        for index in range(len(columns)):
            start, end = int(bounds[row, columns[index], 0]), bounds[row, columns[index], 1]
            number, reached = number_at(text, start)
            if reached != end:
                number = np.nan
                odd[index] |= end > start + (text[start] == _BLANK)
            numbers[index, row] = number
    return numbers, odd


@kernel
def _distinct(text: Bytes, bounds: Bounds, column: int, mixer: np.uint64) -> tuple[NDArray[np.int32], Bytes]:
    """Each row's index among the column's distinct values, and those values, each on a line."""
    rows, bits = len(bounds), int(np.log2(len(bounds))) + 2
    codes, slots = np.empty(rows, np.int32), np.full(1 << bits, -1, np.int32)
    lines, starts, count = np.empty(len(text), np.uint8), np.zeros(rows + 1, np.int64), 0
    for row in range(rows):
        start, size = bounds[row, column, 0], bounds[row, column, 1] - bounds[row, column, 0]
        # Written as the next value, and kept if it proves new.
        new, mixed = starts[count], mixer
        for at in range(size):
            lines[new + at] = text[start + at]
            mixed = (mixed ^ (mixed >> np.uint64(32)) ^ np.uint64(text[start + at])) * mixer
        lines[new + size] = _NEWLINE
        slot = int(np.int64(mixed >> np.uint64(64 - bits)))
        while slots[slot] >= 0:
            known, same = starts[slots[slot]], 0
            while same <= size and lines[known + same] == lines[new + same]:
                same += 1
            if same > size:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], starts[count + 1], count = count, new + size + 1, count + 1
        codes[row] = slots[slot]
    return codes, lines[: starts[count]]
