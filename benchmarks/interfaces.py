"""The default job on each workload, through each way in which users start one."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks import workloads
from benchmarks.datasets import LABEL
from benchmarks.figures import FEDMOSAIC, Cost, Figure, run_process
from fedmosaic.data.reading import read_table
from fedmosaic.site.policy import Policy
from fedmosaic.site.site import Site
from tests.aggregator.harness import Deployment

_MOST_SITE_PROCESSES = 10
"""More would not fit on one machine, so further sites are threads, each with its own key and connection."""

_PYTHON = "import json, sys, fedmosaic; fedmosaic.train(**json.loads(sys.argv[1]))"
_PIPELINE = """
import json, pathlib, sys
from pipelines.local import run_locally
from pipelines.train import train
run_locally(train, pathlib.Path(sys.argv[2]), json.loads(sys.argv[1]))
"""


def run(data: Path) -> Iterator[Figure]:
    for name, load in workloads.chosen().items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            sites, _ = load(data).write(folder)
            job = {"sites": [str(path) for path in sites], "label": LABEL}
            listed = job | {"registry": str(folder / "registry")}
            costs = {
                "Python": run_process(sys.executable, "-c", _PYTHON, json.dumps(job)),
                "pipeline": run_process(sys.executable, "-c", _PIPELINE, json.dumps(listed), folder / "run"),
                **_remote(folder, sites),
            }
        yield from (cost.figure(f"{name}, {interface}") for interface, cost in costs.items())


def _remote(folder: Path, paths: list[Path]) -> dict[str, Cost]:
    """Each on a new aggregator and sites, which are connected but have not read their files."""
    (folder / "job.yaml").write_text(f"label: {LABEL}\n")
    commands = {
        "train --aggregator": ["train", "--label", LABEL, "--out", folder / "out"],
        "REST": ["jobs", "submit", folder / "job.yaml", "--wait"],
    }
    costs = {}
    for interface, command in commands.items():
        with Deployment(tempfile.mkdtemp(dir=folder)) as deployment, ThreadPoolExecutor(1) as pool:
            deployment.start_aggregator()
            for path in paths:
                if len(paths) <= _MOST_SITE_PROCESSES:
                    deployment.start_site(path.stem, path)
                else:
                    deployment.start_thread_site(path.stem, _site(path).answer)
            deployment.wait_until_online()
            job = pool.submit(run_process, FEDMOSAIC, *command, "--aggregator", deployment.connection_file)
            peak = 0.0
            while not job.done():
                peak = max(peak, *map(_peak_mib, _family(deployment)))
                time.sleep(0.5)
            costs[interface] = Cost(job.result().seconds, max(peak, job.result().peak_mib))
    return costs


def _site(path: Path) -> Site:
    return Site(lambda options, text: read_table(path, options, text=text), Policy())


def _family(deployment: Deployment) -> list[int]:
    processes = [deployment.aggregator, *deployment.sites.values()]
    return [pid for process in processes for pid in (process.pid, *process.children())]


def _peak_mib(pid: int) -> float:
    with suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(peak[1]) / 1024
    return 0
