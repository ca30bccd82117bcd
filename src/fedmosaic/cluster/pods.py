"""Pods that pass the Pod Security level `restricted`."""

from dataclasses import dataclass
from typing import Any

from fedmosaic.cluster.client import Document

CONNECTION_KEY = "admin.json"
VIEWER_KEY = "viewer.json"
"""Beside it in the pipelines' Secret: a connection file that can only read."""
CONNECTION_FOLDER = "/etc/fedmosaic/aggregator"
CONNECTION_FILE = f"{CONNECTION_FOLDER}/{CONNECTION_KEY}"

_USER = 10001


@dataclass(frozen=True)
class Mount:
    name: str
    path: str
    source: Document


_SCRATCH = Mount("tmp", "/tmp", {"emptyDir": {}})


def connection(secret: str, key: str = CONNECTION_KEY) -> Mount:
    """This key alone, as CONNECTION_FILE."""
    source = {"secretName": secret, "items": [{"key": key, "path": CONNECTION_KEY}]}
    return Mount("connection", CONNECTION_FOLDER, {"secret": source})


def from_secret(variable: str, secret: str, key: str) -> Document:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


def container(name: str, image: str, command: list[str], mounts: list[Mount], **more: Any) -> Document:
    return {
        "name": name,
        "image": image,
        "command": command,
        "volumeMounts": [{"name": mount.name, "mountPath": mount.path} for mount in (_SCRATCH, *mounts)],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        **more,
    }


def pod(mounts: list[Mount], **more: Any) -> Document:
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            # Otherwise each start would make the keys readable by the group.
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": mount.name, **mount.source} for mount in (_SCRATCH, *mounts)],
        **more,
    }
