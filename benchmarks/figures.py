"""What a benchmark reports, and how whole processes are timed."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

FEDMOSAIC = str(Path(sys.executable).with_name("fedmosaic"))


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    """What it was worked out from, such as both sides of a ratio."""

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float
    """Of the largest process."""

    def figure(self, name: str) -> Figure:
        return Figure(f"{name}, s", self.seconds, detail=f"{self.peak_mib:.0f} MiB")


# Linux counts the parent's peak memory in a child's, so a small process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run_process(*command: object, env: dict[str, str] | None = None, repeats: int = 1) -> Cost:
    """The quickest of some runs of a command, which must succeed."""
    words, costs = [sys.executable, "-c", _LAUNCHER, *map(str, command)], []
    for _ in range(repeats):
        done = subprocess.run(words, env=os.environ | (env or {}), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        costs.append(Cost(*map(float, done.stdout.split())))
    return min(costs, key=lambda cost: cost.seconds)
