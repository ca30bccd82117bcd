"""The star protocol: 75/25 stratified, one site per attack, each with an equal share of the benign rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

from benchmarks.datasets import BENIGN, LABEL

SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Star:
    sites: list[pd.DataFrame]
    test: pd.DataFrame

    @property
    def pooled(self) -> pd.DataFrame:
        return pd.concat(self.sites, ignore_index=True)

    def score(self, predicted) -> tuple[float, float]:
        """Macro-F1, and the share of benign rows called an attack."""
        truth, predicted = self.test[LABEL].to_numpy(str), np.asarray(predicted, str)
        macro_f1 = f1_score(truth, predicted, labels=np.unique(truth), average="macro")
        return float(macro_f1), float(np.mean(predicted[truth == BENIGN] != BENIGN))

    def write(self, folder: Path) -> tuple[list[Path], Path]:
        paths = [folder / f"site-{number}.csv" for number in range(len(self.sites))]
        for frame, path in zip([*self.sites, self.test], [*paths, folder / "test.csv"], strict=True):
            frame.to_csv(path, index=False)
        return paths, folder / "test.csv"


def star(frame: pd.DataFrame, seed: int) -> Star:
    return _lay_out(*split(frame, seed))


def tuning(frame: pd.DataFrame, seed: int) -> Star:
    """The same layout for choosing settings. It scores only rows that no benchmark seed tests on."""
    tested = pd.concat([split(frame, benchmark_seed)[1] for benchmark_seed in SEEDS]).index
    never = frame.drop(index=tested.unique())
    scored = train_test_split(never, test_size=0.59, stratify=never[LABEL], random_state=seed)[1]
    return _lay_out(frame.drop(index=scored.index).sample(frac=1, random_state=seed), scored)


def split(frame: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    return train_test_split(frame, test_size=0.25, stratify=frame[LABEL], random_state=seed)


def _lay_out(training: pd.DataFrame, test: pd.DataFrame) -> Star:
    benign = training[training[LABEL] == BENIGN]
    attacks = [rows for name, rows in training.groupby(LABEL) if name != BENIGN]
    return Star([pd.concat([rows, benign.iloc[at :: len(attacks)]]) for at, rows in enumerate(attacks)], test)
