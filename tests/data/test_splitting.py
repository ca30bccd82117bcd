import csv
import gzip
import json
import re
from collections import Counter

import duckdb
import pytest

from fedmosaic.data import splitting
from fedmosaic.data.splitting import split_file
from fedmosaic.errors import InputError


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def labelled(folder, labels):
    return write(folder / "all.csv", [["n", "label"], *enumerate(labels)])


def classes(path):
    return Counter(row[-1] for row in read(path)[1:])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def source(tmp_path):
    return labelled(tmp_path, ["Normal"] * 80 + ["DoS"] * 20 + ["Port scan"] * 12)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_star_with_test_rows(source, out):
    files = split_file(source, out, label="Label", test=0.25)
    assert {name: classes(path) for name, path in files.items()} == {
        "dos": {"Normal": 30, "DoS": 15},
        "port-scan": {"Normal": 30, "Port scan": 9},
        "test": {"Normal": 20, "DoS": 5, "Port scan": 3},
    }
    assert set(out.glob("sites/*")) == {files["dos"], files["port-scan"]}


@pytest.mark.parametrize("layout", ["star", "ring", "full", "dirichlet"])
def test_every_row_is_written_once_as_it_was_spelled(tmp_path, out, layout):
    cells = ["16777217", "0.10000000000000001", "007", "1e3", "Infinity", "", "-", 'a,"b"', "x\ny", "é", "NA"]
    labels = ["benign", "a", "A", "b", ""]
    rows = [[str(2**60 + n), cells[n % 5], cells[n % 11], labels[n // 40]] for n in range(200)]
    source = write(tmp_path / "all.csv", [["id", "number", "text", "label"], *rows])
    written = [
        read(path) for path in split_file(source, out, label="label", layout=layout, test=0.2).values()
    ]
    assert {tuple(file[0]) for file in written} == {("id", "number", "text", "label")}
    assert sorted(row for file in written for row in file[1:]) == rows


def test_rows_keep_their_order_and_their_site_in_a_long_file(tmp_path, out):
    source = labelled(tmp_path, ["benign", "a", "b"] * 100_000)
    numbers = [int(row[0]) for row in read(split_file(source, out, label="label")["a"])[1:]]
    assert numbers == sorted(numbers)
    assert Counter(number % 3 for number in numbers) == {0: 50_000, 1: 100_000}


@pytest.mark.parametrize("name", ["all.parquet", "all.jsonl.gz"])
def test_other_formats_become_csv(tmp_path, out, name):
    records = [{"bytes": 2**53 + n, "label": "benign" if n % 2 else "scan"} for n in range(6)]
    lines = tmp_path / "all.jsonl.gz"
    lines.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    duckdb.read_json(str(lines)).to_parquet(str(tmp_path / "all.parquet"))
    written = read(split_file(tmp_path / name, out, label="label")["scan"])
    assert written[1:] == [[str(record["bytes"]), record["label"]] for record in records]


def test_file_names_are_safe_and_distinct_whatever_the_classes(tmp_path, out):
    attacks = ["../../up", "a/b", "a b", "a-b-2", "-rf", "CON", "test", "攻撃", "x" * 400, "x" * 401, "*"]
    files = split_file(labelled(tmp_path, ["ok", *attacks] * 3), out, label="label", normal=["OK"])
    assert set(files.values()) == set(out.glob("sites/*"))
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{0,70}", name) for name in files)
    assert not {"con", "test"} & set(files)
    assert sorted(name for path in files.values() for name in classes(path) if name != "ok") == sorted(
        attacks
    )


def test_a_ring_follows_numbered_classes_in_order(tmp_path, out):
    files = split_file(labelled(tmp_path, [10, 9, 2] * 4), out, label="label", layout="ring")
    assert list(files) == ["2-9", "9-10", "10-2"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label": "class"}, "no column 'class'"),
        ({"normal": ["fine"]}, "'fine' is not a class"),
        ({"test": 1}, "0 to below 1"),
        ({"test": 0.001}, "too few rows"),
        ({"sites": 9}, r"all\.csv: The star layout makes 2 sites"),
        ({"layout": "ring"}, r"dos\.csv would be mistaken"),
        ({"test": 0}, r"test\.csv would be mistaken"),
    ],
)
def test_a_refusal_leaves_earlier_output_whole(source, out, changes, message):
    settings = {"label": "label", "test": 0.25}
    split_file(source, out, **settings)
    before = contents(out)
    with pytest.raises(InputError, match=message):
        split_file(source, out, **settings | changes, seed=1)
    assert contents(out) == before


def test_a_file_that_grows_meanwhile_leaves_earlier_output_whole(source, out, monkeypatch):
    split_file(source, out, label="label")
    before = contents(out)
    assign = splitting.assign_sites

    def grow_and_assign(*arguments, **settings):
        write(source, [*read(source), [999, "DoS"]])
        return assign(*arguments, **settings)

    monkeypatch.setattr(splitting, "assign_sites", grow_and_assign)
    with pytest.raises(InputError, match="changed while"):
        split_file(source, out, label="label", seed=1)
    assert contents(out) == before


def test_the_input_is_never_overwritten(source, tmp_path):
    with pytest.raises(InputError, match="would write over"):
        split_file(source.rename(tmp_path / "test.csv"), tmp_path, label="label", test=0.25)


def test_a_column_of_ids_is_no_label(tmp_path, out):
    with pytest.raises(InputError, match="over 250 different values"):
        split_file(labelled(tmp_path, ["benign"] * 300), out, label="n")
