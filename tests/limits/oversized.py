"""Inputs that are huge to read and cheap to make. Each is past a limit as it is stated."""

import gzip
import os

import numpy as np

from fedmosaic.data.reading.engine import cursor, literal
from fedmosaic.limits import MAX_CLASSES, MAX_COLUMNS, MAX_RECORD_BYTES, MAX_ROWS

GIB = 2**30
NAMES = [f"c{index}" for index in range(39)]
CSV = ",".join([*NAMES, "label"]) + "\n", "1," * 39 + "benign\n"
JSON = "", '{"bytes":1,"label":"benign"}\n'
ZEEK = "#separator \\x09\n#path\tconn\n#fields\tts\torig_bytes\tlabel\n", "1.5\t1\tbenign\n"


def written(path, text):
    path.write_text(text)
    return path


def sparse(path, start):
    """Then 100 GiB of zeros, which take no disk."""
    path.write_bytes(start)
    os.truncate(path, 100 * GIB)
    return path


def gzipped(path, start, block, times):
    path.write_bytes(gzip.compress(start.encode()) + gzip.compress(block.encode()) * times)
    return path


def tall(path, header, row, rows=MAX_ROWS + 100_000):
    return gzipped(path, header, row * 100_000, rows // 100_000)


def parquet(path, columns, rows, options=""):
    with cursor() as opened:
        select = f"SELECT {columns} FROM range({rows}) AS rows(n)"
        opened.execute(f"COPY ({select}) TO {literal(str(path))} (FORMAT parquet {options})")
    return path


def linked(folder, file, times):
    """Hard links, which count as files of their own."""
    folder.mkdir()
    for number in range(times):
        os.link(file, folder / f"{number}{file.suffix}")
    return folder


def numbers(path, rows, columns, classes, seed=0):
    """A CSV file whose first column tells the class, with noise."""
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % len(classes)
    cells = random.integers(0, 99, (rows, columns))
    cells[:, 0] += 60 * codes
    lines = [
        ",".join([*map(str, row), classes[code]]) for row, code in zip(cells.tolist(), codes, strict=True)
    ]
    return written(path, "\n".join([",".join([*(f"c{n}" for n in range(columns)), "label"]), *lines, ""]))


def bomb(size=MAX_RECORD_BYTES + 2**20):
    return gzip.compress(bytes(size), 1)


def _unreadable_rows(path):
    """Only the footer, which gives the count, is left whole."""
    with parquet(path, "true AS bytes, true AS label", MAX_ROWS + 1).open("r+b") as file:
        file.seek(4)
        file.write(bytes(4096))
    return path


_WIDE = [f"c{index}" for index in range(MAX_COLUMNS + 1)]
_ROWS, _MEMORY = "more than 50,000,000 rows.*--since", "does not fit in memory.*room for about.*--since"
_COLUMNS, _LINE = "more than 2,000 columns. Keep only", "line .* 2 MiB"
_CLASSES = f"over {MAX_CLASSES} different values.*--label"

FILES = {
    "tall.parquet": (_ROWS, _unreadable_rows),
    "tall-parquets": (
        _ROWS,
        lambda path: linked(path, parquet(path.with_name("part"), "1 AS label", 10**6), 51),
    ),
    "tall.csv.gz": (_MEMORY, lambda path: tall(path, *CSV)),
    "tall.jsonl.gz": (_MEMORY, lambda path: tall(path, *JSON)),
    "tall.log.gz": (_MEMORY, lambda path: tall(path, *ZEEK)),
    "tall-csvs": (
        _MEMORY,
        lambda path: linked(path, written(path.with_name("day"), CSV[0] + CSV[1] * 400_000), 126),
    ),
    "large.parquet": (
        _MEMORY,
        lambda path: parquet(path, ", ".join(f"true AS {name}" for name in [*NAMES, "label"]), 3 * 10**6),
    ),
    "wide.csv": (
        _COLUMNS,
        lambda path: sparse(path, (",".join(_WIDE) + "\n" + ("1," * 2000 + "1\n") * 99).encode()),
    ),
    "widest.csv.gz": (_COLUMNS, lambda path: gzipped(path, "", "1," * 10**6 + "1\n", 10_000)),
    "wide.parquet": (_COLUMNS, lambda path: parquet(path, ", ".join(f"1 AS {name}" for name in _WIDE), 1)),
    "wide.log": (_COLUMNS, lambda path: written(path, "\t".join(["#fields", *_WIDE]) + "\n")),
    "wide.jsonl": (_COLUMNS, lambda path: written(path, "".join(f'{{"{n}":1}}\n' for n in range(10**5)))),
    "line.csv": (_LINE, lambda path: sparse(path, (CSV[0] + CSV[1] * 50_000).encode())),
    "line.csv.gz": (_LINE, lambda path: gzipped(path, CSV[0], "x" * 2**22, 5000)),
    "line.jsonl": (_LINE, lambda path: sparse(path, JSON[1].encode() * 50_000)),
    "line.json.gz": (_LINE, lambda path: gzipped(path, '[{"payload": "', "x" * 2**22, 5000)),
    "line.log": (_LINE, lambda path: sparse(path, (ZEEK[0] + ZEEK[1] * 50_000).encode())),
    "ids.parquet": (_CLASSES, lambda path: parquet(path, "n % 7 AS bytes, 'C' || n AS label", 10**6)),
}
"""By name: the refusal that it gets on a small machine, and how it is made."""
