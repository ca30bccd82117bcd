"""How compiled kernels are built and spread over the cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_worker = threading.local()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile with Numba, once per installation. Kernels release the GIL, so plain threads scale."""
    return cast(Callable[P, R], numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def lean_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """For one that makes no array and runs for each byte: counting references would double its time."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(Callable[P, R], numba.njit(function, **options))


@cache
def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), initializer=lambda: setattr(_worker, "active", True))


os.register_at_fork(after_in_child=_pool.cache_clear)


def spread(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map over the cores, in order. Inside another `spread` the cores are taken, so it runs in place."""
    items = list(items)
    if len(items) < 2 or hasattr(_worker, "active"):
        return [work(item) for item in items]
    return list(_pool().map(work, items))


def blocks(count: int, size: int) -> list[slice]:
    """Slices of a fixed size, so that results do not depend on the number of cores."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
