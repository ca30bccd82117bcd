import random
from pathlib import Path

import numpy as np
import pytest

from fedmosaic.data.options import ReadOptions
from fedmosaic.data.table import Texts
from fedmosaic.errors import InputError
from fedmosaic.serving.watching.plain import PlainLines
from fedmosaic.serving.watching.rows import Rows
from tests.watching.logs import lines

ODD_CELLS = [
    *(b"", b"-", b"--", b" 7", b"7 ", b"007", b".5", b"1e400", b"-0", b"0.12345678901234567890123", b"1,5"),
    *(
        b"T",
        b"NaN",
        b"(empty)",
        b"word",
        b" word ",
        b"#x",
        b"\xff\xc3",
        "é".encode(),
        b"\0",
        b"\xef\xbb\xbf1",
    ),
    *(b'"3"', b'""', b'"a,b"', b'"a""b"', b'"a\nb"', b'"a', b'a"b', b' "a"', b'"a" ', b"a\rb", b"\n", b"\t"),
]


@pytest.fixture
def reading(models, monkeypatch):
    """What a watcher makes of some lines after a header, and whether the kernels read them."""

    def reading(header, content, plain):
        rows = Rows(Path("conn.log"), ReadOptions(), models.current.model.data_schema, header, 0, [])
        with monkeypatch.context() as patch:
            if not plain:
                patch.setattr(PlainLines, "batch", lambda *_: None)
            try:
                table = rows.read(9, content)
            except InputError as error:
                return str(error), False
            used = bool(rows._read_plain(9, content))
        columns = {
            name: [one.values[code] for code in one.codes] if isinstance(one, Texts) else one.tobytes()
            for name, one in zip(table.names, map(table.column, table.names), strict=True)
        }
        return (columns, np.asarray(table.times, float).tobytes(), rows.bad_lines), used

    return reading


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("kind", ["csv", "zeek"])
def test_ordinary_lines_are_read_by_the_kernels_as_by_the_grammar(kind, ending, rows, reading):
    header, body = lines(kind, rows)
    content = "".join(body).replace("\n", ending).encode()
    assert reading(header, content, True) == (reading(header, content, False)[0], True)


@pytest.mark.parametrize("kind", ["csv", "zeek"])
def test_odd_cells_and_lines_fare_as_with_the_grammar(kind, rows, reading):
    rng, (header, body) = random.Random(0), lines(kind, rows[:4])
    mark, width = b"," if kind == "csv" else b"\t", len(rows[0])
    cases = [(at, cell) for cell in ODD_CELLS for at in (0, width - 1, *rng.sample(range(1, width - 1), 4))]
    contents = []
    for at, cell in cases:
        cells = [line.encode()[:-1].split(mark) for line in body]
        rng.choice(cells)[at] = cell
        contents.append(b"".join(mark.join(row) + b"\n" for row in cells))
    turned, turned_body = lines(kind, [dict(reversed(row.items())) for row in rows[:4]])
    for line in header, turned + "".join(turned_body), "\n", mark.decode() * (width - 1) + "\n", body[0][:-1]:
        contents.append(("".join(body) + line).encode())
    taken = 0
    for content in contents:
        found, used = reading(header, content, True)
        assert found == reading(header, content, False)[0], content
        taken += used
    assert 0.3 < taken / len(contents) < 0.9
