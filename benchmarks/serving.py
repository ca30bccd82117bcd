"""`fedmosaic serve` beside KServe's Python model server, with the same model, requests and cores.

It needs `wrk`, and KServe in an environment of its own, whose Python is FEDMOSAIC_KSERVE_PYTHON.
KServe runs with one worker and with one for each core, and the better of the two counts for each figure.
"""

import json
import os
import re
import socket
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import fedmosaic
from benchmarks.datasets import LABEL, unsw
from benchmarks.figures import FEDMOSAIC, Figure
from fedmosaic.model import Model
from fedmosaic.numerics.kernels import cores
from fedmosaic.serving.batch import VERDICT_COLUMNS

ROOT = Path(__file__).parents[1]
KSERVE_PYTHON = os.environ.get("FEDMOSAIC_KSERVE_PYTHON", ROOT / ".venv-kserve/bin/python")
NAME = "flows"
CONNECTIONS = 16
SECONDS = 3

# Each connection waits for its answer before it asks again.
SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
function init(args) wrk.body = io.open(args[1]):read("*a") end
function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_ms: float


def run(data: Path) -> list[Figure]:
    frame = unsw(data).sample(frac=1, random_state=0)
    requests, training = frame[:1000], frame[1000:]
    model = fedmosaic.train([training[::2], training[1::2]], label=LABEL, drift="off").model
    return beside_kserve(model, requests, "serve", rounds=2)


def beside_kserve(model: Model, requests: pd.DataFrame, title: str, rounds: int) -> list[Figure]:
    """With the first of these rows in each request, and with all. JSON has no NaN, so blanks become 0."""
    requests = requests.fillna(dict.fromkeys(requests.select_dtypes("number"), 0)).fillna("")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        model.save(folder / "model")
        (folder / "load.lua").write_text(SCRIPT)
        urls = [stack.enter_context(_ours(folder / "model"))]
        urls += [stack.enter_context(_kserve(folder / "model", workers)) for workers in sorted({1, cores()})]
        figures = []
        for rows, what in (1, "1 row"), (len(requests), f"{len(requests):,} rows"):
            body = _body(model, requests[:rows])
            (folder / "body").write_bytes(body)
            for url in urls:
                if _predictions(url, body) != model.predict(requests[:rows]).tolist():
                    raise RuntimeError(f"{url} does not give the model's verdicts")
                _load(url, folder, 1)
            loads = [[_load(url, folder, SECONDS) for url in urls] for _ in range(rounds)]
            ours = _best([one[0] for one in loads])
            peer = _best([load for one in loads for load in one[1:]])
            figures += [
                Figure(
                    f"{title}, {what}: requests per second over KServe's",
                    ours.per_second / peer.per_second,
                    at_least=2,
                    detail=f"{ours.per_second:,.0f} against {peer.per_second:,.0f}",
                ),
                Figure(
                    f"{title}, {what}: p99 latency over KServe's",
                    ours.p99_ms / peer.p99_ms,
                    at_most=1,
                    detail=f"{ours.p99_ms:.1f} ms against {peer.p99_ms:.1f} ms, {CONNECTIONS} connections",
                ),
            ]
    return figures


def _best(loads: list[Load]) -> Load:
    return Load(max(load.per_second for load in loads), min(load.p99_ms for load in loads))


def _body(model: Model, frame: pd.DataFrame) -> bytes:
    inputs = [
        {
            "name": column.name,
            "shape": [len(frame)],
            "datatype": "FP64" if column.type == "number" else "BYTES",
            "data": frame[column.name].tolist(),
        }
        for column in model.data_schema.columns
    ]
    # Not the probabilities: KServe is slow to write long lists, which would flatter us.
    return json.dumps({"inputs": inputs, "outputs": [{"name": name} for name in VERDICT_COLUMNS]}).encode()


def _predictions(url: str, body: bytes) -> list[str]:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
        return json.load(answer)["outputs"][0]["data"]


def _load(url: str, folder: Path, seconds: int) -> Load:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s", "-s", folder / "load.lua"]
    printed = subprocess.run([*command, url, "--", folder / "body"], capture_output=True, check=True).stdout
    per_second, p99_ms, failed = map(float, printed.split()[-3:])
    if failed:
        raise RuntimeError(f"{failed:.0f} requests to {url} failed")
    return Load(per_second, p99_ms)


@contextmanager
def _running(*command: object, **options: object) -> Iterator[subprocess.Popen]:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    environment.pop("FEDMOSAIC_SERVE_TOKEN", None)
    with subprocess.Popen(
        list(map(str, command)), cwd=ROOT, env=environment, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def _ours(model: Path) -> Iterator[str]:
    with _running(FEDMOSAIC, "serve", model, "--name", NAME, "--port", 0, stderr=subprocess.PIPE) as server:
        if not (url := re.search(r"http://\S+", line := server.stderr.readline())):
            raise RuntimeError(f"The server did not start: {line}")
        yield f"{url[0]}/v2/models/{NAME}/infer"


@contextmanager
def _kserve(model: Path, workers: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        command = KSERVE_PYTHON, "-m", "benchmarks.kserve_peer", model, NAME, listener.fileno()
        for _ in range(workers):
            stack.enter_context(_running(*command, pass_fds=[listener.fileno()]))
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v2/models/{NAME}/infer"
