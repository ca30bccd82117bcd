"""Input at each limit works, and a refusal does not promise far more room than there is."""

import json
import re

import pytest

from fedmosaic.limits import MAX_CLASSES, MAX_COLUMNS, MAX_LINE_BYTES, MAX_ROWS, MAX_SITES
from tests.limits.caps import python, refusal, succeeded
from tests.limits.oversized import gzipped, linked, numbers, parquet, tall

pytestmark = pytest.mark.slow

BRIEFLY = "--set", "refine=0", "--set", "masking=false", "--drift", "off", "--holdout", "0"
COUNT_ROWS = """
import pathlib, sys
from fedmosaic.data.reading import read_table
print(read_table(pathlib.Path(sys.argv[1]), work=False).rows)
"""
STREAM = """
import pathlib, sys
from fedmosaic.data.reading import read_batches
batches = read_batches(pathlib.Path(sys.argv[1]), numbers=sys.argv[2:], text=[], rows=2048)
print(sum(batch.rows for batch in batches))
"""


def trained_on(folder, *files, **caps):
    return json.loads(
        succeeded("train", *files, "--label", "label", "--out", folder / "out", "--json", **caps)
    )


def test_the_limit_on_rows_is_exact_where_no_file_states_its_count(tmp_path):
    (folder := tmp_path / "days").mkdir()
    parquet(folder / "a.parquet", "true AS bytes", MAX_ROWS - 1)
    (folder / "b.csv").write_text("bytes\n1\n")
    assert python("-c", COUNT_ROWS, folder).stdout == f"{MAX_ROWS}\n"
    (folder / "b.csv").write_text("bytes\n1\n1\n")
    assert "more than 50,000,000 rows" in python("-c", COUNT_ROWS, folder).stderr


def test_the_most_columns(tmp_path):
    file = numbers(tmp_path / "wide.csv", 200, MAX_COLUMNS - 1, ["benign", "flood"])
    assert len(trained_on(tmp_path, file)["importance"]) == MAX_COLUMNS - 1


def test_the_most_sites(tmp_path):
    rows = numbers(tmp_path / "rows.csv", 12, 1, ["benign", "flood"])
    files = linked(tmp_path / "sites", rows, MAX_SITES).iterdir()
    assert len(trained_on(tmp_path, *files, *BRIEFLY)["sites"]) == MAX_SITES


def test_the_most_classes(tmp_path):
    names = ["benign", *(f"attack-{number}" for number in range(1, MAX_CLASSES))]
    file = numbers(tmp_path / "rows.csv", 2000, 2, names)
    assert len(trained_on(tmp_path, file, *BRIEFLY)["classes"]) == MAX_CLASSES


@pytest.mark.parametrize(
    ("start", "line"),
    [
        ('bytes,"a heading that DuckDB\nis not given"\n', "1,%s\n"),
        ("", '{"bytes":1,"payload":"%s"}\n'),
        ("", '{\n"bytes":1,"payload":"%s"}'),
    ],
    ids=["csv", "json lines", "json"],
)
def test_the_longest_lines_are_streamed(tmp_path, start, line):
    longest = line % ("x" * (MAX_LINE_BYTES - len(line % "")))
    ended = python("-c", STREAM, gzipped(tmp_path / "rows.gz", start, longest, 150), "bytes", mib=256)
    assert ended.stdout == "150\n", ended.stderr


def test_wide_parquet_is_streamed(tmp_path):
    names = [f"c{number}" for number in range(500)]
    file = parquet(tmp_path / "wide.parquet", ", ".join(f"true AS {name}" for name in names), 120_000)
    ended = python("-c", STREAM, file, *names, mib=400)
    assert ended.stdout == "120000\n", ended.stderr


def test_the_rows_that_a_refusal_leaves_room_for_do_train(tmp_path):
    def flows(rows):
        columns = ", ".join(f"hash(n + {column}) % 999 + n % 2 * 300 AS c{column}" for column in range(19))
        return parquet(
            tmp_path / f"{rows}.parquet", f"{columns}, ['benign', 'flood'][n % 2 + 1] AS label", rows
        )

    large = tall(
        tmp_path / "large.csv.gz", "".join(f"c{n}," for n in range(19)) + "label\n", "1," * 19 + "x\n"
    )
    message = refusal("train", large, "--label", "label", "--out", tmp_path / "out", mib=512)
    room = int(re.search(r"about ([\d,]+) of its rows", message)[1].replace(",", ""))
    assert room > 300_000
    # Parquet's buffers take more of the room than those of CSV, and more with more cores.
    assert trained_on(tmp_path, flows(room * 2 // 3), mib=512)["classes"] == ["benign", "flood"]
