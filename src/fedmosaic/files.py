"""Writing output so that a failure, at any point, leaves the earlier output whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fedmosaic.errors import InputError


def keep_apart(out: Path, *inputs: Path) -> None:
    for given in inputs:
        if out.resolve().is_relative_to(given.resolve()):
            raise InputError(f"{out} would be written over or into the input, {given}. Choose another place.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place only if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Whoever shut others out of the earlier file means them to stay out of its successor.
        draft.touch(path.stat().st_mode & 0o666 | 0o600 if path.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from error
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
