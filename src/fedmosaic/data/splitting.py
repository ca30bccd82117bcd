"""Splitting one labelled file into a CSV file for each site, with values copied as text, never rounded."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.classes import benign_classes
from fedmosaic.data.layouts import Layout, assign_sites, stratified
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading import read_batches, read_table
from fedmosaic.data.table import Table, Texts, name_key
from fedmosaic.errors import InputError
from fedmosaic.files import replacing

TEST = "test"
"""The key of the test file among the results. No site is given this name."""

_DEVICES = {"con", "prn", "aux", "nul", *(f"{port}{n}" for port in ("com", "lpt") for n in range(10))}


def split_file(
    path: Path,
    out: Path,
    *,
    label: str,
    normal: Sequence[str] = (),
    layout: Layout = "star",
    sites: int | None = None,
    concentration: float = 0.5,
    test: float = 0,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> dict[str, Path]:
    """Write `out/sites/NAME.csv` for each site, and the share `test` of each class to `out/test.csv`."""
    if not 0 <= test < 1:
        raise InputError(f"The test share is {test}. Choose a value from 0 to below 1, such as 0.25.")
    options = options or ReadOptions()
    columns, classes, labels = _read_labels(path, label, options)
    benign = np.isin(classes, benign_classes(classes, normal))
    training = ~stratified(labels, test, seed)
    if test and training.all():
        raise InputError(f"{path} has too few rows in each class for a test share of {test}. Raise it.")
    try:
        site_of, known_by = assign_sites(
            labels[training], layout, benign=benign, sites=sites, concentration=concentration, seed=seed
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error

    files = {name: out / "sites" / f"{name}.csv" for name in _site_names(known_by, classes)}
    file_of = np.full(len(labels), len(files))
    file_of[training] = site_of
    if test:
        files[TEST] = out / "test.csv"
    _check_place(path, out, list(files.values()))
    with ExitStack() as stack:
        drafts = [stack.enter_context(replacing(file)) for file in files.values()]
        for draft in drafts:
            _append(draft, [columns])
        batches = read_batches(path, options, numbers=[], text=columns)
        if _copy_rows(batches, columns, file_of, drafts) != len(labels):
            raise InputError(f"{path} changed while it was being split. Split a copy of it.")
    return files


def _read_labels(
    path: Path, label: str, options: ReadOptions
) -> tuple[list[str], list[str], NDArray[np.int16]]:
    table = read_table(path, options, text=[label], work=False)
    return table.names, *classes_of(table, label)


def classes_of(table: Table, label: str) -> tuple[list[str], NDArray[np.int16]]:
    """The classes in order of name, and each row's class: -1 if it has none."""
    path, labels = table.source, table.classes(label)
    spellings = {name_key(name): name for name in reversed(labels.values) if name}
    if not spellings:
        raise InputError(f"{path} has no row with a label in {label!r}. Check the label column.")
    codes = {key: code for code, key in enumerate(sorted(spellings, key=_numbers_in_order))}
    recode = np.array([codes.get(name_key(name), -1) for name in labels.values], np.int16)
    return [spellings[key] for key in codes], recode[labels.codes]


def _numbers_in_order(name: str) -> tuple[int, str]:
    """Sorts class 10 after class 9, which matters in a ring."""
    return len(name) if name.isdecimal() else 0, name


def _site_names(known_by: list[tuple[int, ...]], classes: list[str]) -> list[str]:
    """Distinct names that are safe as file names anywhere, and as arguments to a command."""
    names: list[str] = []
    for number, own in enumerate(known_by, start=1):
        words = re.findall("[a-z0-9]+", " ".join(classes[code][:28] for code in own).lower())
        name = "-".join(words) or f"site-{number:0{len(str(len(known_by)))}}"
        while name in names or name in _DEVICES or name == TEST:
            name += f"-{number}"
        names.append(name)
    return names


def _check_place(path: Path, out: Path, files: list[Path]) -> None:
    if any(file.resolve().is_relative_to(path.resolve()) for file in files):
        raise InputError(f"Splitting {path} into {out} would write over or into it. Choose another folder.")
    # Left among the new files, an earlier split's rows would be trained on twice, or trained and tested on.
    for earlier in sorted({*out.glob("sites/*.csv"), *out.glob("test.csv")} - set(files)):
        raise InputError(f"{earlier} would be mistaken for part of this split. Move it, or use a new folder.")


def _copy_rows(
    batches: Iterable[Table], columns: list[str], file_of: NDArray[np.intp], drafts: list[Path]
) -> int:
    """Returns the number of rows that were read."""
    rows = 0
    for batch in batches:
        targets = file_of[rows : rows + batch.rows]
        rows += batch.rows
        cells = np.column_stack([_spelled(batch, name) for name in columns])
        for target in np.unique(targets).tolist():
            _append(drafts[target], cells[np.flatnonzero(targets == target)].tolist())
    return rows


def _spelled(batch: Table, name: str) -> NDArray[np.object_]:
    texts = batch.column(name)
    assert isinstance(texts, Texts)
    return np.array(texts.values, object)[texts.codes]


def _append(draft: Path, rows: Iterable[Sequence[str]]) -> None:
    """Opens the file anew each time: a thousand sites would pass the usual limit on open files."""
    with draft.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
