"""Inputs that stretch one dimension each: rows, columns, classes or sites."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.datasets import make_classification

from benchmarks import datasets
from benchmarks.datasets import BENIGN, LABEL
from benchmarks.star import Star, split, star
from fedmosaic.data import generated


def padded_flows(rows: int) -> pl.DataFrame:
    """Generated flows, ids and all, padded to 40 columns with noisy copies of their numbers."""
    frame = pl.DataFrame(generated.flows(rows, seed=0), nan_to_null=True)
    numbers = [name for name, kind in frame.schema.items() if kind.is_numeric() and name != "ts"]
    random = np.random.default_rng(0)
    return frame.with_columns(
        (frame[numbers[index % len(numbers)]] * random.lognormal(0, 0.5, rows)).alias(f"measure_{index}")
        for index in range(40 - frame.width)
    )


def _networks(data: Path) -> Star:
    parts = [split(datasets.ait(data, network), 0) for network in datasets.AIT_NETWORKS]
    return Star([training for training, _ in parts], pd.concat([test for _, test in parts]))


def _flows(rows: int) -> pd.DataFrame:
    frame = padded_flows(rows).drop("ts", "uid", "src_ip", "dst_ip").rename({"label": LABEL})
    return pd.DataFrame(frame.to_dict(as_series=False)).round(4).replace({LABEL: {generated.BENIGN: BENIGN}})


def _small(data: Path) -> Star:
    """3,000 training rows. A quarter of so few would be too few to score on."""
    frame = _flows(14_000)
    return Star(star(frame[:4_000], 0).sites, frame[4_000:])


def _clusters(rows: int, columns: int, attacks: int) -> pd.DataFrame:
    """Two Gaussians a class in 12 dimensions. A third of the columns mix those, and the rest are noise."""
    values, labels = make_classification(
        rows,
        columns,
        n_informative=12,
        n_redundant=columns // 3,
        n_classes=attacks + 1,
        weights=[0.5, *[0.5 / attacks] * attacks],
        class_sep=2.5,
        flip_y=0,
        random_state=0,
    )
    names = np.array([BENIGN, *(f"attack-{number}" for number in range(attacks))])
    return pd.DataFrame(values.round(3)).add_prefix("measure_").assign(**{LABEL: names[labels]})


def _regrouped(layout: Star, sites: int) -> Star:
    """The star's sites merged or cut up, so that each still has only some of the attacks."""
    have = len(layout.sites)
    if sites < have:
        return Star([pd.concat(layout.sites[at::sites]) for at in range(sites)], layout.test)
    each = sites // have
    return Star([site.iloc[at::each] for site in layout.sites for at in range(each)], layout.test)


WORKLOADS: dict[str, Callable[[Path], Star]] = {
    "small": _small,
    "iot-23": lambda data: star(datasets.iot23(data), 0),
    "ait": _networks,
    "wide": lambda data: star(_clusters(20_000, 1_000, 5), 0),
    "100-classes": lambda data: _regrouped(star(_clusters(80_000, 40, 99), 0), 10),
    "100-sites": lambda data: _regrouped(star(_flows(80_000), 0), 100),
    "tenfold": lambda data: star(_flows(820_000), 0),
}


def chosen() -> dict[str, Callable[[Path], Star]]:
    """Those that the variable WORKLOADS names, or all."""
    return {name: WORKLOADS[name] for name in os.environ.get("WORKLOADS", "").split() or WORKLOADS}
