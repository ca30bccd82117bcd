"""The federation of an aggregator's sites. A job is a plain HTTPS client of the aggregator.

Asking is idempotent: the aggregator keeps each reply under the run's id, the request's digest and the site.
So whatever breaks, the remedy is to ask again.
"""

import logging
import secrets
import time
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import httpx
from pydantic import BaseModel, Field

from fedmosaic.errors import InputError
from fedmosaic.federation.connection import Connection, UnreachableError
from fedmosaic.federation.interface import Failure
from fedmosaic.limits import MAX_SITES
from fedmosaic.plurals import listed
from fedmosaic.records import Blob, Record

log = logging.getLogger(__name__)

RunId = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]

_FIRST_CONTACT_SECONDS = 60
_NAMED = 20


class Run(BaseModel):
    id: RunId
    sites: list[str] = Field(max_length=MAX_SITES)
    edges: list[str] = []


class Ask(Record):
    run: RunId
    sites: list[str] = Field(max_length=MAX_SITES)
    request: Blob
    seconds: float = Field(ge=0)
    """What is left of the deadline."""


class Answers(Record):
    """What has come in so far. A site that is in neither `replies` nor `failures` is to be asked again."""

    replies: dict[str, Blob]
    failures: dict[str, str]
    offline: list[str]
    gone: list[str]
    """Offline for longer than a restart takes."""


class RemoteFederation:
    """Implements `Federation`. Without `sites`, the run is fixed to all that are enrolled at its start."""

    def __init__(
        self,
        connection: Connection | str | Path,
        *,
        run_id: str | None = None,
        sites: Sequence[str] = (),
        quorum: int | None = None,
        deadline: float = 600,
    ) -> None:
        self.run_id = run_id or secrets.token_hex(8)
        self._client = (
            connection if isinstance(connection, Connection) else Connection.load(connection)
        ).client()
        weakref.finalize(self, self._client.close)
        self._named = list(sites)
        self._sites: list[str] = []
        self._edges: list[str] = []
        self._quorum = quorum
        self._deadline = deadline

    def sites(self) -> list[str]:
        if not self._sites:
            until = time.monotonic() + min(self._deadline, _FIRST_CONTACT_SECONDS)
            run = self._post("/v1/runs", until, json={"id": self.run_id, "sites": self._named})
            opened = Run.model_validate_json(run.content)
            sites, self._edges = opened.sites, opened.edges
            if self._quorum and self._quorum > len(sites):
                raise InputError(
                    f"The quorum is {self._quorum}, but the job's sites are only {len(sites)}. Lower it."
                )
            self._sites = sites
        return list(self._sites)

    def is_edge(self, site: str) -> bool:
        return site in self.sites() and site in self._edges

    def describe(self, site: str) -> str:
        return site

    def quorum(self, sites: int) -> int:
        return min(self._quorum or sites, sites)

    def deliver(self, request: bytes, sites: Sequence[str]) -> dict[str, bytes | Failure]:
        until = time.monotonic() + self._deadline
        replies: dict[str, bytes] = {}
        failures: dict[str, str] = {}
        waiting, noticed = list(sites), ""
        while waiting:
            seconds = max(0, until - time.monotonic())
            ask = Ask(run=self.run_id, sites=waiting, request=request, seconds=seconds)
            answers = Answers.unpack(
                self._post("/v1/exchanges", until, content=ask.pack(compress=False)).content
            )
            replies |= answers.replies
            failures |= answers.failures
            waiting = [site for site in waiting if site not in replies and site not in failures]
            if set(waiting) <= set(answers.gone) and len(replies) >= self.quorum(len(sites)):
                failures |= dict.fromkeys(waiting, "it is offline")
                break
            # Replies come in batches, so the last word is an ask after the deadline that brings none.
            if not seconds and not answers.replies:
                late = f"the deadline of {self._deadline:g} s"
                for site in waiting:
                    failures[site] = (
                        f"it was offline at {late}" if site in answers.offline else f"it missed {late}"
                    )
                break
            shown = [f"{site} (offline)" if site in answers.offline else site for site in waiting]
            names = listed(shown, _NAMED)
            if names and names != noticed and time.monotonic() < until:
                log.warning("Waiting for %s.", noticed := names)
        return {site: replies[site] if site in replies else Failure(failures[site]) for site in sites}

    def _post(self, path: str, until: float, **content: Any) -> httpx.Response:
        try:
            return self._client.insist("POST", path, until, **content)
        except UnreachableError as error:
            raise UnreachableError(f"{error} To resume the job, give it the run id {self.run_id}.") from error
