"""Table 2: four classes of Gaussians in the plane, in three layouts."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.datasets import LABEL
from benchmarks.figures import Figure
from benchmarks.paper.running import experiment, show

# Table 1: each class's means and their odds. Every covariance is the identity.
CLASSES = [
    ([(-6, -1), (-8, 2)], [1, 1]),
    ([(3, 6), (4, 4), (5, 6)], [4, 6, 5]),
    ([(0, -4), (0, -2)], [9, 4]),
    ([(-1, 5), (-2, 4), (-2, 5)], [6, 5, 4]),
]
PUBLISHED = {
    "star": {"precision": [99.9, 98.62, 100, 99.13], "recall": [100, 99.2, 99.8, 98.6]},
    "ring": {"precision": [99.8, 99.27, 100, 98.68], "recall": [100, 98.67, 99.9, 99.2]},
    "full": {"precision": [99.9, 99.53, 100, 99.2], "recall": [100, 99.2, 100, 99.47]},
}
METHOD = "emmc:classifier=lr"


def rows(random: np.random.Generator, counts: dict[int, int]) -> pd.DataFrame:
    parts = []
    for label, count in counts.items():
        means, odds = CLASSES[label]
        points = random.choice(means, count, p=np.divide(odds, sum(odds))) + random.normal(size=(count, 2))
        parts.append(pd.DataFrame(points, columns=["x", "y"]).assign(**{LABEL: f"class {label}"}))
    return pd.concat(parts).sample(frac=1, random_state=0)


def ideal(frame: pd.DataFrame) -> dict[str, list[float]]:
    """Each class's precision and recall under Bayes' rule, which knows the Gaussians and the mix."""
    points, names = frame[["x", "y"]].to_numpy(), np.unique(frame[LABEL])
    chances = [
        np.average(np.exp(-np.square(points[:, None] - means).sum(axis=2) / 2), axis=1, weights=odds)
        * (frame[LABEL] == name).mean()
        for name, (means, odds) in zip(names, CLASSES, strict=True)
    ]
    precision, recall, *_ = precision_recall_fscore_support(frame[LABEL], names[np.argmax(chances, axis=0)])
    return {"precision": list(100 * precision), "recall": list(100 * recall)}


def run(_: Path) -> list[Figure]:
    # The mix of the paper's test rows. Three quarters are about its 42,500 training rows.
    frame = rows(np.random.default_rng(0), {0: 11_200, 1: 16_800, 2: 11_200, 3: 16_800})
    lines, gaps = [], []
    for layout, published in PUBLISHED.items():
        design = {"methods": [METHOD], "layout": layout, "replicates": 50, "baselines": False}
        scores = experiment(frame, {"normal": "class 0"}, **design).methods[METHOD]
        for measure, theirs in published.items():
            ours = getattr(scores, measure).values()
            lines += [[f"{layout}, {measure}", *ours], ["published", *map(float, theirs)]]
            gaps += [abs(100 * one.mean - other) for one, other in zip(ours, theirs, strict=True)]
    lines += [[f"Bayes rule, {measure}", *figures] for measure, figures in ideal(frame).items()]
    show(["", *scores.recall], *lines)
    return [Figure("Largest gap to Table 2, in points", max(gaps), at_most=1)]
