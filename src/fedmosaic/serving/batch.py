"""Verdicts on every row of a file, as CSV, in constant memory."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.csv_cells import csv_cell
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading import read_batches
from fedmosaic.data.table import Table, Texts, name_key
from fedmosaic.errors import InputError
from fedmosaic.files import keep_apart, replacing
from fedmosaic.model import Model, Verdicts
from fedmosaic.progress import progress

log = logging.getLogger("fedmosaic")

VERDICT_COLUMNS = ("prediction", "confidence", "unfamiliar", "alert")

_BATCH_ROWS, _BATCH_CELLS = 2**16, 2**22
_CLASS_CELLS = 2
"""A class's probability, on its way to text, takes the memory of about this many input cells."""

_FLAGS = np.array([b",false,false", b",false,true", b",true,false", b",true,true"], object)
_THOUSANDTHS = np.array([b",%.3f" % (n / 1000) for n in range(1001)])
_MILLIONTHS = np.array([b"%03d" % n for n in range(1000)])


@dataclass
class Tally:
    rows: int = 0
    alerts: int = 0
    unfamiliar: int = 0


def predict_file(
    model: Model,
    path: Path,
    out: Path | BinaryIO,
    *,
    options: ReadOptions | None = None,
    probabilities: bool = False,
    copy: Sequence[str] = (),
) -> Tally:
    """Write one row for each row of `path`, in order. The columns in `copy` follow the verdict."""
    header = [*VERDICT_COLUMNS, *copy]
    header += [f"probability_{name}" for name in model.classes if probabilities]
    keys = list(map(name_key, header))
    for name in copy:
        if keys.count(name_key(name)) > 1:
            raise InputError(f"The output would have two columns named {name!r}. Leave that --copy out.")
    if isinstance(out, Path):
        keep_apart(out, path)
    columns = model.data_schema.columns
    text = [column.name for column in columns if column.type == "category" or column.stray_text]
    numbers = [column.name for column in columns if column.name not in text]
    rows = min(_BATCH_ROWS, _BATCH_CELLS // (len(columns) + len(copy) + _CLASS_CELLS * len(model.classes)))
    batches = read_batches(path, options or ReadOptions(), numbers=numbers, text=[*text, *copy], rows=rows)

    tally, blank = Tally(), list(copy)
    with _opened(out) as file, progress("Predicting", unit=" rows") as bar:
        for batch, verdicts in _judged(model, batches):
            if not tally.rows:
                file.write(b",".join(map(_cell, header)) + b"\n")
            file.write(_lines(model, batch, verdicts, copy, probabilities))
            tally.rows += batch.rows
            tally.alerts += int(verdicts.alert.sum())
            tally.unfamiliar += int(verdicts.unfamiliar.sum())
            blank = [name for name in blank if not any(_texts(batch, name).values)]
            bar.update(batch.rows)
    for name in blank:  # JSON records declare no columns, so a misspelt one is not refused.
        log.warning("Column %r is blank in every row of %s. Check its spelling.", name, path)
    return tally


@contextmanager
def _opened(out: Path | BinaryIO) -> Iterator[BinaryIO]:
    if not isinstance(out, Path):
        yield out
        out.flush()
    elif out.is_fifo() or out.is_char_device():  # A draft would take the place of /dev/null itself.
        with out.open("wb") as file:
            yield file
    else:
        target = out.resolve() if out.is_symlink() else out
        with replacing(target) as draft, draft.open("wb") as file:
            yield file


def _judged(model: Model, batches: Iterator[Table]) -> Iterator[tuple[Table, Verdicts]]:
    """Each batch is scored while the next is read and the one before is written."""

    def judge(batch: Table) -> Verdicts:
        model.data_schema.check(batch)  # A copied column is read as text, even if it must hold numbers.
        return model.judge(batch)

    with ThreadPoolExecutor(1) as scorer:
        waiting = None
        for batch in batches:
            ready, waiting = waiting, (batch, scorer.submit(judge, batch))
            if ready:
                yield ready[0], ready[1].result()
        if waiting:
            yield waiting[0], waiting[1].result()


def _lines(model: Model, batch: Table, verdicts: Verdicts, copy: Sequence[str], probabilities: bool) -> bytes:
    """Each distinct value is spelled once: a CSV writer would take longer than the scoring."""
    pieces = [
        np.array(list(map(_cell, model.classes)), object)[verdicts.classes],
        _decimals(verdicts.confidence[:, None]),
        _FLAGS[2 * verdicts.unfamiliar + verdicts.alert],
    ]
    for name in copy:
        texts = _texts(batch, name)
        pieces.append(np.array([b"," + _cell(value) for value in texts.values], object)[texts.codes])
    if probabilities:
        pieces.append(_decimals(verdicts.probabilities))
    return b"".join(np.column_stack([*pieces, np.full(batch.rows, b"\n", object)]).ravel().tolist())


def _texts(batch: Table, name: str) -> Texts:
    texts = batch.column(name)
    assert isinstance(texts, Texts)
    return texts


def _decimals(shares: NDArray[np.float32]) -> NDArray[np.object_]:
    """Each row of a matrix as `,0.250000,0.750000`."""
    high, low = np.divmod(np.rint(shares * np.float64(1e6)).astype(np.int32), 1000)
    digits = np.empty(shares.shape, [("high", _THOUSANDTHS.dtype), ("low", _MILLIONTHS.dtype)])
    digits["high"], digits["low"] = _THOUSANDTHS[high], _MILLIONTHS[low]
    return digits.view(f"S{digits.itemsize * shares.shape[1]}").ravel().astype(object)


def _cell(text: str) -> bytes:
    return csv_cell(text).encode(errors="backslashreplace")
