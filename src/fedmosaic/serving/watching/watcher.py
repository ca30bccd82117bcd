"""The loop: read what the log has gained, judge it, and write what an analyst should see."""

import logging
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fedmosaic.data.labelling.flows import Flows
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading.whole import DEFAULT_OPTIONS
from fedmosaic.data.table import Table, Texts
from fedmosaic.errors import InputError
from fedmosaic.serving.following import ModelSource, Served, model_file
from fedmosaic.serving.monitor import WINDOW_ROWS, Monitor, Status
from fedmosaic.serving.watching.alerts import describe
from fedmosaic.serving.watching.budget import Budget, scores
from fedmosaic.serving.watching.clock import times_and_clocks
from fedmosaic.serving.watching.grouping import Event, Grouping, spelled_time
from fedmosaic.serving.watching.journal import Journal
from fedmosaic.serving.watching.rows import Rows
from fedmosaic.serving.watching.suppressions import Suppressions
from fedmosaic.serving.watching.tail import Tail

log = logging.getLogger("fedmosaic")

UNFAMILIAR = "unfamiliar"
"""The class of an alert on a flow that looks like no known attack."""
_POLL_SECONDS, _COMMIT_SECONDS, _REFRESH_SECONDS = 0.2, 1, 5
_MOST_EVENTS = 20_000
_DRIFT_ROWS = 500


class Watcher:
    def __init__(
        self,
        models: ModelSource,
        path: Path,
        out: Path | BinaryIO,
        *,
        state: Path | None = None,
        window: float = 300,
        budget: Budget | None = None,
        suppressions: Path | None = None,
        options: ReadOptions = DEFAULT_OPTIONS,
    ) -> None:
        if not models.current:
            raise InputError(
                f"{models.location} holds no model and no promoted version. Train or promote one."
            )
        if isinstance(out, Path):
            inputs = path, suppressions, models.location, model_file(models.location)
            if out.resolve() in [Path(one).resolve() for one in inputs if one]:
                raise InputError(f"{out} is one of the inputs. Give --out another file.")
            if out.exists() and not out.is_file():
                raise InputError(
                    f"{out} is a folder, a pipe or a device. Name a file, or - for standard output."
                )
            # With no state, a restart would write every alert again.
            state = state or out.with_name(f".{out.name}.state")
        classes = [*models.current.model.classes, UNFAMILIAR]
        self._suppressions = suppressions and Suppressions(suppressions, classes)
        self._models, self._path, self._options = models, path, options
        self._journal = Journal(path, out, state)
        self._state = saved = self._journal.state
        if budget and saved.budget and budget.period == saved.budget.period:
            budget = replace(saved.budget, alerts=budget.alerts)
        self.budget = saved.budget = budget
        self._events: list[Event] = []
        self._grouping = Grouping(window, budget, saved.ledger, self._events)
        self._monitored = 0
        """Rows in the window when it was last looked at."""
        self._earlier: Served | None = None
        """The model to return to, until a new one has proved to suit the log."""
        try:
            self._tail = Tail(path, saved.position)
            self._use(models.current)
        except InputError:
            self._journal.close()
            raise
        self._polled = self._committed = self._refreshed = time.monotonic()
        self._unsaved = self._caught_up = False

    def counts(self) -> dict[str, int]:
        """Since the state was begun."""
        state, ledger = self._state, self._state.ledger
        return {
            "rows": state.rows,
            "bad_lines": state.bad_lines,
            "alerts": ledger.alerts,
            "grouped": ledger.grouped,
            "suppressed": state.suppressed,
            "held_back": ledger.held_back,
            "gaps": state.position.gaps,
        }

    def status(self) -> Status:
        return self._monitor.status()

    def run(self, stop: threading.Event, *, once: bool = False) -> None:
        if not self._path.exists():
            if once and not self._state.position.inode:
                raise InputError(f"{self._path} does not exist. Check the path.")
            log.warning("%s does not exist yet.", self._path)
        while not stop.is_set():
            if not self.step():
                if once:
                    break
                time.sleep(_POLL_SECONDS)  # Waiting on `stop` would take a lock that a signal handler needs.
        finished = once and not stop.is_set()
        if finished and self._tail.unfinished:
            log.warning("The last line of %s has no line end yet, so it was not judged.", self._path)
        if finished or not self._journal.lasts:
            self._grouping.finish()
        self._commit()

    def step(self) -> bool:
        """Judge some more of the log. False if it had nothing new; all is then written and saved."""
        now = time.monotonic()
        if now - self._refreshed >= _REFRESH_SECONDS:
            self._refresh()
        state, place = self._state, asdict(self._state.position)
        # Time spent waiting closes windows too: the log may fall silent, or its times may go back.
        if self._caught_up and state.rows:
            self._grouping.advance(state.ledger.clock + now - self._polled)
        if found := self._tail.read():
            try:
                table = self._read(*found)
            except InputError:  # What came before it is sound, and is not to be lost.
                state.position = replace(state.position, **place)
                self._commit()
                raise
            state.head, state.bad_lines = self._rows.head, self._rows.bad_lines
            if table.rows:
                state.columns, self._earlier = self._rows.names, None
                self._judge(table)
        self._polled, self._caught_up = now, not found
        self._unsaved |= bool(self._events) or place != asdict(state.position)
        due = not found or now - self._committed >= _COMMIT_SECONDS or len(self._events) >= _MOST_EVENTS
        if self._unsaved and due:
            self._commit()
        return found is not None

    def close(self) -> None:
        self._tail.close()
        self._journal.close()

    def _use(self, served: Served) -> None:
        state, schema = self._state, served.model.data_schema
        self._rows = Rows(self._path, self._options, schema, state.head, state.bad_lines, state.columns)
        self._served, self._monitor, self._observed = served, Monitor(served.model), 0

    def _read(self, first: int, content: bytes) -> Table:
        """Records declare no columns, so only the next ones show whether a new model suits them."""
        try:
            return self._rows.read(first, content)
        except InputError as error:
            if not self._earlier:
                raise
            log.warning("The new model is not used: %s", error)
        self._use(self._earlier)
        self._earlier = None
        return self._rows.read(first, content)

    def _refresh(self) -> None:
        self._refreshed = time.monotonic()
        if self._suppressions:
            self._suppressions.refresh()
        if self._models.refresh() and self._models.current:
            earlier = self._earlier or self._served
            try:
                self._use(self._models.current)
            except InputError as error:
                log.warning("The new model is not used: %s", error)
            else:
                self._earlier = earlier

    def _judge(self, table: Table) -> None:
        model, state, flows = self._served.model, self._state, Flows(table)
        bins = model.data_schema.encode(table)
        verdicts = model.judge(bins)
        times, clocks = times_and_clocks(table.times, table.rows, state.ledger.clock)
        codes = np.where(model.data_schema.is_benign[verdicts.classes], len(model.classes), verdicts.classes)
        classes = Texts(codes.astype(np.int32), [*model.classes, UNFAMILIAR])
        rows = np.flatnonzero(verdicts.alert)
        if self._suppressions:
            rows = self._suppressions.remaining(flows, rows, classes, times)
            state.suppressed += int(verdicts.alert.sum()) - len(rows)
        sources, raised = flows.texts("source"), dict[int, Event]()
        columns = (
            rows,
            sources.codes[rows],
            codes[rows],
            times[rows],
            clocks[rows],
            scores(model, verdicts)[rows],
        )
        for row, source, code, moment, clock, score in zip(*(one.tolist() for one in columns), strict=True):
            self._grouping.advance(clock)
            name = classes.values[code]
            if alert := self._grouping.offer(sources.values[source][:100], name, moment, score):
                raised[row] = {"event": "alert", "time": spelled_time(moment), "alert_id": alert}
                raised[row] |= {"class": name, "score": round(score, 6)}
                self._events.append(raised[row])
        self._grouping.advance(float(clocks[-1]))
        if raised:
            details = describe(self._served, flows, bins, verdicts, np.array(list(raised)))
            for event, detail in zip(raised.values(), details, strict=True):
                event |= detail
        state.rows += table.rows
        self._monitor.observe(bins, verdicts)
        self._observed += table.rows
        self._check_drift()

    def _check_drift(self) -> None:
        if self._observed < min(_DRIFT_ROWS, self._monitored // 10):
            return
        state = self._state
        status = self._monitor.status(blame=not state.drift)
        self._observed, self._monitored = 0, status.rows
        # After a restart the window is empty, which is no sign that a drift has ended.
        if status.drift != state.drift and (status.drift or status.rows >= WINDOW_ROWS):
            state.drift = status.drift
            self._events.append(
                {
                    "event": "drift_started" if status.drift else "drift_ended",
                    "time": spelled_time(state.ledger.clock),
                    "model_version": self._served.version,
                    "drift_score": round(status.drift_score, 6),
                    "unfamiliar_share": round(status.unfamiliar_share, 6),
                    "shifted_columns": status.shifted_columns,
                }
            )

    def _commit(self) -> None:
        self._grouping.settle()
        self._journal.commit(self._events)
        self._events.clear()
        self._committed, self._unsaved = time.monotonic(), False
