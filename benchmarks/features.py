"""The other commands on each workload: time and peak memory."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workloads
from benchmarks.datasets import LABEL
from benchmarks.figures import FEDMOSAIC, Figure, run_process
from benchmarks.star import Star


def run(data: Path) -> Iterator[Figure]:
    for name, load in workloads.chosen().items():
        with tempfile.TemporaryDirectory() as scratch:
            for feature, command in _commands(load(data), Path(scratch)).items():
                yield run_process(FEDMOSAIC, *command).figure(f"{name}, {feature}")


def _commands(layout: Star, folder: Path) -> dict[str, list[object]]:
    sites, test = layout.write(folder)
    layout.test.sample(min(len(layout.test), 2000), random_state=0).drop(columns=LABEL).to_csv(
        public := folder / "public.csv", index=False
    )
    label, model = ["--label", LABEL], folder / "model"
    train = ["train", *sites, *label, "--out", folder / "other"]
    named = [word for name in layout.test[LABEL].value_counts().index for word in ("--class", name)]
    private = [*train, "--epsilon", 3, *named]
    return {
        "train, unmasked": ["train", *sites, *label, "--set", "masking=false", "--out", model],
        "emmc": [*train, "--method", "emmc"],
        "fedavg": [*train, "--method", "fedavg"],
        "--epsilon": private,
        "pate": [*private, "--method", "pate", "--public", public],
        "evaluate": ["evaluate", model, test],
        "watch": ["watch", model, test, "--once", "--out", folder / "alerts.jsonl"],
        "drift": ["drift", sites[0], test, *label],
        # It tests every pair of attacks, so it gets the ten largest classes.
        "explain": ["explain", *sites, *label, *named[:20], "--out", folder / "attacks.html"],
        "experiment": ["experiment", test, *label, "--layout", "dirichlet", "--replicates", 1],
    }
