"""Where a task from outside meets the rows. Run as a module, it is the keeper's worker process."""

import math
import os
import re
import sys
import threading
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from fedmosaic.data.capacity import TooManyRowsError
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading import read_table
from fedmosaic.data.reading.folder import sources_of
from fedmosaic.data.reading.whole import NoRowsError
from fedmosaic.data.table import Table, Texts, name_key
from fedmosaic.errors import FedmosaicError, InputError
from fedmosaic.protocol.envelopes import BOOKING, RESERVE, Reply, Request, Terms, digest
from fedmosaic.protocol.messages import Scope
from fedmosaic.protocol.method import Summary
from fedmosaic.protocol.tasks import TaskError
from fedmosaic.site.admission import check_columns, check_label, check_public_label, check_terms
from fedmosaic.site.evaluation import Evaluate
from fedmosaic.site.ledger import Ledger
from fedmosaic.site.monitoring import CheckRecent
from fedmosaic.site.orders import Order, Outcome
from fedmosaic.site.policy import Policy, RefusalError
from fedmosaic.site.private.evaluation import EvaluateNoisily
from fedmosaic.site.site import Site, check_masked
from fedmosaic.site.snapshots import Snapshots, part_of
from fedmosaic.site.stored import StoredReplies
from fedmosaic.site.tasks import find_task

_QUOTED = re.compile(r"""(?<!\w)['"].*['"]""", re.DOTALL)


@dataclass
class _OpenJob:
    id: str
    table: Table
    snapshot: str
    site: Site
    described: Table
    """Without the columns whose very names stand on too few rows."""
    admitted: bytes = b""
    for_app: bool = False


class Desk:
    """Holds one job's rows at a time."""

    def __init__(self) -> None:
        self._job: _OpenJob | None = None

    def fill(self, order: Order) -> Outcome:
        try:
            return self._fill(order)
        except FedmosaicError as error:
            # Past the reader, messages name columns and the data set, but neither cells nor paths.
            detail = _detail(error.__cause__) if error.__cause__ else ""
            return Outcome(failure=str(error).rstrip("."), detail=detail)
        except MemoryError:
            self.close()
            return Outcome(failure="it ran out of memory; read fewer rows with --since and --until")
        except Exception as error:
            return Outcome(failure="the task failed, as its own log describes", detail=_detail(error))

    def close(self) -> None:
        self._job = None

    def _fill(self, order: Order) -> Outcome:
        ledger = Ledger(Path(order.state), order.policy.budget)
        if not order.request:
            return Outcome(account=ledger.account())
        request = Request.unpack(order.request)
        terms = request.terms
        assert terms
        if request.kind in BOOKING:
            if terms.epsilon:
                (ledger.reserve if request.kind == RESERVE else ledger.cancel)(terms)
            return Outcome(reply=Reply().pack(), account=ledger.account())
        scope, task = Scope.unpack(request.scope), find_task(request.kind).unpack(request.task)
        check_terms(terms, scope, task, order.policy)
        check_masked(task, request, order.policy)
        if app := task.foreign_app():
            order.policy.check_app(app, terms.reading)
        cost = task.cost(scope.data_schema) if terms.epsilon else None
        stored = ledger.admit(request, cost) if terms.epsilon else None
        if self._job is None or (self._job.id, self._job.for_app) != (terms.id, bool(app)):
            self.close()
            self._job = _open_for_app(terms, order) if app else _open(terms, order, ledger)
        job, schema = self._job, scope.data_schema
        if terms.epsilon:
            # The task's view admits the columns, without looking at a cell.
            check_public_label(scope, order.policy)
        elif not schema or job.admitted != request.scope:
            check_columns(scope, task, job.table, order.policy)
            job.admitted = request.scope

        # An app's files have no snapshot to store a reply under.
        summary, store = issubclass(task.parts()[1], Summary) and not app, StoredReplies(Path(order.state))
        made_by = f"{version('fedmosaic')} {request.kind} {job.snapshot}".encode()
        key = digest(made_by, order.policy.pack(compress=False), request.scope, request.task)
        if summary and not terms.epsilon:
            stored = store.get(key)
        site = job.site if schema else Site(lambda *_: job.described, order.policy)
        try:
            reply = stored or site.release(task, request.scope)
        except Exception as error:
            # Refusals follow from the request. A fault may follow from the noise, so it is no free draw.
            if cost and (isinstance(error, TaskError) or not isinstance(error, FedmosaicError)):
                ledger.forfeit(terms, cost)
            raise
        if terms.epsilon and not stored:
            reply = ledger.charge(request, cost, reply)
        elif summary and not stored:
            store.put(key, reply)

        # A job also tests the promoted model, which brings a schema of its own.
        pins = {}
        if schema and not isinstance(task, Evaluate | EvaluateNoisily | CheckRecent):
            pins["schema"] = digest(schema.pack(compress=False))
        if "." in request.kind:
            pins["scope"] = digest(request.scope)
        if summary or not schema:
            pins[request.kind] = digest(request.task)
        return Outcome(
            reply=reply,
            rows=job.table.rows,
            snapshot=job.snapshot,
            columns=[column.name for column in schema.columns] if schema and not app else job.described.names,
            stored=bool(stored),
            pins=pins,
            account=ledger.account() if terms.epsilon else None,
        )


def _open(terms: Terms, order: Order, ledger: Ledger) -> _OpenJob:
    policy, path, source = order.policy, Path(order.path), f"its data set {order.dataset!r}"
    reading = terms.reading.model_copy(update={"columns": policy.headers.get(order.dataset, [])})
    if terms.epsilon and math.isfinite(until := ledger.reserve(terms)[1]):
        reading = reading.model_copy(update={"until": datetime.fromtimestamp(until, UTC)})
    try:
        label = [terms.label] if terms.label and policy.shows(terms.label) else []
        table = (_read_privately if terms.epsilon else read_table)(path, reading, text=label)
        declared = all(file.names for file in sources_of(path, reading))
    except TooManyRowsError as error:
        raise RefusalError(
            f"{source} has more rows than it can hold; read fewer with --since and --until"
        ) from error
    except InputError as error:
        raise RefusalError(
            f"{source} cannot be read, or has no rows in the window; its own log says which"
        ) from error
    table = part_of(table, list(filter(policy.shows, table.names)), table.rows, source)
    if not terms.epsilon:
        check_label(terms.label, table, policy)
    try:
        table, snapshot = Snapshots(Path(order.state), policy).fix(terms, order.dataset, table)
    except (OSError, InputError) as error:
        raise RefusalError("it cannot record the job's snapshot; its disk may be full") from error
    # In JSON, one record can bring a key of its own, and that key may be an address or a name.
    shared = [name for name in table.names if declared or _filled(table, name) >= policy.floor]
    described = part_of(table, shared, table.rows)
    if terms.epsilon and not declared:
        # A schema could otherwise name one record's key, and learn from the refusal whether it is there.
        table = described = described if policy.columns is None else _listed_columns(table, policy)
    return _OpenJob(terms.id, table, snapshot.digest, Site(lambda *_: table, policy), described)


def _listed_columns(table: Table, policy: Policy) -> Table:
    """Those that the policy lists, blank where no record has the key. So the names tell of no row."""
    listed = {name_key(name): name for name in [*(policy.columns or []), *(policy.labels or [])]}
    blank = np.full(table.rows, np.nan, np.float32)
    columns = {
        name: table.column(name) if name in table else blank for name in filter(policy.shows, listed.values())
    }
    return Table(table.source, columns, table.rows, table.times)


def _open_for_app(terms: Terms, order: Order) -> _OpenJob:
    table = Table(order.dataset, {}, 0)
    site = Site(lambda *_: table, order.policy, Path(order.path))
    return _OpenJob(terms.id, table, "", site, table, for_app=True)


def _read_privately(path: Path, reading: ReadOptions, *, text: list[str]) -> Table:
    """A window with no rows is answered with noise like any other, or one row would show."""
    try:
        return read_table(path, reading, text=text)
    except NoRowsError:
        whole = read_table(
            path, reading.model_copy(update={"since": None, "until": None}), text=text, work=False
        )
        return part_of(whole, whole.names, 0)


def _filled(table: Table, name: str) -> int:
    column = table.column(name)
    if isinstance(column, Texts):
        return int(column.counts()[[bool(value) for value in column.values]].sum())
    return int((~np.isnan(column)).sum())


def _detail(error: BaseException) -> str:
    """Logs get shipped elsewhere, so even the site's own is spared what an error may quote."""
    if isinstance(error, FedmosaicError):
        return f"{_QUOTED.sub('(not logged)', str(error))} `fedmosaic preview` shows the whole message."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}."
    frames = traceback.extract_tb(error.__traceback__)[::-1]
    return f"{type(error).__name__} at " + " < ".join(f"{Path(f.filename).name}:{f.lineno}" for f in frames)


def _end_with_keeper() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_keeper, daemon=True).start()
    line, desk = Connection(int(sys.argv[1])), Desk()
    while True:
        line.send_bytes(desk.fill(Order.unpack(line.recv_bytes())).pack(compress=False))
