"""Formats with a row to a line.

Each has a grammar in Python, which defines it: it takes any run of whole lines, and names the line at
fault. Large delimited files go through DuckDB instead. Whatever DuckDB refuses is handed to the grammar,
which either reads on from there or explains.
"""

from abc import abstractmethod
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from fedmosaic.data.reading.cells import Cells, batch_of, column_of
from fedmosaic.data.reading.engine import EngineError, path_literal
from fedmosaic.data.reading.source import Batch, Source, Wanted
from fedmosaic.data.table import Texts, name_key
from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_LINE_BYTES

_BATCH_CELLS = 2**17
_BATCH_BYTES = 2 * MAX_LINE_BYTES
"""Of text. A count of rows alone would let lines with payloads fill the memory."""

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


class LineSource(Source):
    @abstractmethod
    def parse(self, lines: Iterable[str], first: int, wanted: Wanted) -> Iterator[Batch]:
        """The rows of whole lines from anywhere in the file; `first` is the number of the first."""

    def bulk(self, wanted: Wanted) -> Iterator[Iterator[Batch]]:
        """Ways to read the whole file with DuckDB, the fastest and least tolerant first."""
        return iter(())

    def careful_batches(self, wanted: Wanted) -> Iterator[Batch]:
        return self.parse(chain.from_iterable(lines for _, lines in self.stream.blocks()), 1, wanted)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        done = 0
        plain = self.stream.packing != "zip" and self.stream.encoding.startswith("utf-8")
        # DuckDB goes to the end of a line before it finds it too long.
        ways = (
            self.bulk(wanted) if plain and not (self.stream.small or self.stream.has_endless_line()) else ()
        )
        careful = self.careful_batches(wanted)
        for way in chain(ways, [careful]):
            seen = 0
            with suppress(EngineError):
                for batch in way:
                    seen += batch.rows
                    if seen > done:
                        yield _last(batch, seen - done)
                        done = seen
                # DuckDB drops a last line that is longer than its buffer, and says nothing.
                if way is careful or not self.stream.ends_in_long_line():
                    return

    def ragged(self, line: int, found: int, expected: int) -> InputError:
        cause = "It may be cut short" if found < expected else "A value may hold the separator"
        return InputError(
            f"{self.stream}, line {line}, has {found} fields where {expected} are expected. "
            f"{cause}: mend or remove that line."
        )

    def read_csv_sql(self, width: int, settings: str, doubles: Container[int] = ()) -> str:
        """Columns are c0, c1, ...: names from the file are never names in SQL."""
        columns = ", ".join(f"c{at}: '{'DOUBLE' if at in doubles else 'VARCHAR'}'" for at in range(width))
        return (
            f"read_csv({path_literal(self.stream.path)}, columns = {{{columns}}}, auto_detect = false, "
            f"header = false, hive_partitioning = false, compression = '{self.stream.packing}', "
            f"max_line_size = {MAX_LINE_BYTES}, buffer_size = {2 * MAX_LINE_BYTES}, {settings})"
        )


def batched(rows: Iterator[Row], names: Sequence[str], wanted: Wanted) -> Iterator[Batch]:
    while run := _short(islice(rows, _BATCH_CELLS // len(names))):
        lines, cells = zip(*run, strict=True)
        columns: Cells = dict(zip(names, zip(*cells, strict=True), strict=True))
        yield batch_of(columns, len(run), wanted, lines)


def _short(rows: Iterator[Row]) -> list[Row]:
    run, size = [], 0
    for row in rows:
        run.append(row)
        if (size := size + len("".join(row[1]))) > _BATCH_BYTES:
            break
    return run


def text_keys(names: Sequence[str], rows: Sequence[Sequence[str]]) -> frozenset[str]:
    """The columns in which these rows hold text."""
    columns = zip(names, zip(*rows, strict=False), strict=False)
    return frozenset(name_key(name) for name, cells in columns if isinstance(column_of(cells, False), Texts))


def _last(batch: Batch, rows: int) -> Batch:
    if not (skipped := batch.rows - rows):
        return batch
    columns = {
        name: Texts(one.codes[skipped:], one.values) if isinstance(one, Texts) else one[skipped:]
        for name, one in batch.columns.items()
    }
    return Batch(rows, columns, batch.lines and batch.lines[skipped:], batch.strays)
