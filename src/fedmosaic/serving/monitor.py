"""Compares the latest live rows with a model's baseline."""

import threading
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmosaic.baseline import TOLERATED, Departure, Expectation, chance
from fedmosaic.data.schema import Bins
from fedmosaic.errors import InputError
from fedmosaic.model import Model, Verdicts

WINDOW_ROWS = 5000
_FEWEST_ROWS, _MOST_ROWS = 10, 1_000_000
_ALPHA = 1e-6
"""It only matters for small windows, which are looked at again and again."""
_EXPLAINED_ROWS = 24
_MOST_COLUMNS = 5


@dataclass(frozen=True)
class Status:
    rows: int
    """In the window."""
    drift: bool
    drift_score: float
    """The share of the window that the model did not expect, bursts aside. Drift starts just above 0.1."""
    unfamiliar_share: float
    alert_share: float
    shifted_columns: list[str]
    """The columns most to blame, while there is drift."""


class Monitor:
    """Safe to share between threads. `observe` only copies; the work is left to `status`."""

    def __init__(self, model: Model, window: int = WINDOW_ROWS) -> None:
        if not _FEWEST_ROWS <= window <= _MOST_ROWS:
            raise InputError(
                f"A window of {window} rows cannot be monitored. Give {_FEWEST_ROWS} to {_MOST_ROWS:,}."
            )
        self._model = model
        self._window = window
        self._expectation = Expectation(model.baseline, model.data_schema) if model.baseline else None
        self._lock = threading.Lock()
        self._seen = 0
        self._rings: tuple[NDArray[Any], ...] = (
            np.zeros((window, len(model.data_schema.columns)), np.uint8),
            *(np.zeros(window, kind) for kind in (np.intp, np.float32, bool, bool)),
        )

    def observe(self, bins: Bins, verdicts: Verdicts) -> None:
        fields: tuple[NDArray[Any], ...] = (
            bins,
            verdicts.classes,
            verdicts.familiarity,
            verdicts.unfamiliar,
            verdicts.alert,
        )
        count, window = len(bins), self._window
        with self._lock:
            start = self._seen % window
            if start + count <= window:
                places = slice(start, start + count)
                for ring, values in zip(self._rings, fields, strict=True):
                    ring[places] = values
            else:
                wrapped = np.arange(start + max(count - window, 0), start + count) % window
                for ring, values in zip(self._rings, fields, strict=True):
                    ring[wrapped] = values[-window:]
            self._seen += count

    def status(self, *, blame: bool = True) -> Status:
        """Without `blame`, no columns are named. Finding them takes longer than all the rest."""
        with self._lock:
            order = np.arange(max(self._seen - self._window, 0), self._seen) % self._window
            bins, classes, familiarity, unfamiliar, alert = (ring[order] for ring in self._rings)
        rows, score, shifted, drift = len(order), 0.0, [], False
        if self._expectation:
            departure = self._expectation.departure(bins, classes, familiarity, self._window)
            score, drift = departure.share, chance(departure.share, self._window) <= _ALPHA
            shifted = self._shifted(bins, departure) if drift and blame else []
        unfamiliar_share, alert_share = (float(flags.sum() / max(rows, 1)) for flags in (unfamiliar, alert))
        return Status(rows, drift, score, unfamiliar_share, alert_share, shifted)

    def _shifted(self, bins: Bins, departure: Departure) -> list[str]:
        """Columns by the share of the window that has a new value in them, or is improbable for them."""
        names = [column.name for column in self._model.data_schema.columns]
        improbable = bins[departure.improbable]
        sample = improbable[:: len(improbable) // _EXPLAINED_ROWS + 1]
        blamed = Counter(
            name for reasons in self._model.explainer.why_improbable(sample, 2) for name in reasons
        )
        weight = len(improbable) / max(len(sample), 1) / self._window
        shares = departure.unseen + [blamed[name] * weight for name in names]
        enough = min(max(TOLERATED, shares.max() / 3), shares.max())
        return [names[at] for at in np.argsort(-shares)[:_MOST_COLUMNS] if shares[at] >= enough]
