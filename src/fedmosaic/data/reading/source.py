"""What every format provides: its rows, a batch at a time, with only the columns that are wanted."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.reading.stream import Stream
from fedmosaic.data.table import Texts, name_key
from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_COLUMNS

Wide = NDArray[np.float64] | Texts
"""A column on its way to a table. Numbers are still float64, which times need."""


@dataclass(frozen=True)
class Wanted:
    """Columns, by `name_key`."""

    text: frozenset[str] = frozenset()
    """Those that stay text even where they spell numbers."""
    only: frozenset[str] | None = None
    """Those to read, or None for all."""

    def __contains__(self, name: str) -> bool:
        return self.only is None or name_key(name) in self.only

    def with_text(self, keys: frozenset[str]) -> "Wanted":
        return Wanted(self.text | keys, self.only)

    def as_text(self, name: str) -> bool:
        return name_key(name) in self.text


@dataclass
class Batch:
    rows: int
    columns: dict[str, Wide]
    lines: Sequence[int] | None = None
    """Each row's line in its file, where the reader knows it."""
    strays: list[str] = field(default_factory=list)
    """Columns that were read as numbers but hold text here, and so have to be read again."""


class Source(ABC):
    """One file in one format."""

    family = "table"
    """Files of different families are not mixed in one folder."""
    log_type: str | None = None
    """Which of Zeek's logs this is."""
    omits_blanks = False
    """Whether a field that no row sets is absent from the file."""
    names: list[str] | None = None
    """The columns, if the file declares them."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    @abstractmethod
    def batches(self, wanted: Wanted) -> Iterator[Batch]: ...

    def stated_rows(self) -> int:
        """How many rows the file says that it has, if it does."""
        return 0

    def careful_batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The same rows with no strays, however slowly."""
        return self.batches(wanted)


def column_names(spelled: Iterable[str], source: object) -> list[str]:
    """Trimmed and distinct. Unnamed and repeated columns are named as pandas names them."""
    given = [" ".join(name.split()) or f"unnamed: {index}" for index, name in enumerate(spelled)]
    check_width(len(given), source)
    taken = {name_key(name) for name in given}
    names: dict[str, str] = {}
    for name in given:
        unique, copy = name, 0
        while name_key(unique) in names or (copy and name_key(unique) in taken):
            copy += 1
            unique = f"{name}.{copy}"
        names[name_key(unique)] = unique
    return list(names.values())


def check_width(columns: int, source: object) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{source} has more than {MAX_COLUMNS:,} columns. Keep only those that you need.")
