"""Generated flow records, for the demo and for tests. They describe no real network.

Each class is a mixture of habits. Every attack has a habit that resembles a benign one, so no model is right
about every row. Rows are independent and alike over time, so there is no drift in them.
"""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmosaic.errors import InputError
from fedmosaic.files import replacing

Flows = dict[str, NDArray[Any]]

GENERATED = "These flow records are generated. They describe no real network."
BENIGN = "benign"
SITES = {
    "campus": "port-scan",
    "clinic": "exfiltration",
    "factory": "botnet",
    "office": "brute-force",
    "shop": "flood",
}
"""The one attack that each site of the demo has seen."""
ATTACKS = tuple(SITES.values())

_BENIGN_SHARE = 0.7
_START = 1_767_225_600  # 2026-01-01, UTC
_SECONDS = 7 * 24 * 3600
_STATES = ("SF", "RSTO", "REJ", "S0")  # Zeek's names: finished, reset, refused, unanswered.
_ANY_PORT = 0


@dataclass(frozen=True)
class _Habit:
    """One kind of connection. Sizes and times are medians."""

    share: float
    proto: str
    service: str
    ports: tuple[int, ...]
    states: tuple[float, float, float, float]
    packets: float
    sent: float
    """Bytes in a packet from the originator."""
    received: float
    replies: float
    """Packets back for each one sent."""
    gap: float
    """Seconds between packets."""
    spread: float
    recent: float
    """Connections from the same source in the minute before."""


_USUAL = (0.93, 0.05, 0.01, 0.01)
_HABITS = {
    BENIGN: (
        _Habit(0.36, "tcp", "ssl", (443, 443, 443, 8443), _USUAL, 14, 130, 850, 1.3, 0.08, 0.8, 9),
        _Habit(0.12, "tcp", "http", (80, 80, 8080), _USUAL, 7, 90, 600, 1.0, 0.04, 0.7, 7),
        _Habit(0.22, "udp", "dns", (53,), (0.97, 0, 0, 0.03), 1, 40, 110, 1.0, 0.02, 0.3, 12),
        _Habit(0.05, "udp", "ntp", (123,), (0.98, 0, 0, 0.02), 1, 48, 48, 1.0, 0.02, 0.0, 1),
        _Habit(0.10, "tcp", "mqtt", (1883,), _USUAL, 6, 45, 12, 0.8, 1.0, 0.3, 3),
        _Habit(0.06, "tcp", "ssh", (22,), _USUAL, 45, 80, 170, 0.9, 0.5, 0.9, 3),
        _Habit(0.05, "tcp", "ssl", (443,), _USUAL, 250, 1000, 40, 0.5, 0.02, 0.8, 4),
        _Habit(0.04, "tcp", "", (80, 443, 445, _ANY_PORT), (0, 0, 0.5, 0.5), 2, 0, 0, 1.0, 1.0, 0.5, 7),
    ),
    "port-scan": (
        _Habit(0.70, "tcp", "", (_ANY_PORT,), (0, 0.04, 0.56, 0.4), 1, 0, 0, 1.0, 0.001, 0.2, 120),
        _Habit(0.15, "udp", "", (53, 123, 161, _ANY_PORT), (0.1, 0, 0, 0.9), 1, 20, 60, 1.0, 0.02, 0.4, 60),
        _Habit(0.15, "tcp", "", (22, 80, 443, 445), (0, 0, 0.5, 0.5), 1.5, 0, 0, 1.0, 0.7, 0.5, 14),
    ),
    "exfiltration": (
        _Habit(0.55, "tcp", "ssl", (443, 443, 8443), _USUAL, 500, 1250, 20, 0.4, 0.06, 0.7, 2),
        _Habit(0.45, "udp", "dns", (53,), (0.95, 0, 0, 0.05), 1, 110, 90, 1.0, 0.06, 0.4, 30),
    ),
    "botnet": (
        _Habit(0.45, "tcp", "ssl", (443, 8443), _USUAL, 8, 100, 220, 0.9, 0.15, 0.4, 2),
        _Habit(0.35, "tcp", "http", (80, 8080), _USUAL, 5, 140, 150, 0.9, 0.08, 0.4, 2),
        _Habit(0.20, "tcp", "irc", (6667,), (0.6, 0.2, 0.1, 0.1), 12, 35, 70, 1.0, 4.0, 0.6, 2),
    ),
    "brute-force": (
        _Habit(0.60, "tcp", "ssh", (22,), (0.7, 0.28, 0.02, 0), 16, 85, 140, 1.0, 0.2, 0.3, 18),
        _Habit(0.25, "tcp", "http", (80, 8080), _USUAL, 6, 120, 280, 0.9, 0.04, 0.3, 35),
        _Habit(0.15, "tcp", "mqtt", (1883,), (0.5, 0.5, 0, 0), 5, 35, 8, 0.8, 0.2, 0.3, 22),
    ),
    "flood": (
        _Habit(0.50, "tcp", "", (80, 443), (0, 0, 0.1, 0.9), 1, 0, 0, 1.0, 0.001, 0.0, 400),
        _Habit(0.25, "udp", "", (53, 123, _ANY_PORT), (0, 0, 0, 1), 60, 512, 0, 0.0, 0.002, 0.4, 150),
        _Habit(0.25, "tcp", "http", (80, 8080), (0.6, 0.4, 0, 0), 6, 80, 480, 0.9, 0.06, 0.5, 55),
    ),
}


def flows(rows: int, seed: int, classes: Sequence[str] | None = None) -> Flows:
    """Labelled flow records in order of time, by column. A blank is NaN in numbers and '' in text."""
    names = list(dict.fromkeys(_HABITS if classes is None else classes))
    if not names or not set(names) <= set(_HABITS):
        raise InputError(f"Flows of {names} cannot be generated. Choose among {', '.join(_HABITS)}.")
    attack_share = (1 - _BENIGN_SHARE) / max(len(set(names) - {BENIGN}), 1)
    labels, habits = zip(*((name, habit) for name in names for habit in _HABITS[name]), strict=True)
    shares = np.where(np.array(labels) == BENIGN, _BENIGN_SHARE, attack_share) * [h.share for h in habits]

    random = np.random.default_rng(seed)
    which = random.choice(len(habits), rows, p=shares / shares.sum())
    measured: Flows = {}
    for index, habit in enumerate(habits):
        places = np.flatnonzero(which == index)
        for name, values in _measure(habit, len(places), random).items():
            measured.setdefault(name, np.empty(rows, values.dtype))[places] = values
    return _identify(rows, random) | measured | {"label": np.array(labels)[which]}


def write_sites(folder: Path, seed: int = 0, rows: int = 4000) -> list[Path]:
    """Write `rows` rows for each site under `generated-sites`, and return those files.

    Beside that folder, `traffic.csv` holds further rows of every class, to try a model on.
    """
    traffic_seed, *seeds = np.random.SeedSequence(seed).generate_state(1 + len(SITES)).tolist()
    paths = [folder / "generated-sites" / f"{site}.csv" for site in SITES]
    for path, attack, site_seed in zip(paths, ATTACKS, seeds, strict=True):
        write_flows(path, flows(rows, site_seed, [BENIGN, attack]))
    write_flows(folder / "traffic.csv", flows(rows, traffic_seed))
    return paths


def write_flows(path: Path, columns: Mapping[str, NDArray[Any]]) -> None:
    cells = [
        np.where(np.isnan(values), "", values.astype(object)) if values.dtype.kind == "f" else values
        for values in columns.values()
    ]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(values.tolist() for values in cells), strict=True))


def _identify(rows: int, random: np.random.Generator) -> Flows:
    """The columns that name a flow and say nothing of its class."""
    letters = np.array(list("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    uids = letters[random.integers(len(letters), size=(rows, 12), dtype=np.uint8)]
    uids[:, 0] = "C"
    inside = [f"10.0.{subnet}.{host}" for subnet in range(4) for host in range(10, 110)]
    outside = [f"{net}.{host}" for net in ("192.0.2", "198.51.100", "203.0.113") for host in range(1, 255)]
    return {
        "ts": np.sort(_START + random.random(rows) * _SECONDS).round(3),
        "uid": uids.view("U12").ravel(),
        "src_ip": random.choice(inside, rows),
        "dst_ip": random.choice(outside, rows),
    }


def _measure(habit: _Habit, rows: int, random: np.random.Generator) -> Flows:
    def around(median: float, spread: float) -> NDArray[np.float64]:
        return median * np.exp(spread * random.standard_normal(rows))

    state = np.array(_STATES)[random.choice(len(_STATES), rows, p=habit.states)]
    unanswered, refused = state == "S0", state == "REJ"
    talked = ~unanswered & ~refused
    is_tcp = habit.proto == "tcp"
    carried = talked | (not is_tcp)
    port = random.choice(habit.ports, rows)

    packets = np.maximum(around(habit.packets, habit.spread).round(), 1)
    packets = np.where(carried, packets, np.minimum(packets, 3))
    replies = np.maximum((packets * around(habit.replies, habit.spread / 3)).round(), 1)
    replies = np.where(talked, replies, refused)
    sent = (packets * np.minimum(around(habit.sent, habit.spread / 2), 1460) * carried).round()
    received = (replies * np.minimum(around(habit.received, habit.spread / 2), 1460) * talked).round()
    duration = packets * around(habit.gap, 0.3 + habit.spread / 2)
    header = 40 if is_tcp else 28
    return {
        "dst_port": np.where(port == _ANY_PORT, random.integers(1, 10_000, rows), port),
        "proto": np.full(rows, habit.proto, "U3"),
        "service": np.where(talked & (random.random(rows) > 0.03), habit.service, "").astype("U4"),
        "conn_state": state,
        "duration": np.where(packets + replies > 1, duration.round(3), np.nan),
        "orig_bytes": sent.astype(np.int64),
        "resp_bytes": received.astype(np.int64),
        "orig_pkts": packets.astype(np.int64),
        "resp_pkts": replies.astype(np.int64),
        "orig_ip_bytes": (sent + header * packets).astype(np.int64),
        "resp_ip_bytes": (received + header * replies).astype(np.int64),
        "recent_conns": random.poisson(around(habit.recent, 0.7)),
    }
