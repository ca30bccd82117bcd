"""What a server is told, and the limits that it states."""

from dataclasses import dataclass, field
from pathlib import Path

from fedmosaic.serving.monitor import WINDOW_ROWS

MAX_BODY_BYTES = 16 * 2**20
"""Of one request, both as sent and unpacked."""
MAX_REQUEST_ROWS = 50_000
MAX_HEAD_BYTES = 64 * 2**10
SMALL_BYTES = 16 * 2**10
"""Up to here, handing a request to a thread would cost more than scoring it."""

MAX_REQUESTS = 512
"""Being read, scored or answered at one time."""
MAX_HELD_BYTES = 64 * 2**20
"""Of those requests and their answers together."""
MAX_CONNECTIONS = 900
"""Above MAX_REQUESTS, so that a health check finds room, and below the usual limit of 1,024 open files."""


@dataclass(frozen=True)
class Settings:
    name: str = "detector"
    host: str = "127.0.0.1"
    port: int = 8080
    token: str | None = field(default=None, repr=False)
    certificate: Path | None = None
    key: Path | None = None
    poll: float = 5
    """Seconds between looks for a new model."""
    window: int = WINDOW_ROWS
    """Rows that the monitor compares with the model."""
    timeout: float = 30
    """Seconds that a client has for each of sending its headers, sending its body and taking the answer."""
