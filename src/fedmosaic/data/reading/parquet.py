"""Parquet."""

from collections.abc import Iterator
from typing import Any

from fedmosaic.data.reading.cells import numbers_if_all
from fedmosaic.data.reading.engine import EngineError, Output, cursor, path_literal, scan
from fedmosaic.data.reading.source import Batch, Source, Wanted, column_names
from fedmosaic.data.reading.stream import Stream
from fedmosaic.data.table import Texts
from fedmosaic.errors import InputError

_NUMBERS = ("int", "integer", "float", "double", "decimal", "boolean")


class Parquet(Source):
    names: list[str]

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        if stream.packing != "none":
            raise InputError(
                f"{stream} is Parquet inside an archive. Unpack it: Parquet is compressed already."
            )
        self._rows_sql = f"read_parquet({path_literal(stream.path)}, hive_partitioning = false)"
        try:
            with cursor() as opened:
                relation = opened.sql(f"FROM {self._rows_sql}")
                columns = list(enumerate(zip(relation.columns, relation.types, strict=True), 1))
        except EngineError as error:
            raise self._damaged() from error
        self._leaves = [leaf for at, (name, kind) in columns for leaf in _leaves(name, f"#{at}", kind)]
        self.names = column_names((leaf.name for leaf in self._leaves), stream)

    def stated_rows(self) -> int:
        try:
            with cursor() as opened:
                sql = f"SELECT num_rows FROM parquet_file_metadata({path_literal(self.stream.path)})"
                return int(opened.execute(sql).fetchone()[0])
        except EngineError as error:
            raise self._damaged() from error

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        outputs = [
            Output(name, f"{leaf.sql}::VARCHAR", "text")
            if leaf.kind == "text" or wanted.as_text(name)
            else Output(name, f"{leaf.sql}::DOUBLE", "number")
            for name, leaf in zip(self.names, self._leaves, strict=True)
            if name in wanted
        ]
        try:
            for batch in scan(outputs, self._rows_sql):
                for name, column in batch.columns.items():
                    if isinstance(column, Texts) and not wanted.as_text(name):
                        batch.columns[name] = numbers_if_all(column)
                yield batch
        except EngineError as error:
            raise self._damaged() from error

    def _damaged(self) -> InputError:
        return InputError(f"{self.stream} is a Parquet file that is cut short or damaged. Copy it again.")


def _leaves(name: str, sql: str, kind: Any) -> Iterator[Output]:
    if kind.id == "struct":
        for at, (child, child_kind) in enumerate(kind.children, 1):
            yield from _leaves(f"{name}.{child}", f"struct_extract_at({sql}, {at})", child_kind)
    elif kind.id in ("list", "array"):
        yield Output(name, f"list_aggr({sql}::VARCHAR[], 'string_agg', ',')", "text")
    else:
        yield Output(name, sql, "number" if kind.id.endswith(_NUMBERS) else "text")
