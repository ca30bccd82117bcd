"""Whole processes: mosaic beside pooled LightGBM, one large site, and the help."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import datasets
from benchmarks.figures import FEDMOSAIC, Cost, Figure, run_process
from benchmarks.star import Star, star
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
    train = run_process(
        FEDMOSAIC, "train", *sites, "--label", datasets.LABEL, "--out", folder / "job", repeats=3
    )
    predict = run_process(FEDMOSAIC, "predict", folder / "job", test, "--out", folder / "ours.csv", repeats=3)
    peer = pooled_cost(layout, test, folder / "peer.csv").seconds
    return Figure(
        "UNSW-NB15, mosaic's time over pooled LightGBM's",
        (train.seconds + predict.seconds) / peer,
        at_most=2,
        detail=f"{train.seconds:.1f} s + {predict.seconds:.1f} s against {peer:.1f} s",
    )


def pooled_cost(layout: Star, test: Path, out: Path) -> Cost:
    """Pooled LightGBM, from CSV to CSV. Only a short run can be quicker on one thread."""
    layout.pooled.to_csv(pooled := out.with_name("pooled.csv"), index=False)
    command = sys.executable, "-m", "benchmarks.pooled", pooled, test, out
    costs = [run_process(*command, os.cpu_count())]
    if costs[0].seconds < 10:
        costs += [run_process(*command, threads) for threads in (1, 1, os.cpu_count())]
    return min(costs, key=lambda cost: cost.seconds)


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
