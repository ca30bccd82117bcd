"""Whole processes: mosaic beside pooled LightGBM, one large site, and the help."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import datasets
from benchmarks.figures import FEDMOSAIC, Figure, run_process
from benchmarks.star import star
from benchmarks.workloads import padded_flows


def run(data: Path) -> list[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        help_cost = run_process(FEDMOSAIC, "--help", repeats=5)
        return [
            _beside_pooled(data, folder),
            *_large_site(folder),
            Figure("--help, s", help_cost.seconds, at_most=0.3),
        ]


def _beside_pooled(data: Path, folder: Path) -> Figure:
    """Each side reads CSV, trains and predicts. Ours also tests drift, evaluates and reports."""
    layout = star(datasets.unsw(data), 0)
    sites, test = layout.write(folder)
    layout.pooled.to_csv(folder / "pooled.csv", index=False)
    train = run_process(
        FEDMOSAIC, "train", *sites, "--label", datasets.LABEL, "--out", folder / "job", repeats=3
    )
    predict = run_process(FEDMOSAIC, "predict", folder / "job", test, "--out", folder / "ours.csv", repeats=3)
    peer = min(
        run_process(
            sys.executable,
            "-m",
            "benchmarks.pooled",
            folder / "pooled.csv",
            test,
            folder / "peer.csv",
            threads,
            repeats=2,
        ).seconds
        for threads in {1, os.cpu_count()}
    )
    return Figure(
        "UNSW-NB15, mosaic's time over pooled LightGBM's",
        (train.seconds + predict.seconds) / peer,
        at_most=2,
        detail=f"{train.seconds:.1f} s + {predict.seconds:.1f} s against {peer:.1f} s",
    )


def _large_site(folder: Path) -> list[Figure]:
    costs = {}
    for rows in 500_000, 2_000_000:
        padded_flows(rows).write_csv(folder / "large.csv", float_precision=4)
        costs[rows] = run_process(
            FEDMOSAIC, "train", folder / "large.csv", "--label", "label", "--out", folder / "job"
        )
    small, large = costs.values()
    return [
        Figure("2M rows x 40 columns, peak MiB", large.peak_mib, at_most=1024),
        Figure(
            "time for 2M rows over that for 500,000",
            large.seconds / small.seconds,
            at_most=4,
            detail=f"{large.seconds:.1f} s against {small.seconds:.1f} s",
        ),
    ]
