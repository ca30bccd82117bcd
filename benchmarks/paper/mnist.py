"""Table 9: digits in a ring and fully connected, with random forests."""

from pathlib import Path

import numpy as np

from benchmarks.datasets import mnist
from benchmarks.figures import Figure
from benchmarks.paper.running import experiment, mean, show

PUBLISHED = {  # Each digit's recall.
    "ring": [93.41, 97.53, 97.59, 96.23, 96.20, 96.52, 99.78, 93.48, 94.97, 96.64],
    "full": [94.58, 97.99, 98.64, 96.62, 97.94, 96.51, 99.77, 95.35, 95.35, 96.91],
    "pooled forest": [94.46, 97.15, 98.23, 96.63, 97.67, 96.99, 99.77, 94.67, 96.13, 97.01],
}
JOB = {"method": "emmc", "settings": {"classifier": "rf"}}
REPLICATES = 2


def run(data: Path) -> list[Figure]:
    frame = mnist(data)

    def recalls(baselines=False, **design):
        outcome = experiment(frame, JOB, replicates=REPLICATES, baselines=baselines, **design)
        return {title: scores.recall for title, scores in outcome.methods.items()}

    ring = recalls(layout="ring", baselines=True)
    ours = {
        "ring": ring["emmc"],
        "full": recalls(layout="full")["emmc"],
        "pooled forest": recalls(layout="dirichlet", sites=1)["emmc"],
        "pooled boosting": ring["pooled"],
    }
    show(
        ["Recall", *(f"Published {name}" for name in PUBLISHED), *(f"Our {name}" for name in ours)],
        *(
            [
                digit,
                *(theirs[digit] for theirs in PUBLISHED.values()),
                *(one[str(digit)] for one in ours.values()),
            ]
            for digit in range(10)
        ),
        ["Mean", *map(np.mean, PUBLISHED.values()), *map(mean, ours.values())],
    )
    pooled = max(mean(ours["pooled forest"]), mean(ours["pooled boosting"]))
    return [
        Figure(
            f"Points of recall below the better pooled model, {layout}",
            pooled - mean(ours[layout]),
            at_most=2,
        )
        for layout in ("ring", "full")
    ]
