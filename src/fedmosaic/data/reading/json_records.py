"""JSON lines and JSON arrays, Zeek's among them."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from fedmosaic.data.reading.cells import Cells, batch_of, flattened
from fedmosaic.data.reading.lines import LineSource
from fedmosaic.data.reading.source import Batch, Wanted
from fedmosaic.data.reading.stream import Stream
from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_LINE_BYTES

Numbered = tuple[int, dict[str, Any]]
"""A record, with the line that it starts on."""

_BATCH_ROWS = 4096
_GAP = re.compile(r"[\s,]*")


class JsonRecords(LineSource):
    def __init__(self, stream: Stream, by_line: bool) -> None:
        super().__init__(stream)
        self.by_line = by_line

    def parse(self, lines: Iterable[str], first: int, wanted: Wanted) -> Iterator[Batch]:
        return self._batched(self._line_records(lines, first), wanted)

    def careful_batches(self, wanted: Wanted) -> Iterator[Batch]:
        if self.by_line:
            runs = (self._line_records(lines, first) for first, lines in self.stream.blocks(MAX_LINE_BYTES))
        else:
            runs = (map(itemgetter(1), run) for _, run in groupby(_by_read(self.stream), itemgetter(0)))
        return chain.from_iterable(self._batched(run, wanted) for run in runs)

    def _line_records(self, lines: Iterable[str], first: int) -> Iterator[Numbered]:
        for number, line in enumerate(lines, first):
            if not line.isspace():
                yield number, line_record(line, number, self.stream)

    def _keeps(self, record: dict[str, Any]) -> bool:
        return bool(record)

    def _cells(self, records: list[dict[str, Any]], wanted: Wanted) -> Cells:
        return flattened(records, self.stream)

    def _batched(self, records: Iterator[Numbered], wanted: Wanted) -> Iterator[Batch]:
        kept = (one for one in records if self._keeps(one[1]))
        while run := list(islice(kept, _BATCH_ROWS)):
            cells = self._cells([record for _, record in run], wanted)
            yield batch_of(cells, len(run), wanted, [line for line, _ in run])


class ZeekJson(JsonRecords):
    family = "Zeek logs"
    omits_blanks = True

    def __init__(self, stream: Stream, by_line: bool, log_type: str) -> None:
        super().__init__(stream, by_line)
        self.log_type = log_type

    def _keeps(self, record: dict[str, Any]) -> bool:
        # Log shippers write all logs to one stream, and name each record's in `_path`.
        return bool(record) and record.pop("_path", self.log_type) == self.log_type


def line_record(line: str, number: int, stream: Stream) -> dict[str, Any]:
    try:
        record = from_json(line)
    except ValueError as error:
        raise _broken(stream, number) from error
    if not isinstance(record, dict):
        raise _broken(stream, number)
    return record


def document_records(stream: Stream) -> Iterator[Numbered]:
    """The objects of an array, or objects one after another, however they are spread over lines."""
    return map(itemgetter(1), _by_read(stream))


def _by_read(stream: Stream) -> Iterator[tuple[int, Numbered]]:
    """Each of them, after the count of reads that it took to reach it."""
    decode = json.JSONDecoder().raw_decode
    text, at, line, in_array, more, reads = "", 0, 1, False, True, 0
    with stream.text() as file:
        while True:
            if more and len(text) - at < MAX_LINE_BYTES:
                read = file.read(2 * MAX_LINE_BYTES)
                text, at, more, reads = text[at:] + read, 0, bool(read), reads + 1
            if at == len(text):
                break
            record = None
            if text[at] == "[]"[in_array]:
                in_array, end = not in_array, at + 1
            elif (gap := _GAP.match(text, at)) and gap.end() > at:
                end = gap.end()
            else:
                try:
                    record, end = decode(text, at)
                except (ValueError, RecursionError) as error:
                    raise _broken(stream, line) from error
                if not isinstance(record, dict):
                    raise _broken(stream, line)
                yield reads, (line, record)
            line, at = line + text.count("\n", at, end), end
    if in_array:
        raise InputError(f"{stream} is cut short: its JSON array is never closed. Copy it again.")


def _broken(stream: Stream, line: int) -> InputError:
    return InputError(
        f"{stream}, line {line}, does not start a whole JSON object of under {MAX_LINE_BYTES >> 20} MiB. "
        "The file may be cut short: mend or remove that record. Each row must be one object."
    )
