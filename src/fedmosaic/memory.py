"""How much more memory this process can take. Linux kills one that takes more, and leaves no message."""

import ctypes
import gc
import math
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MOUNTS = {
    "": ("sys/fs/cgroup", "memory.max", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_"),
}
"""For cgroups v2 and v1: the folder, the file of the limit, and how the names of the counts start."""


def room(root: Path = Path("/")) -> float:
    """In bytes: the least that the machine, a container and `ulimit` leave. Infinite off Linux."""
    machine = _counts(root / "proc/meminfo")
    if "MemAvailable" not in machine:
        return math.inf
    left = [1024 * (machine["MemAvailable"] + machine["SwapFree"]), *_in_containers(root)]
    for kind, taken in (resource.RLIMIT_DATA, "VmData"), (resource.RLIMIT_AS, "VmSize"):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            left.append(limit - 1024 * _counts(root / "proc/self/status").get(taken, 0))
    return max(min(left), 0)


def give_back() -> None:
    """Worth its time before a refusal: what an earlier job freed counts as taken while glibc keeps it."""
    gc.collect()
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def _in_containers(root: Path) -> Iterator[int]:
    """The limit may be on any group above this one. Cached files are not counted, as they give way."""
    for controller, group in re.findall(r"^\d+:(memory|):/(.*)", _text(root / "proc/self/cgroup"), re.M):
        mount, limit_file, prefix = _MOUNTS[controller]
        for folder in Path(group), *Path(group).parents:
            limit = _text(root / mount / folder / limit_file).strip()
            if limit.isdigit() and int(limit) < 2**60:  # v1 spells "none" as a huge number
                counts = _counts(root / mount / folder / "memory.stat")
                yield int(limit) - sum(counts.get(prefix + name, 0) for name in ("anon", "rss", "shmem"))


def _counts(path: Path) -> dict[str, int]:
    return {name: int(count) for name, count in re.findall(r"^(\w+):?\s+(\d+)", _text(path), re.M)}


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
