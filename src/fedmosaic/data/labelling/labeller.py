"""A copy of a site's flows with one more column, `label`.

The flows are read once. An alert's flow is known only at the end, so rows wait in a scratch file.
"""

import logging
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedmosaic.data.classes import benign_classes
from fedmosaic.data.csv_cells import csv_cell
from fedmosaic.data.labelling.alerts import Alerts
from fedmosaic.data.labelling.flows import FIELDS, Flows, by_row
from fedmosaic.data.labelling.incidents import Incidents
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading.folder import sources_of
from fedmosaic.data.reading.source import Source, Wanted
from fedmosaic.data.reading.times import TIME_NAMES
from fedmosaic.data.reading.whole import DEFAULT_OPTIONS, no_rows
from fedmosaic.data.reading.window import within
from fedmosaic.data.table import Texts, class_name, name_key
from fedmosaic.errors import InputError
from fedmosaic.files import keep_apart, replacing
from fedmosaic.plurals import counted
from fedmosaic.progress import progress

log = logging.getLogger("fedmosaic")

LABEL = "label"
_FIVE_TUPLE = ("source", "source_port", "destination", "port", "proto")
_PLAIN = re.compile(r"[\w.:/\0]*", re.ASCII)


@dataclass(frozen=True)
class Labelled:
    flows: int
    unlabelled: int
    classes: dict[str, dict[str, int]]
    """Flows by class, and by what gave it: a verdict, an incident, an alert or the default."""
    matched_alerts: int
    ignored_alerts: dict[str, int]
    unmatched_alerts: dict[str, int]
    """By signature, the commonest first."""
    alerts_at_other_times: int
    """Those of the unmatched that came before the first flow or after the last."""
    unmatched_entries: list[str]


def label_flows(
    path: Path,
    out: Path,
    *,
    alerts: Sequence[Path] = (),
    incidents: Sequence[Path] = (),
    patterns: Sequence[tuple[str, str]] = (),
    unmatched: str = "",
    zone: tzinfo | None = None,
    slack: float = 2,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Labelled:
    """Write `out` as CSV. `patterns` give rules their classes; the class '' ignores a rule."""
    keep_apart(out, path, *alerts, *incidents)
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is a folder or a device. Name a file to write.")
    known, raised = Incidents(incidents, zone), Alerts(alerts, patterns, zone)
    sources = sources_of(path, options)
    columns = _columns(sources, path, needs_tuples=bool(alerts))
    parts: list[NDArray[np.int32]] = []
    count, first, last = 0, np.inf, -np.inf
    with replacing(out) as draft, tempfile.TemporaryFile(dir=draft.parent) as waiting:
        for flows in _flows(sources, columns, options):
            raised.see(flows, count)
            parts.append(known.deciding(flows))
            waiting.write(_lines(flows, columns))
            count += flows.table.rows
            first, last = np.fmin.reduce(flows.times, initial=first), np.fmax.reduce(flows.ends, initial=last)
        if not count:
            raise no_rows(path, options, sources[0].family)
        rows = raised.rows(slack)
        reasons, reason_of = _reasons(np.concatenate(parts), known, raised, rows, unmatched)
        endings = [f",{_cell(label)}\n".encode() for label, _ in reasons]
        waiting.seek(0)
        with draft.open("wb") as file:
            file.write(",".join(map(_cell, [*columns, LABEL])).encode() + b"\n")
            file.writelines(line[:-1] + endings[at] for line, at in zip(waiting, reason_of.data, strict=True))

    classes: dict[str, dict[str, int]] = {}
    for (label, origin), total in sorted(zip(reasons, np.bincount(reason_of).tolist(), strict=False)):
        if total:
            classes.setdefault(label, {})[origin] = total
    # A verdict was meant for its flow. A trusted period or network can swallow an attack unseen.
    benign = benign_classes(list(classes), ())
    trusted = [at for at, (label, origin) in enumerate(reasons) if origin == "incident" and label in benign]
    if overruled := int(np.isin(reason_of[rows[raised.deciding(rows)]], trusted).sum()):
        log.warning(
            "Incidents label %s benign in spite of an alert. If those alerts were right, narrow the entries.",
            counted(overruled, "flow"),
        )
    lost = np.flatnonzero(rows < 0)
    return Labelled(
        flows=count,
        unlabelled=sum(classes.pop("", {}).values()),
        classes=classes,
        matched_alerts=len(rows) - len(lost),
        ignored_alerts=dict(raised.ignored.most_common()),
        unmatched_alerts=dict(Counter(raised.signatures[alert] for alert in lost).most_common()),
        alerts_at_other_times=int(((raised.times[lost] < first) | (raised.times[lost] > last)).sum()),
        unmatched_entries=[one.place for at, one in enumerate(known.entries) if at not in known.matched],
    )


def _reasons(
    entry_of: NDArray[np.int32], known: Incidents, raised: Alerts, rows: NDArray[np.intp], unmatched: str
) -> tuple[list[tuple[str, str]], NDArray[np.int32]]:
    """The distinct pairs of a label and what gave it, and each flow's pair."""
    reasons: dict[tuple[str, str], int] = {}
    spellings: dict[str, str] = {}

    def code(label: str, origin: str) -> int:
        label = class_name(label)
        return reasons.setdefault((spellings.setdefault(name_key(label), label), origin), len(reasons))

    codes = [code(one.label, "verdict" if one.uids else "incident") for one in known.entries]
    reason_of = np.array([*codes, code(unmatched, "default")], np.int32)[entry_of]
    deciding = raised.deciding(rows)
    deciding = deciding[entry_of[rows[deciding]] < 0]
    by_label = {label: code(label, "alert") for label in dict.fromkeys(raised.labels)}
    reason_of[rows[deciding]] = [by_label[raised.labels[alert]] for alert in deciding]
    return list(reasons), reason_of


def _columns(sources: Sequence[Source], path: Path, needs_tuples: bool) -> list[str]:
    names: dict[str, str] = {}
    for source in sources:
        # Records declare no columns, and a field may first be set far down.
        for name in source.names or (name for batch in source.batches(Wanted()) for name in batch.columns):
            names.setdefault(name_key(name), name)
    if names.pop(LABEL, None):
        log.warning("%s has a label column already. The output has the new labels in its place.", path)
    found = {field for field, spellings in FIELDS.items() if names.keys() & spellings}
    lacks = [] if "community_id" in found else [field for field in _FIVE_TUPLE if field not in found]
    lacks += [] if names.keys() & TIME_NAMES else ["time"]
    if needs_tuples and lacks:
        raise InputError(
            f"{path} has no {', '.join(lacks).replace('_', ' ')} to match alerts by. "
            "Name Zeek's conn.log, or a folder that holds it."
        )
    return list(names.values())


def _flows(sources: Sequence[Source], columns: Sequence[str], options: ReadOptions) -> Iterator[Flows]:
    keys = frozenset(map(name_key, columns))
    with progress("Labelling", unit=" flows") as bar:
        for source in sources:
            for batch, times in within(source, Wanted(keys, keys), options):
                yield Flows.of(batch, times, source)
                bar.update(batch.rows)


def _lines(flows: Flows, columns: Sequence[str]) -> bytes:
    cells = []
    for name in columns:
        texts = flows.table.column(name) if name in flows.table else None
        if not isinstance(texts, Texts):
            cells.append([""] * flows.table.rows)
            continue
        # Most columns need no look at each value. A dash alone is Zeek's blank.
        plain = _PLAIN.fullmatch("\0".join(value for value in texts.values if value != "-"))
        cells.append(by_row(texts if plain else texts.mapped(_cell)).tolist())
    return ("\n".join(map(",".join, zip(*cells, strict=True))) + "\n").encode(errors="backslashreplace")


def _cell(text: str) -> str:
    """On one line, as rows wait in the scratch file by line."""
    return csv_cell(re.sub(r"[\r\n]+", " ", text))
