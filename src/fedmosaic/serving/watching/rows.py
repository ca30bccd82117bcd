"""Lines to rows, by the readers' own grammars, with bad lines skipped and new headers taken up."""

import io
import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from fedmosaic.data.labelling.flows import FIELD_COLUMNS
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading.delimited import Delimited
from fedmosaic.data.reading.formats import open_source
from fedmosaic.data.reading.gathering import Gathering
from fedmosaic.data.reading.json_records import JsonRecords
from fedmosaic.data.reading.lines import LineSource
from fedmosaic.data.reading.source import Batch, Wanted
from fedmosaic.data.reading.stream import Excerpt
from fedmosaic.data.reading.streaming import lacking, mostly_missing, named
from fedmosaic.data.reading.suricata import family_of
from fedmosaic.data.reading.times import TIME_NAMES, times_of
from fedmosaic.data.reading.window import Timed, taken
from fedmosaic.data.reading.zeek import Zeek
from fedmosaic.data.schema import Schema
from fedmosaic.data.table import Table, Texts, name_key
from fedmosaic.errors import InputError
from fedmosaic.serving.watching.plain import PlainLines

log = logging.getLogger("fedmosaic")

_SAMPLE_LINES = 100
_PIECES = 16
_NO_NUMBERS = str.maketrans("", "", "0123456789.-,;|\t")
_CELL_ENDS = re.compile(r'[,\t;|"]')


class Rows:
    def __init__(
        self, path: Path, options: ReadOptions, schema: Schema, head: str, bad_lines: int, proven: list[str]
    ) -> None:
        """`proven` has the columns that this log is known to suit."""
        self.head = head
        """The lines that gave the format. A truncated log goes on without a header."""
        self.bad_lines = bad_lines
        self._path, self._options = path, options
        self.names = [column.name for column in schema.columns]
        self._keys = frozenset(map(name_key, self.names))
        self._text = [one.name for one in schema.columns if one.type == "category" or one.stray_text]
        self._numbers = [name for name in self.names if name not in self._text]
        self._extra = frozenset(FIELD_COLUMNS).difference(self._keys)
        self._wanted = Wanted(
            self._extra.union(map(name_key, self._text)), self._extra.union(self._keys, TIME_NAMES)
        )
        self._source: LineSource | None = None
        self._plain: PlainLines | None = None
        if head:
            self._adopt(self._open([head]))
        self._proven = self.names == proven
        self._present: set[str] = set()

    def read(self, first: int, content: bytes) -> Table:
        """`content` is whole lines, from line `first` on."""
        gathering = Gathering(str(self._path))
        for timed in self._read_plain(first, content) or self._read_any(first, content):
            gathering.add(*timed)
        return gathering.table()

    def _read_plain(self, first: int, content: bytes) -> list[Timed]:
        if first > 1 and self._source and self._plain and (batch := self._plain.batch(content)):
            with suppress(InputError):  # Only the grammar knows the line.
                return [self._typed(self._source, batch)]
        return []

    def _read_any(self, first: int, content: bytes) -> list[Timed]:
        # A byte that is not UTF-8 must not hide its row from the model.
        lines = io.StringIO(content.decode("utf-8-sig", "replace"), newline="\n").readlines()
        headers = self._headers(lines)
        parsed: list[Timed] = []
        for start, end in pairwise(sorted({0, *headers, len(lines)})):
            part = lines[start:end]
            if start in headers:
                self._take_header(part)
            elif (first == 1 and not headers) or not self._source:
                self._recognise(part, header_follows=bool(headers))
            parsed += self._parse(part, first + start)
        return self._with_columns(parsed)

    def _headers(self, lines: Sequence[str]) -> list[int]:
        found = [at for at, line in enumerate(lines) if line.startswith("#fields\t")]
        if found or (self._source and not isinstance(self._source, Delimited)):
            return found
        # Without its numbers, even a wide log is little to search once for each column.
        text = "".join(lines).casefold().translate(_NO_NUMBERS)
        words = sorted((key.split()[0].translate(_NO_NUMBERS) for key in self._keys), key=len)
        if 2 * sum(word in text for word in words) < len(words):
            return []
        shortest = sum(map(len, words[: len(words) // 2]))
        return [
            at
            for at, (line, letters) in enumerate(zip(lines, text.split("\n"), strict=False))
            if len(letters) >= shortest
            and not line.startswith("{")
            and 2 * len(self._keys.intersection(map(name_key, _CELL_ENDS.split(line)))) > len(self._keys)
        ]

    def _take_header(self, lines: Sequence[str]) -> None:
        # The first rows show a table's decimal mark, unless a bad one is among them.
        samples = [lines[:1]] if lines[0].startswith("#fields") else [lines[:_SAMPLE_LINES], lines[:1]]
        for sample in samples[:-1]:
            with suppress(InputError):
                return self._adopt(self._open(sample))
        return self._adopt(self._open(samples[-1]))

    def _recognise(self, lines: Sequence[str], header_follows: bool) -> None:
        """Tell the format of lines that start with no header that suits the model."""
        lines = [line for line in lines if line.strip() and not line.startswith("#")][:_SAMPLE_LINES]
        for line in lines:
            if line.startswith("{") or family_of([line]):
                with suppress(InputError):
                    source = self._open([line])
                    # One stray record must not set the format, while any other is like the model's rows.
                    if self._suits(source, line):
                        self._adopt(source)
                        return
        if self._source and self._source.names is None:
            return
        if not lines or header_follows:
            return
        try:
            source = self._open(lines)
        except InputError:
            if self._source or len(lines) == 1:
                return  # rows after a truncation, or a fragment
            raise
        # A title or a fragment is a bad line. What is nearly as wide as the model's rows is a header.
        wide = source.names is None or 2 * len(source.names) >= max(len(self.names), 4)
        if wide or (len(lines) > 2 and not self._source):
            self._adopt(source)

    def _suits(self, source: LineSource, line: str) -> bool:
        if source.family != "table":
            return True
        names = (name for batch in source.parse([line], 1, self._wanted) for name in batch.columns)
        return not self._keys.isdisjoint(map(name_key, names))

    def _open(self, lines: Sequence[str]) -> LineSource:
        source = open_source(Excerpt(self._path, "".join(lines)), self._options)
        if not isinstance(source, LineSource) or (isinstance(source, JsonRecords) and not source.by_line):
            raise InputError(f"{self._path} does not have a row to a line. Judge it with fedmosaic predict.")
        if isinstance(source, Delimited):
            source.dialect = replace(source.dialect, skip=0)  # It drops a header wherever it meets one.
        return source

    def _adopt(self, source: LineSource) -> None:
        keys = set(map(name_key, source.names or self.names))
        if missing := [name for name in self.names if name_key(name) not in keys]:
            raise lacking(source, missing)
        self._source, self.head = source, source.stream.start.decode()
        self._plain = PlainLines(source, self._wanted) if isinstance(source, Delimited | Zeek) else None

    def _parse(self, lines: Sequence[str], first: int) -> Iterator[Timed]:
        """A grammar refuses a run of lines whole, so the run is cut up until the bad ones stand alone."""
        source = self._source
        if not source:
            for number, line in enumerate(lines, first):
                if line.strip() and not line.startswith("#"):
                    self._skip(f"{self._path}, line {number}, comes before any header or record.")
            return
        try:
            yield from [self._typed(source, batch) for batch in source.parse(lines, first, self._wanted)]
        except InputError as error:
            if len(lines) == 1:
                self._skip(str(error).split(". ")[0] + ".")
                return
            size = math.ceil(len(lines) / _PIECES)
            for start in range(0, len(lines), size):
                yield from self._parse(lines[start : start + size], first + start)

    def _typed(self, source: LineSource, batch: Batch) -> Timed:
        present = {name_key(name): name for name in batch.columns}
        self._present.update(present)
        extra = [name for key, name in present.items() if key in self._extra]
        return named(source, batch, self._numbers, [*self._text, *extra]), times_of(batch.columns)

    def _with_columns(self, parsed: list[Timed]) -> list[Timed]:
        """Records declare no columns. The first are checked; later, one with none of them is a bad line."""
        if not parsed or not self._source or self._source.names:
            return parsed
        if not self._proven:
            missing = [name for name in self.names if name_key(name) not in self._present]
            if mostly_missing(self.names, missing):
                raise lacking(self._source, missing)
            if missing and not self._source.omits_blanks:
                log.warning("%s has no %s so far. They count as blank.", self._path, ", ".join(missing))
            self._proven = True
        kept = []
        for batch, times in parsed:
            filled = np.zeros(batch.rows, np.bool_)
            for column in map(batch.columns.__getitem__, self.names):
                if isinstance(column, Texts):
                    filled |= np.array(list(map(bool, column.values)))[column.codes]
                else:
                    filled |= ~np.isnan(column)
            for row in np.flatnonzero(~filled).tolist():
                self._skip(f"{self._path}, line {(batch.lines or [])[row]}, has none of the model's columns.")
            if filled.any():
                kept.append(taken((batch, times), np.flatnonzero(filled)))
        return kept

    def _skip(self, cause: str) -> None:
        self.bad_lines += 1
        if self.bad_lines <= 5 or str(self.bad_lines).rstrip("0") == "1":
            log.warning("Skipped: %s Bad lines so far: %d.", cause, self.bad_lines)
