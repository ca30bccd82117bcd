import math
import tracemalloc

import pytest

from fedmosaic import memory
from fedmosaic.data.capacity import TooManyRowsError, admit
from fedmosaic.data.reading import read_table
from fedmosaic.data.table import Table
from tests.data.tables import saved
from tests.limits.caps import python

MIB = 2**20
MACHINE = {"proc/meminfo": "MemTotal:  8388608 kB\nMemAvailable:  2097152 kB\nSwapFree:  1048576 kB\n"}
V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"
PLACES = {
    "no Linux": ({}, math.inf),
    "a machine with swap": (MACHINE, 3072),
    "a container": (
        MACHINE
        | {"proc/self/cgroup": "0::/\n", f"{V2}/memory.max": f"{640 * MIB}\n"}
        | {f"{V2}/memory.stat": f"anon {100 * MIB}\nfile {500 * MIB}\nshmem {40 * MIB}\n"},
        500,
    ),
    "a service in a limited slice": (
        MACHINE
        | {"proc/self/cgroup": "0::/edge.slice/site\n", f"{V2}/edge.slice/site/memory.max": "max\n"}
        | {f"{V2}/edge.slice/memory.max": f"{900 * MIB}\n", f"{V2}/edge.slice/memory.stat": f"anon {MIB}\n"},
        899,
    ),
    "a container that sees only its own group of v1": (
        MACHINE
        | {"proc/self/cgroup": "4:memory:/docker/1f\n0::/\n", f"{V1}/memory.limit_in_bytes": f"{640 * MIB}\n"}
        | {f"{V1}/memory.stat": f"rss {MIB}\ntotal_cache {500 * MIB}\ntotal_rss {40 * MIB}\n"},
        600,
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_room_is_the_least_that_any_limit_leaves(tmp_path, place):
    files, mib = PLACES[place]
    for name, content in files.items():
        saved(tmp_path / name, content)
    assert memory.room(tmp_path) == mib * MIB


def test_sites_that_fit_one_by_one_may_not_fit_together(monkeypatch):
    monkeypatch.setattr(memory, "room", lambda: 400 * MIB)
    north, south = Table("north", {}, 0), Table("south", {}, 0)
    admit("north", 1_000_000, 40, north)
    with pytest.raises(TooManyRowsError, match=r"south does not fit.*beside the other files"):
        admit("south", 1_000_000, 40, south)
    del north
    admit("south", 1_000_000, 40, south)


AFTER_A_JOB = """
from pathlib import Path
from fedmosaic import memory
from fedmosaic.data.capacity import admit

def taken():
    return 1024 * memory._counts(Path("/proc/self/status"))["RssAnon"]

limit = taken() + 200 * 2**20
memory.room = lambda: limit - taken()
admit("north", 100_000, 40)
blocks = [b"x" * size for size in [2**16] * 1600]
kept = blocks[::100]  # What lies between these stays with the allocator.
del blocks
assert memory.room() < 128 * 2**20
admit("north", 100_000, 40)
"""


def test_what_an_earlier_job_freed_counts_as_room():
    ended = python("-c", AFTER_A_JOB)
    assert ended.returncode == 0, ended.stderr


def test_few_rows_of_much_text_are_refused_and_the_refusal_holds_none_of_them(tmp_path, monkeypatch):
    rows = "".join(f'{{"bytes":1,"payload":"{number}{"x" * 2**16}"}}\n' for number in range(600))
    file = saved(tmp_path / "rows.jsonl", rows)
    assert read_table(file).rows == 600
    monkeypatch.setattr(memory, "room", lambda: 160 * MIB)
    tracemalloc.start()
    try:
        with pytest.raises(TooManyRowsError) as refusal:
            read_table(file)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert "does not fit in memory" in str(refusal.value)
    assert held < 16 * MIB
