"""A site's link to its aggregator: wait for tasks, answer each in a thread, and come back after any break."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus

from pydantic import BaseModel, ValidationError

from fedmosaic.agent.metrics import SiteMetrics
from fedmosaic.errors import FedmosaicError
from fedmosaic.federation.connection import Client, Hello, RefusedError, pauses
from fedmosaic.federation.flower.fleet import Delivery, Fleet
from fedmosaic.federation.interface import Failure, is_refusal
from fedmosaic.privacy.budget import Account

log = logging.getLogger(__name__)

LONGEST_PAUSE = 30
_MOST_TASKS = 32
_KEEP_UNSENT_SECONDS = 3600


class SiteRevokedError(FedmosaicError):
    """The aggregator no longer takes this site's key."""


class _Welcome(BaseModel):
    node: int
    max_reply_bytes: int


@dataclass
class _Work:
    delivery: Delivery
    """The latest, since only that one can be replied to."""
    reply: bytes | None = None
    busy: bool = False
    ready_at: float = field(default_factory=time.monotonic)


class Link:
    """A task that arrives again is not worked on again: its reply is held until the aggregator has it."""

    def __init__(self, hello: Hello, answer: Callable[[bytes], bytes]) -> None:
        self.metrics = SiteMetrics()
        self.connected = False
        self.stopping = threading.Event()
        self.metrics.connected.set_function(lambda: self.connected)
        self._hello = hello
        # Held while one is sent: a hello that arrived after a newer one would undo that.
        self._greeting = threading.Lock()
        self._answer = answer
        self._lock = threading.Lock()
        self._work: dict[str, _Work] = {}
        self._max_reply_bytes = 0

    def run(self, client: Client) -> None:
        """Until `stopping` is set, or the site is revoked."""
        self._client, self._fleet = client, Fleet(client)
        waits, trouble = pauses(LONGEST_PAUSE), ""
        while not self.stopping.is_set():
            began = time.monotonic()
            try:
                node = self._connect()
                while not self.stopping.is_set():
                    delivery = self._fleet.take(node)
                    self.metrics.last_contact.set_to_current_time()
                    self._forget_unsent()
                    if delivery:
                        if delivery.id not in self._work:
                            waits = pauses(LONGEST_PAUSE)  # However brief, this connection was of use.
                        self._accept(delivery)
                    else:
                        self.stopping.wait(0.05)  # in case something in between answers at once, and emptily
            except FedmosaicError as error:
                if isinstance(error, RefusedError) and error.status == HTTPStatus.GONE:
                    raise SiteRevokedError(str(error)) from error
                if self.connected and time.monotonic() - began > 1:
                    waits = pauses(LONGEST_PAUSE)
                if self.connected or str(error) != trouble:
                    log.warning("%s Trying again.", trouble := str(error))
                self.metrics.failures.inc()
            finally:
                self.connected = False
            self.stopping.wait(next(waits))

    def report(self, account: Account, client: Client) -> None:
        """Now if it has changed, and again whenever the link connects."""
        with self._greeting:
            if account != self._hello.account:
                self._hello.account = account
                client.call("PUT", "/v1/site/status", json=self._hello.model_dump(mode="json"))

    def _connect(self) -> int:
        with self._greeting:
            response = self._client.call("PUT", "/v1/site/hello", json=self._hello.model_dump(mode="json"))
        try:
            welcome = _Welcome.model_validate_json(response.content)
        except ValidationError as error:
            raise FedmosaicError(f"{self._client.url} does not answer as an aggregator.") from error
        self._max_reply_bytes = welcome.max_reply_bytes
        self.connected = True
        self.metrics.last_contact.set_to_current_time()
        log.info("Connected to %s.", self._client.url)
        return welcome.node

    def _accept(self, delivery: Delivery) -> None:
        with self._lock:
            crowded = sum(work.busy for work in self._work.values()) >= _MOST_TASKS
            if not crowded or delivery.id in self._work:
                work = self._work.setdefault(delivery.id, _Work(delivery))
                work.delivery = delivery
                if not work.busy:
                    work.busy = True
                    threading.Thread(target=self._serve, args=[work], name="task", daemon=True).start()
                return
        self._fleet.give(delivery, Failure(f"it is busy with {_MOST_TASKS} tasks"))

    def _serve(self, work: _Work) -> None:
        if work.reply is None:
            with self.metrics.working.track_inprogress():
                work.reply = self._answer(work.delivery.request)
            work.ready_at = time.monotonic()
            self.metrics.tasks.inc()
        waits = pauses(LONGEST_PAUSE)
        while not self.stopping.is_set():
            delivery = work.delivery
            try:
                kept = self._upload(delivery, work.reply)
            except FedmosaicError as error:
                if time.monotonic() - work.ready_at < _KEEP_UNSENT_SECONDS:
                    log.debug("A reply was not taken. %s", error)
                    self.stopping.wait(next(waits))
                    continue
                kept = False
            with self._lock:
                if work.delivery is delivery:
                    work.busy = False
                    if kept or is_refusal(work.reply):
                        del self._work[delivery.id]
                    return

    def _upload(self, delivery: Delivery, reply: bytes) -> bool:
        limit = f"the aggregator's limit of {self._max_reply_bytes:,}"
        if len(reply) <= self._max_reply_bytes:
            try:
                if kept := self._fleet.give(delivery, reply):
                    self.metrics.sent.inc(len(reply))
                return kept
            except RefusedError as error:
                if error.status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                    raise
                limit = "the limit of a proxy or ingress on the way"
        return self._fleet.give(delivery, Failure(f"its reply of {len(reply):,} bytes is over {limit}"))

    def _forget_unsent(self) -> None:
        with self._lock:
            since = time.monotonic() - _KEEP_UNSENT_SECONDS
            idle = [task for task, work in self._work.items() if not work.busy]
            for place, task in enumerate(reversed(idle)):
                if place >= _MOST_TASKS or self._work[task].ready_at < since:
                    del self._work[task]
