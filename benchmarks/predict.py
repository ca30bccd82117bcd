"""`fedmosaic predict` beside pandas and LightGBM's own predict: whole processes, from CSV to CSV.

Both models are fitted to the same rows beforehand, and both sides may use every core.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import fedmosaic
from benchmarks import pooled, workloads
from benchmarks.datasets import LABEL, unsw
from benchmarks.figures import FEDMOSAIC, Figure, run_process
from fedmosaic.numerics.kernels import cores

PARTS = 20
"""The file is this many copies of one sample of rows."""
_WORKLOAD_ROWS = {"ait": 1_000_000, "tenfold": 1_000_000, "wide": 50_000, "100-classes": 200_000}
_TRAINING_ROWS = 60_000


def run(data: Path) -> Iterator[Figure]:
    yield from _compare("UNSW-NB15", unsw(data), 1_000_000)
    for name, load in workloads.chosen().items():
        if name in _WORKLOAD_ROWS:
            frame = load(data).pooled.sample(frac=1, random_state=0)
            yield from _compare(name, frame[:_TRAINING_ROWS], _WORKLOAD_ROWS[name])


def _compare(title: str, frame: pd.DataFrame, rows: int) -> list[Figure]:
    sample = frame.drop(columns=LABEL).sample(rows // PARTS, random_state=0)
    header, _, lines = sample.to_csv(index=False).partition("\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fedmosaic.train([frame[::2], frame[1::2]], label=LABEL, drift="off").model.save(folder / "model")
        booster, classes = pooled.fit(frame, 0, cores())
        booster.save_model(folder / "booster")
        for name, parts in ("half.csv", PARTS // 2), ("all.csv", PARTS):
            with (folder / name).open("w") as file:
                file.writelines([header + "\n", *[lines] * parts])

        predict = FEDMOSAIC, "predict", folder / "model", "--out", folder / "ours.csv"
        half = run_process(*predict, folder / "half.csv").peak_mib
        ours = run_process(*predict, folder / "all.csv", repeats=2)
        files = (folder / name for name in ("booster", "all.csv", "peer.csv"))
        peer = run_process(sys.executable, "-m", "benchmarks.predict_peer", *files, cores(), *classes)
        for name in "ours.csv", "peer.csv":
            if (folder / name).read_bytes().count(b"\n") != rows + 1:
                raise RuntimeError(f"{name} does not have a verdict for each row")
    return [
        Figure(
            f"{title}, {rows:,} rows: rows per second over pandas and LightGBM's",
            peer.seconds / ours.seconds,
            at_least=2,
            detail=f"{ours.seconds:.1f} s against {peer.seconds:.1f} s",
        ),
        Figure(
            f"{title}: peak memory on {rows:,} rows over that on half as many",
            ours.peak_mib / half,
            at_most=1.1,
            detail=f"{ours.peak_mib:.0f} MiB against {half:.0f} MiB",
        ),
    ]
