"""Whether a new model is worse than the promoted one, on rows that neither trained on."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.schema import Schema
from fedmosaic.data.table import name_key
from fedmosaic.plurals import listed
from fedmosaic.records import Record
from fedmosaic.steps.evaluation import Scorecard

# Training again moves a figure a little even where the rows are so many that sampling does not.
_LEAST_ALLOWANCE = 0.005
_ONE_SIDED_95 = 1.645
_RESAMPLES = 200


class Figure(Record):
    """One figure of both models."""

    name: str
    rows: int
    new: float
    promoted: float
    allowance: float
    """A loss of up to this much counts as noise."""
    worse: bool


def difference(new: Schema, promoted: Schema) -> str | None:
    """Why models of these schemas cannot be compared, if they cannot. Their bins may differ."""
    if bool(new.label) != bool(promoted.label):
        return "only one of them is a baseline"
    ours, theirs = ({(name_key(c.name), c.type): c.name for c in one.columns} for one in (new, promoted))
    if changed := sorted({(ours | theirs)[key] for key in ours.keys() ^ theirs.keys()}):
        return f"the columns changed ({listed(changed)}), and with them the rows that are held out"
    if changed := absent(promoted.benign, new.benign) + absent(
        new.benign, [*promoted.benign, *absent(new.classes, promoted.classes)]
    ):
        return f"only one of them counts {listed(changed)} as benign"
    return None


def absent(names: Iterable[str], among: Iterable[str]) -> list[str]:
    keys = set(map(name_key, among))
    return [name for name in names if name_key(name) not in keys]


def compare(
    new: tuple[Schema, Scorecard], promoted: tuple[Schema, Scorecard], classes: list[str]
) -> list[Figure]:
    """The figures on the rows of `classes`, which both know. Empty unless both scored the same rows."""
    noisy = bool(new[1].noise)
    if not new[0].label:
        ours, theirs = new[1].unlabelled, promoted[1].unlabelled
        if not ours or not theirs or (ours.rows != theirs.rows and not noisy):
            return []
        noise = new[1].noise[-1] if noisy else 0
        return [_rates("false alarms", ours.rows, ours.alert_rate, theirs.alert_rate, noise)]
    if noisy:
        # Noisy counts of the same rows differ, and a rare class may stand out in only one of them.
        classes = absent(classes, promoted[1].not_evaluated)
    confusions = [_confusion(*one, classes) for one in (new, promoted)]
    rows = confusions[0].sum(axis=1)
    if not rows.any() or ((rows != confusions[1].sum(axis=1)).any() and not noisy):
        return []
    noises = np.array(new[1].noise)[new[0].class_codes(classes, -1)] if noisy else np.zeros(len(classes))
    f1, f1_before = (float(_macro_f1(one)) for one in confusions)
    allowance = _allowance(sum(_variance_of_macro_f1(one, noises) for one in confusions))
    figures = [
        Figure(
            name="macro-F1",
            rows=rows.sum(),
            new=f1,
            promoted=f1_before,
            allowance=allowance,
            worse=f1 < f1_before - allowance,
        )
    ]
    benign = [name for name in classes if name in new[0].benign]
    chosen = [name in benign for name in classes]
    if benign_rows := int(rows[chosen].sum()):
        alarms, alarms_before = (_alarm_rate(*one, benign) for one in (new, promoted))
        noise = float(np.linalg.norm(noises[chosen]))
        figures.append(_rates("false alarms", benign_rows, alarms, alarms_before, noise))
    return figures


def _confusion(schema: Schema, scorecard: Scorecard, classes: list[str]) -> NDArray[np.int64]:
    """A row and a column for each of `classes`, and a last column for all others."""
    codes = schema.class_codes(classes, -1)
    counts = np.array(scorecard.confusion, np.int64)[codes]
    return np.column_stack([counts[:, codes], counts.sum(axis=1) - counts[:, codes].sum(axis=1)])


def _alarm_rate(schema: Schema, scorecard: Scorecard, benign: list[str]) -> float:
    counts = np.array(scorecard.confusion)[schema.class_codes(benign, -1)]
    return float(counts[:, ~schema.is_benign].sum() / counts.sum())


def _macro_f1(confusion: NDArray[np.int64]) -> np.float64:
    rows, called = confusion.sum(axis=1), confusion.sum(axis=0)[:-1]
    return np.float64(np.mean(2 * confusion.diagonal()[rows > 0] / (rows + called)[rows > 0]))


def _variance_of_macro_f1(confusion: NDArray[np.int64], noises: NDArray[np.float64]) -> float:
    """Sites return counts and no verdicts, so each class's rows are drawn again from the counts."""
    rows, random = confusion.sum(axis=1), np.random.default_rng(0)
    shares = confusion / np.maximum(rows, 1)[:, None]
    samples = np.array([random.multinomial(rows, shares) for _ in range(_RESAMPLES)])
    noised = np.round(random.normal(samples, noises[:, None])).clip(0).astype(np.int64)
    return float(np.var([_macro_f1(sample) for sample in noised if sample.any()]))


def _rates(name: str, rows: int, new: float, promoted: float, noise: float) -> Figure:
    """Each rate may also hold the privacy noise of about two counts."""
    allowance = _allowance((new * (1 - new) + promoted * (1 - promoted)) / rows + 4 * (noise / rows) ** 2)
    return Figure(
        name=name,
        rows=rows,
        new=new,
        promoted=promoted,
        allowance=allowance,
        worse=new > promoted + allowance,
    )


def _allowance(variance: float) -> float:
    return max(_LEAST_ALLOWANCE, _ONE_SIDED_95 * float(np.sqrt(variance)))
