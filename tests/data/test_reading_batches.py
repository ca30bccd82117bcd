import subprocess
import sys

import numpy as np
import pytest

from fedmosaic.data.reading import read_batches
from fedmosaic.errors import InputError
from tests.data.tables import saved, spelled


def numbered(rows):
    return "n,other,Kind\n" + "".join(f"{n},x,{n % 3:02}\n" for n in range(rows))


@pytest.mark.parametrize(("rows", "size"), [(10, 3), (700_000, 65536)])
def test_rows_come_once_and_in_order(tmp_path, rows, size):
    # The last lines make each faster reader hand over to the next, far into the file.
    path = saved(tmp_path / "rows.csv", numbered(rows) + "-,x,00\n  \n")
    batches = list(read_batches(path, numbers=["n"], text=["kind"], rows=size))
    assert all(batch.rows <= size and batch.names == ["n", "kind"] for batch in batches)
    np.testing.assert_array_equal(
        np.concatenate([one.column("n") for one in batches]), [*range(rows), np.nan]
    )
    kinds = [kind for batch in batches for kind in spelled(batch, "kind")]
    assert kinds == [f"{n % 3:02}" for n in range(rows)] + ["00"]


def test_a_row_is_kept_when_only_the_named_columns_are_blank(tmp_path):
    path = saved(tmp_path / "rows.csv", numbered(9000) + ",x,\n")
    assert sum(batch.rows for batch in read_batches(path, numbers=["n"], text=[])) == 9001


def test_all_missing_columns_are_named(tmp_path):
    for text in numbered(3), '{"n":1}\n':
        with pytest.raises(InputError, match="no columns 'a', 'b'"):
            list(read_batches(saved(tmp_path / "rows", text), numbers=["n", "a"], text=["b"]))


@pytest.mark.parametrize("rows", [3, 9000])
def test_text_among_numbers_is_refused_with_its_line(tmp_path, rows):
    path = saved(tmp_path / "rows.csv", numbered(rows) + "\nmany,x,00\n")
    with pytest.raises(InputError, match=f"line {rows + 3}, has the text 'many' in column 'n'"):
        list(read_batches(path, numbers=["n"], text=[]))


def test_fields_that_zeek_leaves_out_are_blank(tmp_path):
    path = saved(tmp_path / "conn.log", '{"ts":1,"id.orig_h":"::1","proto":"tcp","orig_pkts":2}\n')
    (batch,) = read_batches(path, numbers=["orig_pkts", "duration"], text=["proto"])
    assert np.isnan(batch.column("duration")).all()
    with pytest.raises(InputError, match="'sbytes', 'sttl'"):
        list(read_batches(path, numbers=["sbytes", "sttl"], text=["proto"]))


def test_reading_imports_no_data_frame_library(tmp_path):
    script = (
        "import sys, pathlib, fedmosaic.data.frames, fedmosaic.data.reading as reading;"
        "reading.read_table(pathlib.Path(sys.argv[1]));"
        "print([name for name in ('duckdb', 'pandas', 'polars', 'pyarrow') if name in sys.modules])"
    )
    path = saved(tmp_path / "rows.csv", numbered(40_000))
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == "['duckdb']"
