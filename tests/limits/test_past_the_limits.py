"""Input past a stated limit is refused with one message, in little memory and CPU time."""

import gzip
import re
import shutil
import signal

import pytest

from fedmosaic.limits import MAX_SITES
from tests.limits.caps import python, refusal
from tests.limits.oversized import FILES, bomb, numbers, sparse

slow = pytest.mark.slow


def quick_for(quick, cases):
    return [case if case in quick else pytest.param(case, marks=slow) for case in cases]


def test_the_caps_bite():
    assert python("-c", "bytearray(2**26)", mib=128).returncode == 0
    assert "MemoryError" in python("-c", "bytearray(2**27)", mib=128).stderr
    assert -python("-c", "while True: pass", seconds=1).returncode in (signal.SIGKILL, signal.SIGXCPU)


@pytest.mark.parametrize("name", quick_for({"tall.parquet", "tall.csv.gz", "wide.csv", "line.csv"}, FILES))
def test_train_refuses_a_file_and_keeps_its_earlier_output(oversized, trained, contents, tmp_path, name):
    out = shutil.copytree(trained, tmp_path / "out")
    earlier = contents(out)
    mib = 400 if name.startswith("tall") else 1024  # there is less to read before it is full
    message = refusal("train", oversized(name), "--label", "label", "--out", out, mib=mib)
    assert re.search(f"{name}.*{FILES[name][0]}", message)
    assert contents(out) == earlier


@slow
@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((command, "tall.parquet") for command in ("drift", "experiment", "explain", "evaluate")),
        *((command, "ids.parquet") for command in ("experiment", "split")),
    ],
)
def test_other_commands_refuse_it_too(oversized, trained, tmp_path, command, name):
    file = oversized(name)
    arguments = {
        "drift": [file, file, "--label", "label"],
        "experiment": [file, "--label", "label", "--layout", "star"],
        "explain": [file, "--label", "label", "--out", tmp_path / "attacks.html"],
        "evaluate": [trained, file],
        "split": [file, "--label", "label", "--layout", "star", "--out", tmp_path / "sites"],
    }
    assert re.search(FILES[name][0], refusal(command, *arguments[command]))
    assert not list(tmp_path.iterdir())


def test_predict_keeps_its_earlier_output_when_a_huge_line_comes_late(trained, sites, contents, tmp_path):
    header, rows = sites[0].read_bytes().split(b"\n", 1)
    file = sparse(tmp_path / "rows.csv", header + b"\n" + rows * 200)
    (out := tmp_path / "out").mkdir()
    (out / "verdicts.csv").write_text("earlier")
    message = refusal("predict", trained, file, "--out", out / "verdicts.csv")
    file.unlink()
    assert "line 80002, is longer than 2 MiB" in message
    assert contents(out) == {out / "verdicts.csv": b"earlier"}


@slow
def test_predict_refuses_too_many_columns(oversized, trained):
    assert "more than 2,000 columns" in refusal("predict", trained, oversized("wide.csv"), "--out", "-")


@slow
def test_classes_count_over_all_sites(tmp_path):
    names = ["benign", *(f"attack-{number}" for number in range(250))]
    files = [numbers(tmp_path / f"{n}.csv", 1300, 1, own) for n, own in enumerate([names[:126], names[126:]])]
    message = refusal("train", *files, "--label", "label", "--out", tmp_path / "out")
    assert "251 classes. Name at most 250 with --class" in message


def test_too_many_sites_are_refused_before_any_is_opened(tmp_path):
    files = [tmp_path / f"missing-{number}.csv" for number in range(MAX_SITES + 1)]
    assert "at most 1,000, not 1,001" in refusal("train", *files, "--out", tmp_path / "out")


@slow
def test_a_layout_makes_no_more_sites(tmp_path):
    file = numbers(tmp_path / "rows.csv", 100, 2, ["benign", "flood"])
    flags = "--label", "label", "--layout", "dirichlet", "--sites", MAX_SITES + 1
    assert "1001 sites" in refusal("experiment", file, *flags)


@slow
@pytest.mark.parametrize("command", ["inspect", "predict"])
def test_a_model_that_unpacks_past_the_limit_is_not_held_in_memory(packed_bomb, sites, tmp_path, command):
    (tmp_path / "model").write_bytes(packed_bomb)
    rest = [sites[0], "--out", "-"] if command == "predict" else []
    assert "unpacks to over 512 MiB" in refusal(command, tmp_path / "model", *rest, mib=400)


def test_a_summary_cannot_hide_its_size(tmp_path):
    """Gzip's last bytes give the size of its last member only."""
    (tmp_path / "north").write_bytes(bomb(2**24) * 1000 + gzip.compress(b"small"))
    assert "unpacks to over 512 MiB" in refusal("inspect", tmp_path, mib=400)


def test_a_huge_file_named_as_the_model_is_not_read(oversized, sites):
    message = refusal("predict", oversized("line.csv"), sites[0], "--out", "-", mib=400)
    assert "it is over 512 MiB" in message


@slow
def test_a_model_within_the_limit_may_not_fit(tmp_path):
    (tmp_path / "model").write_bytes(bomb(2**27))
    assert "128 MiB does not fit in memory" in refusal("inspect", tmp_path / "model", mib=400)


FROM_PYTHON = """
import numpy as np, pandas, polars, fedmosaic

def repeated(rows, columns):
    return {f"c{n}": np.broadcast_to(np.int8(1), rows) for n in range(columns)}

ids = {"bytes": np.arange(300_000) % 7, "label": np.arange(300_000)}
for sites in (
    [repeated(50_000_001, 2)],
    [polars.select(bytes=polars.repeat(True, 50_000_001))],
    [repeated(10_000_000, 40)],
    [pandas.DataFrame(np.zeros((100, 100_000), np.int8))],
    [[{f"c{n}": 1 for n in range(2001)}]],
    [ids],
    [ids] * 1001,
):
    try:
        fedmosaic.train(sites, label="label")
    except fedmosaic.InputError as error:
        print(error)
"""


@slow
def test_python_refuses_data_frames_before_it_copies_them():
    ended = python("-c", FROM_PYTHON)
    assert ended.returncode == 0, ended.stderr
    causes = [*["50,000,000 rows"] * 2, "fit in memory", *["2,000 columns"] * 2, "over 250", "not 1001"]
    for cause, message in zip(causes, ended.stdout.splitlines(), strict=True):
        assert cause in message
