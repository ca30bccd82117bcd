"""A file's lines, whether it is plain, gzipped or alone in a zip. Its content says which, not its name."""

import gzip
import io
import json
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import IO, cast

from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_LINE_BYTES

HEAD_BYTES = 2**16
SMALL_BYTES = 2**18
"""Python reads this much sooner than DuckDB has planned its query."""
_BLOCK_BYTES = 2**20
_PROBE_BYTES = 2**26
_NOTES = ("readme", "license", "licence", "copying", "changelog", "sha256sums", "md5sums")
_NOT_DATA = frozenset(
    {".md", ".rst", ".pdf", ".html", ".docx", ".png", ".jpg", ".py", ".sh", ".ipynb", ".yaml", ".yml"}
    | {".toml", ".ini", ".names", ".crc", ".md5", ".sha256", ".pid", ".lock"}
)


def is_data(path: PurePath) -> bool:
    """False for hidden files, and for the notes and markers that lie beside data."""
    name = path.name.casefold()
    return not (
        name.startswith((".", "~$", "_success", "_metadata", "_common_metadata", "__macosx", "thumbs.db"))
        or name.split(".")[0] in _NOTES
        or path.suffix.casefold() in _NOT_DATA
    )


class Stream:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save its rows to a file, and name that.")
        with self._explained(), path.open("rb") as file:
            magic = file.read(4)
        self.packing = "gzip" if magic[:2] == b"\x1f\x8b" else "zip" if magic == b"PK\x03\x04" else "none"
        with self._bytes() as file:
            self.start = file.read(HEAD_BYTES)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def small(self) -> bool:
        if len(self.start) < HEAD_BYTES:
            return True
        with self._bytes() as file:
            return len(file.read(SMALL_BYTES + 1)) <= SMALL_BYTES

    @property
    def encoding(self) -> str:
        return json.detect_encoding(self.start)

    @property
    def written(self) -> datetime:
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC)

    def head(self) -> list[str]:
        """The first lines: enough to tell the format, and no fewer than 30 unless they are very long."""
        lines: list[str] = []
        for _, block in self.blocks(HEAD_BYTES // 2):
            lines += block
            if len(lines) >= 30 or sum(map(len, lines)) > 2 * MAX_LINE_BYTES:
                break
        return lines

    def has_endless_line(self) -> bool:
        """Whether a look here and there meets a line past the limit, such as the zeros after a crash."""
        if self.packing != "none":
            return False
        with self._bytes() as file:
            for offset in range(_PROBE_BYTES, file.seek(0, io.SEEK_END), _PROBE_BYTES):
                file.seek(offset)
                line = file.readline(MAX_LINE_BYTES + 1)
                if len(line) > MAX_LINE_BYTES and b"\r" not in line:
                    return True
        return False

    def ends_in_long_line(self) -> bool:
        with self._bytes() as file:
            if self.packing == "none":
                file.seek(max(file.seek(0, io.SEEK_END) - 2 * MAX_LINE_BYTES, 0))
            tail = b"".join(deque(iter(lambda: file.read(MAX_LINE_BYTES), b""), 3)).rstrip(b"\r\n")
        return len(tail) - max(tail.rfind(b"\n"), tail.rfind(b"\r")) - 1 > MAX_LINE_BYTES

    def blocks(self, size: int = _BLOCK_BYTES) -> Iterator[tuple[int, list[str]]]:
        """Runs of whole lines, with their endings, each with the number of its first line."""
        number = 1
        with self.text() as file:
            while text := file.read(size):
                rest = file.readline(MAX_LINE_BYTES + 1)
                lines = io.StringIO(text + rest, newline="").readlines()
                if len(lines[-1]) > MAX_LINE_BYTES:
                    raise InputError(
                        f"{self}, line {number + len(lines) - 1}, is longer than {MAX_LINE_BYTES >> 20} MiB. "
                        "Give each row a line of its own, without payloads."
                    )
                yield number, lines
                number += len(lines)

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        with self._bytes() as file:
            yield io.TextIOWrapper(file, encoding=self.encoding, newline="")

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self._explained(), ExitStack() as stack:
            if self.packing == "zip":
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                yield stack.enter_context(archive.open(self._member(archive)))
            elif self.packing == "gzip":
                yield cast(IO[bytes], stack.enter_context(gzip.open(self.path)))
            else:
                yield stack.enter_context(self.path.open("rb"))

    def _member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(f"{self} is a workbook or a document. Save it as CSV (UTF-8).")
        members = [one for one in archive.infolist() if not one.is_dir() and is_data(PurePath(one.filename))]
        if len(members) != 1:
            raise InputError(f"{self} holds {len(members)} data files. Unpack it; name a file or the folder.")
        if members[0].flag_bits & 1:
            raise InputError(f"{self} needs a password. Unpack it, and name the file.")
        return members[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise InputError(f"{self} does not exist. Check the path.") from error
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise InputError(f"{self} is cut short or damaged. Copy or compress it again.") from error
        except NotImplementedError as error:
            raise InputError(f"{self} is compressed in a way that cannot be read. Unpack it.") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{self} is not UTF-8 text. Save it as UTF-8.") from error
        except OSError as error:
            raise InputError(f"{self} cannot be read: {error.strerror}. Check its permissions.") from error


class Excerpt(Stream):
    """Some lines of a log that is being written, and whose file may since have been rotated away."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.packing, self.start = path, "none", text.encode()

    @property
    def written(self) -> datetime:
        return datetime.now(UTC)

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self._explained():
            yield io.BytesIO(self.start)
