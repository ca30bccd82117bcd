"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from fedmosaic.data.reading.dialect import COMMA_NUMBER, GROUPED, dialect_of
from fedmosaic.data.reading.engine import EngineError, Output, literal, number_sql, scan
from fedmosaic.data.reading.lines import LineSource, Row, batched, text_keys
from fedmosaic.data.reading.source import Batch, Wanted, column_names
from fedmosaic.data.reading.stream import Stream
from fedmosaic.data.table import Texts
from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_LINE_BYTES

_PLAIN = re.compile(r"(?:[-+.\deE]*\d)?")

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


class Delimited(LineSource):
    names: list[str]

    def __init__(self, stream: Stream, head: Sequence[str], columns: Sequence[str]) -> None:
        super().__init__(stream)
        self.dialect = dialect_of(head, columns, stream)
        self.names = column_names(self.dialect.header, stream)
        # DuckDB skips records, not lines, and would lose a row after a heading that spans two.
        self._heading_spans = any(line.count('"') % 2 for line in head[: self.dialect.skip])
        self._texts = text_keys(self.names, list(map(self._with_points, self.dialect.sample)))

    def parse(self, lines: Iterable[str], first: int, wanted: Wanted) -> Iterator[Batch]:
        skipped = max(self.dialect.skip + 1 - first, 0)
        rows = self._rows(islice(lines, skipped, None), first + skipped)
        return batched(rows, self.names, wanted.with_text(self._texts))

    def _rows(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        header, width = self.dialect.header, len(self.names)
        reader = csv.reader(lines, delimiter=self.dialect.separator, skipinitialspace=True, strict=True)
        line = first
        try:
            for row in reader:
                if any(map(str.strip, row)) and not self._repeats_header(row):
                    if len(row) != width:
                        # Some programs end each line, or only the header, with a separator.
                        if any(row[width:]) or any(header[len(row) :]):
                            raise self.ragged(line, len(row), width)
                        row = (row + [""] * width)[:width]
                    yield line, self._with_points(row)
                line = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.stream}, line {line}, has a quote that is not closed where its field ends. "
                'The file may be cut short; a quote inside a value is written "".'
            ) from error

    def _repeats_header(self, row: Sequence[str]) -> bool:
        """Files that were joined end to end keep their headers."""
        header = self.dialect.header
        if row[-1].strip() != header[-1]:
            return False
        return [cell.strip().removeprefix("\ufeff") for cell in row] == header

    def _with_points(self, row: list[str]) -> list[str]:
        return row if self.dialect.decimal == "." else list(map(self._with_point, row))

    def _with_point(self, cell: str) -> str:
        if "," in cell and COMMA_NUMBER.fullmatch(cell.strip()):
            return cell.replace(",", ".")
        if self.dialect.decimal == "," and "." in cell and GROUPED.fullmatch(cell.strip()):
            raise InputError(
                f"{self.stream} has decimal commas, so {cell!r} is ambiguous. "
                "Save it without thousands separators."
            )
        return cell

    def bulk(self, wanted: Wanted) -> Iterator[Iterator[Batch]]:
        if self._heading_spans:
            return
        wanted = wanted.with_text(self._texts)
        columns = enumerate(zip(self.names, zip(*self.dialect.sample, strict=False), strict=False))
        plain = [
            index
            for index, (name, cells) in columns
            if name in wanted and not wanted.as_text(name) and all(map(_PLAIN.fullmatch, set(cells)))
        ]
        if plain and self.dialect.decimal != ",":
            # Numbers parsed as they are met. A row without any may be empty, and needs the second way.
            filled = f"coalesce({', '.join(f'c{index}' for index in plain)}) IS NOT NULL"
            yield self._scan(wanted, plain, f"WHEN {filled} THEN true ELSE error('no numbers')")
        # Empty rows are dropped. A row that may be a header is left to the grammar.
        index, name = next((one for one in enumerate(self.dialect.header) if one[1]), (0, ""))
        cells = ", ".join(f"c{index}" for index in range(len(self.names)))
        yield self._scan(
            wanted,
            [],
            f"WHEN contains(c{index}, {literal(name)}) AND trim(c{index}, ' \t\ufeff') = {literal(name)} "
            f"THEN error('header') WHEN c0 >= '!' THEN true ELSE trim(concat({cells}), ' \t') <> ''",
        )

    def _scan(self, wanted: Wanted, plain: Sequence[int], cases: str) -> Iterator[Batch]:
        dialect = self.dialect
        outputs = [
            Output(name, f"c{index}", "text" if wanted.as_text(name) else "number")
            if wanted.as_text(name) or index in plain
            else Output(name, number_sql(self._with_point_sql(f"c{index}")), "number or stray")
            for index, name in enumerate(self.names)
            if name in wanted
        ]
        settings = (
            f"""delim = {literal(dialect.separator)}, quote = '"', escape = '"', skip = {dialect.skip}"""
        )
        rows_sql = f"{self.read_csv_sql(len(self.names), settings, plain)} WHERE CASE {cases} END"
        for batch in scan(outputs, rows_sql):
            for name, column in batch.columns.items():
                if isinstance(column, Texts):
                    if any(value.startswith('"') for value in column.values):
                        raise EngineError("DuckDB keeps a quote that follows several spaces.")
                    if dialect.decimal != ".":
                        batch.columns[name] = column.mapped(self._with_point)
            yield batch

    def _with_point_sql(self, cell: str) -> str:
        if self.dialect.decimal == ".":
            return cell
        # Among decimal commas a point makes a stray, which `_with_point` then judges.
        pointless = f"replace({cell}, '.', '?')" if self.dialect.decimal == "," else cell
        return f"replace({pointless}, ',', '.')"
