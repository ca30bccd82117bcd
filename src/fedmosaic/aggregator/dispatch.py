"""Submitted jobs: each is checked, made once, queued, and seen through to its end, across restarts."""

import asyncio
import hashlib
import json
import logging
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Protocol

from pydantic import ValidationError

from fedmosaic.aggregator.changes import Changes
from fedmosaic.aggregator.database import StorageError
from fedmosaic.aggregator.documents import (
    FILE_FIELDS,
    ConflictError,
    FieldError,
    JobStatus,
    Submission,
    SubmittedJob,
)
from fedmosaic.aggregator.logbook import Logbook
from fedmosaic.data.schema import Schema
from fedmosaic.errors import FedmosaicError, InputError, describe_invalid
from fedmosaic.protocol.method import configure_method, find_method

log = logging.getLogger(__name__)

MAX_WAITING = 100
_GRACE_SECONDS = 60
"""For a cancelled job to have its sites free their reservations, and to end by itself."""


class Runner(Protocol):
    async def run(self, number: int, run: str, submission: Submission, say: Callable[[str], None]) -> None:
        """Return once the job has succeeded, or raise with the cause. Called again, it resumes the run."""


def check_method(job: SubmittedJob) -> None:
    """It may import the method, which takes too long for the event loop."""
    field = "job.method"
    try:
        find_method(job.method)
        field = "job.settings"
        method = configure_method(job.method, job.settings)
    except InputError as error:
        raise FieldError(field, str(error)) from error
    if job.settings.get("initial"):
        # It would be a path on this machine, and a submission's files are text.
        raise FieldError("job.settings", "A submitted job cannot name initial. Run it with fedmosaic train.")
    if method.needs_labels and not (job.label or job.schema_file):
        raise FieldError("job.label", f"The method {job.method} needs labels. Name their column.")
    if method.needs_public != bool(job.public):
        use = (
            "needs public rows. Name their file" if method.needs_public else "has no use for it. Leave it out"
        )
        raise FieldError("job.public", f"The method {job.method} {use}.")
    if method.needs_public and not job.epsilon:
        raise FieldError("job.epsilon", f"The method {job.method} adds noise for a guarantee. Choose one.")
    if job.epsilon and job.balance != "none":
        raise FieldError(
            "job.balance", "It lets one row count for many, which epsilon forbids. Leave it out."
        )
    if job.epsilon and not method.supports_epsilon:
        raise FieldError("job.epsilon", f"The method {job.method} has no epsilon. Ask the advisor for one.")


def _check(submission: Submission, enrolled: Collection[str]) -> None:
    job = submission.job
    if absent := sorted(set(job.sites) - set(enrolled)):
        raise FieldError("job.sites", f"These are not enrolled: {', '.join(absent[:10])}. Invite them first.")
    if not (sites := len(set(job.sites) or enrolled)):
        raise FieldError("job.sites", "No site is enrolled. Start with: fedmosaic invite.")
    if job.quorum and job.quorum > sites:
        raise FieldError("job.quorum", f"It is {job.quorum}, but the job has {sites} sites. Lower it.")
    named = {field: name for field in FILE_FIELDS if (name := getattr(job, field))}
    for field, name in named.items():
        if name not in submission.files:
            raise FieldError(f"job.{field}", f"{name} is not among the submission's files. Add its text.")
    if unused := sorted(submission.files.keys() - named.values()):
        raise FieldError("files", f"The job does not name {unused[0]}. Leave it out.")
    if job.schema_file:
        try:
            Schema.model_validate_json(submission.files[job.schema_file])
        except ValidationError as error:
            raise FieldError(
                "job.schema_file", f"It is no schema in JSON: {describe_invalid(error)}."
            ) from error


def _digest(submission: Submission) -> str:
    content = submission.model_dump(mode="json", exclude={"key"})
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Dispatcher:
    """Runs on the event loop, so two submissions are never looked at together."""

    def __init__(self, logbook: Logbook, changes: Changes, runner: Runner, at_once: int) -> None:
        self._logbook, self._changes, self._runner = logbook, changes, runner
        self._slots = asyncio.Semaphore(at_once)
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._digests: dict[int, str] = {}

    def submit(self, owner: str, submission: Submission, enrolled: Collection[str]) -> tuple[JobStatus, bool]:
        """The job, and whether it is new."""
        digest, key = _digest(submission), submission.key
        if key and (earlier := self._logbook.keyed(owner, key)):
            if earlier[0] != digest:
                raise ConflictError(f"key: It was used for job {earlier[1]}, which differs. Choose another.")
            return self._logbook.job(earlier[1]), False
        twins = (self._logbook.job(number) for number, known in self._digests.items() if known == digest)
        twin = next((job for job in twins if job.active and job.owner == owner), None)
        job = twin or self._add(owner, submission, enrolled)
        if key:
            self._logbook.keep_key(owner, key, digest, job.number)
        return job, not twin

    def _add(self, owner: str, submission: Submission, enrolled: Collection[str]) -> JobStatus:
        _check(submission, enrolled)
        if len(self._tasks) >= MAX_WAITING:
            raise ConflictError(
                f"{MAX_WAITING} jobs are unfinished, which is the limit. Wait, or cancel one."
            )
        spec = submission.job
        with self._changes.making(owner, "job.submit", self._logbook.next_number()):
            job = self._logbook.add(
                secrets.token_hex(16),
                submission,
                name=submission.name,
                state="queued",
                owner=owner,
                sites=len(set(spec.sites) or enrolled),
                **spec.model_dump(include={"method", "label", "epsilon"}),
            )
        self._start(job.number, submission)
        return job

    def cancel(self, actor: str, number: int) -> JobStatus:
        """A job that has begun ends at its next exchange, which is refused."""
        before = self._logbook.job(number)
        if before.state == "cancelled":
            return before
        if before.state in ("succeeded", "failed"):
            raise ConflictError(f"Job {number} has {before.state} already, so there is nothing to cancel.")
        with self._changes.making(actor, "job.cancel", number):
            message = f"Cancelled by {actor}."
            job = self._logbook.update(number, message, state="cancelled", message=message, waiting_for=[])
        if task := self._tasks.get(number):
            asyncio.get_running_loop().call_later(_GRACE_SECONDS * (before.state == "running"), task.cancel)
        return job

    def resume(self) -> None:
        for job in self._logbook.active():
            if not job.submitted:
                continue
            try:
                self._start(job.number, self._logbook.submission(job.number))
            except ValidationError as error:  # The release that took it checked less.
                message = f"It is invalid: {describe_invalid(error)}. Correct it, and submit it again."
                self._logbook.update(job.number, message, state="failed", message=message, waiting_for=[])

    async def stop(self) -> None:
        """The jobs keep their state, and so resume at the next start."""
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _start(self, number: int, submission: Submission) -> None:
        def forget(_: object) -> None:
            del self._tasks[number], self._digests[number]

        self._digests[number] = _digest(submission)
        self._tasks[number] = asyncio.create_task(self._see_through(number, submission))
        self._tasks[number].add_done_callback(forget)

    async def _see_through(self, number: int, submission: Submission) -> None:
        def say(line: str) -> None:
            with suppress(StorageError):
                self._logbook.update(number, line)

        async with self._slots:
            if not self._logbook.job(number).active:
                return
            try:
                self._logbook.update(number, state="running")
                await self._runner.run(number, self._logbook.run_of(number), submission, say)
                state, message = "succeeded", "It ended, but its report did not arrive."
            except (FedmosaicError, OSError) as error:
                state, message = "failed", str(error)
            except Exception:
                # Or it would be shown as running until the next start.
                log.exception("Job %d has crashed.", number)
                state, message = "failed", "It could not be run. The aggregator's log has the details."
        # As a rule the job has said all this itself, and more.
        if self._logbook.job(number).active:
            try:
                self._logbook.update(number, message, state=state, message=message, waiting_for=[])
            except StorageError as error:
                log.warning("%s", error)
