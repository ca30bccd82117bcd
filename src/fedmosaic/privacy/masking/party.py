"""A site's half of secure aggregation. What it has done is on disk before it answers."""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from fedmosaic.privacy.durable import Durable
from fedmosaic.privacy.masking.messages import (
    BOX_BYTES,
    Deal,
    Identity,
    MaskingError,
    Revealed,
    Ring,
    Round,
    Seal,
    SpentKeyError,
    Unmask,
    fingerprint,
)
from fedmosaic.privacy.masking.primitives import KeyPair, Masks, Words, commitment, derive, split

_TABLE = "kept (job TEXT, name TEXT, value BLOB NOT NULL, made REAL NOT NULL, PRIMARY KEY (job, name))"
_KEEP_SECONDS = 30 * 86400


class Vault:
    """Each job's secret, beside what was done with it. Whatever loses the one loses the other."""

    def __init__(self, path: Path | None) -> None:
        self._store = Durable(path, [_TABLE])
        self._channels: dict[str, dict[str, AESSIV]] = {}
        """Those of the latest identity. Each costs a key agreement."""

    @contextmanager
    def party(self, job: str) -> Iterator["Party"]:
        with self._store.changing() as sql:
            yield Party(sql, job, self._channels)


class Party:
    def __init__(self, sql: sqlite3.Connection, job: str, channels: dict[str, dict[str, AESSIV]]) -> None:
        self._sql, self._job = sql, job
        self._secret = self._once("secret", self._new_secret)
        self._identity = KeyPair(derive(self._secret, "identity"))
        if self._identity.public not in channels:
            channels.clear()
        self._channels = channels.setdefault(self._identity.public, {})

    def identity(self) -> Identity:
        return Identity(key=self._identity.public)

    def deal(self, ring: Ring) -> Deal:
        """Share out the key for the ring's sum."""
        secret = self._key(ring)
        boxes = self._boxes(secret, ring, ring.threshold(), f"key {ring.id}")
        return Deal(public=KeyPair(secret).public, boxes=boxes)

    def mask(self, words: Words, round: Round, task: str, fewest: int) -> Seal:
        """In place. `task` is a digest, and `fewest` the survivors that the task itself insists on."""
        ring, context, place = round.ring, round.context(task), self._place(round.ring)
        key, peers = KeyPair(self._key(ring)), round.peers(place)
        if round.keys.get(place) != key.public:
            raise MaskingError("the sum is not under the key that it dealt")
        if len(round.keys) < ring.fewest_survivors(fewest) or len(peers) < ring.threshold(fewest):
            raise MaskingError(f"it masks this sum only among {ring.fewest_survivors(fewest)} sites or more")
        use = f"{context} {fewest}".encode()
        if self._once(f"use {ring.id}", lambda: use) != use:
            raise SpentKeyError("its mask key has served another sum")
        # A repeat gives the same bytes, and other sums under the same masks would show their difference.
        seed = derive(self._secret, f"seed {context} {hashlib.sha256(words.data).hexdigest()}")
        masks = Masks(words)
        masks.own(seed, add=True)
        masks.pairwise(key, place, {peer: round.keys[peer] for peer in peers}, context)
        boxes = self._boxes(seed, ring, ring.threshold(fewest), f"seed {context}")
        return Seal(
            seed=Deal(public=commitment(seed), boxes=boxes), next_key=self.deal(round.next_ring(task))
        )

    def reveal(self, asked: Unmask) -> Revealed:
        """A round has one answer for good, so no peer's key and seed are both revealed."""
        return Revealed.model_validate_json(
            self._once(
                f"revealed {asked.round.ring.id}", lambda: self._open(asked).model_dump_json().encode()
            )
        )

    def _open(self, asked: Unmask) -> Revealed:
        round, ring, survivors = asked.round, asked.round.ring, set(asked.survivors)
        place, context = self._place(ring), round.context(asked.task)
        used, _, stated = (self._kept(f"use {ring.id}") or b"").decode().partition(" ")
        if used != context or place not in survivors or not survivors <= round.keys.keys():
            raise MaskingError("it reveals shares only for a sum that it is counted in")
        fewest = ring.fewest_survivors(int(stated))
        if len(survivors) < fewest:
            raise MaskingError(f"it reveals no shares for a total of fewer than {fewest} sites")
        if int(stated):
            # Its noise is only a share, which two totals over different sites would lay bare.
            counted = fingerprint([ring.members[peer] for peer in sorted(survivors)]).encode()
            if self._once(f"total {asked.task}", lambda: counted) != counted:
                raise MaskingError("its reply is in a total over other sites; use a new --run-id")
        shares, rows = {}, list(round.keys)
        for peer in round.peers(place):
            start = (rows.index(peer) * ring.width + ring.circle(peer).index(place)) * BOX_BYTES
            about = f"seed {context}" if peer in survivors else f"key {ring.id}"
            # One peer's bad box must not keep the others' shares back.
            with suppress(InvalidTag, ValueError):
                box, channel = asked.boxes[start : start + BOX_BYTES], self._channel(ring.members[peer])
                shares[peer] = channel.decrypt(box, [f"{about} {peer} {place}".encode()]).hex()
        return Revealed(survivors=sorted(survivors), shares=shares)

    def _key(self, ring: Ring) -> bytes:
        """Each ring's is independent of the others', so recovering one opens no other reply."""
        return derive(self._secret, f"key {ring.id}")

    def _boxes(self, secret: bytes, ring: Ring, threshold: int, about: str) -> bytes:
        """Kept, since shares from two splits of one secret do not fit together."""
        place = self._place(ring)

        def make() -> bytes:
            shares = zip(ring.circle(place), split(secret, threshold, ring.width), strict=True)
            return b"".join(
                self._channel(ring.members[peer]).encrypt(share, [f"{about} {place} {peer}".encode()])
                for peer, share in shares
            )

        return self._once(f"boxes {commitment(secret)}", make)

    def _channel(self, peer: str) -> AESSIV:
        if peer not in self._channels:
            self._channels[peer] = AESSIV(self._identity.agree(peer, "channel"))
        return self._channels[peer]

    def _place(self, ring: Ring) -> int:
        if self._identity.public not in ring.members:
            raise MaskingError("it no longer has this job's mask keys; use a new --run-id")
        return ring.members.index(self._identity.public)

    def _new_secret(self) -> bytes:
        self._sql.execute(
            "DELETE FROM kept WHERE job IN (SELECT job FROM kept GROUP BY job HAVING max(made) < ?)",
            [time.time() - _KEEP_SECONDS],
        )
        return secrets.token_bytes(32)

    def _kept(self, name: str) -> bytes | None:
        row = self._sql.execute(
            "SELECT value FROM kept WHERE job = ? AND name = ?", [self._job, name]
        ).fetchone()
        return row[0] if row else None

    def _once(self, name: str, make: Callable[[], bytes]) -> bytes:
        if (value := self._kept(name)) is None:
            value = make()
            self._sql.execute("INSERT INTO kept VALUES (?, ?, ?, ?)", [self._job, name, value, time.time()])
        return value
