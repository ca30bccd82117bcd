"""Whether a job can take a site's rows: they must be within the limit, and fit in memory with its work."""

import threading
from weakref import WeakKeyDictionary

from fedmosaic import memory
from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_ROWS

CELL_BYTES = 4
"""In a table: a float32, or the index of a text."""
WORK_CELL_BYTES, WORK_ROW_BYTES = 2.5, 50
"""What training adds: copies of each cell's bin, and each row's hash, class and place in several orders."""
_SPARE_BYTES = 128 * 2**20
"""For code that is yet to be loaded, and the fit itself."""
_TRIFLE_BYTES = 16 * 2**20

_promised: WeakKeyDictionary[object, float] = WeakKeyDictionary()
_lock = threading.Lock()


class TooManyRowsError(InputError):
    """The rows are sound, but a job cannot take so many here."""


def admit(
    source: object,
    rows: int,
    columns: int,
    holder: object = None,
    *,
    work: bool = True,
    reading: bool = False,
    text: int = 0,
) -> None:
    """Refuse rows that a job cannot take. `holder` has them, if they are in memory already.

    Room for the work on them is kept while it lives: the sites of one process are all read before any is
    worked on, so free memory alone would admit too many. While it is still `reading`, half of that room
    will do, as the reader's own buffers are yet to be freed. Its `text`, in bytes, is copied before then.
    """
    remedy = "Use fewer rows, as with --since and --until"
    if rows > MAX_ROWS:
        raise TooManyRowsError(f"{source} has more than {MAX_ROWS:,} rows, the limit for a site. {remedy}.")
    table, added = rows * columns * CELL_BYTES, work * rows * (columns * WORK_CELL_BYTES + WORK_ROW_BYTES)
    needed = max(added / (1 + reading), text) + (0 if holder else table)
    if _short_of(needed, holder):
        memory.give_back()
    if _short_of(needed, holder):
        others = _promised_beside(holder)
        free = max(memory.room() + (table + text if holder else 0) - others - _SPARE_BYTES, 0)
        fitting = round(free * rows / max(table + text + max(added, text), 1), -3)
        raise TooManyRowsError(
            f"{source} does not fit in memory: there is room for about {fitting:,.0f} of its rows"
            f"{', beside the other files' * bool(others)}. {remedy}, or give the job more memory."
        )
    if holder:
        with _lock:
            _promised[holder] = added


def release(holder: object) -> None:
    with _lock:
        _promised.pop(holder, None)


def _short_of(needed: float, holder: object) -> bool:
    needed += _promised_beside(holder)
    return needed > _TRIFLE_BYTES and needed + _SPARE_BYTES > memory.room()


def _promised_beside(holder: object) -> float:
    with _lock:
        return sum(size for other, size in _promised.items() if other is not holder)
