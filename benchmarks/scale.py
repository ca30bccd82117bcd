"""The default method on each workload, beside the peers: training, predicting and serving."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import fedmosaic
from benchmarks import workloads
from benchmarks.datasets import LABEL
from benchmarks.figures import FEDMOSAIC, Figure, run_process
from benchmarks.serving import beside_kserve
from benchmarks.speed import pooled_cost
from benchmarks.star import Star

_SERVED = "ait", "wide", "100-classes", "tenfold"
_MOST_CELLS = 100_000
"""In a request. With more, sixteen at once would make our server shed load."""


def run(data: Path) -> Iterator[Figure]:
    for name, load in workloads.chosen().items():
        with tempfile.TemporaryDirectory() as scratch:
            layout, folder = load(data), Path(scratch)
            yield from _beside_pooled(name, layout, folder)
            if name in _SERVED:
                requests = layout.test[: min(1000, _MOST_CELLS // (layout.test.shape[1] - 1))]
                yield from beside_kserve(fedmosaic.load(folder / "job"), requests, f"{name}, serve", rounds=1)


def _beside_pooled(name: str, layout: Star, folder: Path) -> list[Figure]:
    sites, test = layout.write(folder)
    peer = pooled_cost(layout, test, folder / "peer.csv")
    repeats = 3 if peer.seconds < 3 else 1
    train = run_process(
        FEDMOSAIC, "train", *sites, "--label", LABEL, "--out", folder / "job", repeats=repeats
    )
    predict = run_process(FEDMOSAIC, "predict", folder / "job", test, "--out", folder / "ours.csv", repeats=2)
    (f1, alarms), (best, fewest) = (
        layout.score(pd.read_csv(folder / file)["prediction"]) for file in ("ours.csv", "peer.csv")
    )
    return [
        Figure(f"{name}, macro-F1", f1, at_least=best - 0.02, detail=f"pooled: {best:.4f}"),
        Figure(f"{name}, false alarms, %", 100 * alarms, at_most=100 * fewest + 1),
        train.figure(f"{name}, train"),
        predict.figure(f"{name}, predict"),
        Figure(
            f"{name}, their time over pooled LightGBM's",
            (train.seconds + predict.seconds) / peer.seconds,
            at_most=2,
            detail=f"against {peer.seconds:.1f} s and {peer.peak_mib:.0f} MiB",
        ),
    ]
