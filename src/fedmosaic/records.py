"""Typed records of arrays and JSON: the one format of every message, summary, artifact and model.

Packed, a record is a gzipped safetensors file whose first tensor is a JSON document. The gzip checksum
catches damage and the record's class checks the content. Nothing in the format can run code.
"""

import gzip
import io
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any, Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, ValidationError
from pydantic_core import core_schema

from fedmosaic import memory
from fedmosaic.errors import InputError, describe_invalid
from fedmosaic.files import write_whole
from fedmosaic.limits import MAX_RECORD_BYTES

FORMAT_VERSION = 1
_DOCUMENT = "record.json"
_BLOCK_BYTES = 2**20
_ENTRY_BYTES = 128
"""At most, for each tensor in the header."""
_TOO_LARGE = f"over {MAX_RECORD_BYTES >> 20} MiB, the limit for a model, summary or message"


class DamagedRecordError(InputError):
    """The bytes are not a whole record of the expected kind."""


class OtherRecordError(DamagedRecordError):
    """The bytes are a whole record, but of another kind."""


class LargeRecordError(DamagedRecordError):
    """The bytes unpack to more than the limit."""


class NoRoomError(InputError):
    """The record may well be whole, but memory is short. Nothing must be given up as damaged for that."""


@dataclass(frozen=True)
class Tensor:
    """Marks a field as an array of one dtype (or as bytes), kept as a tensor beside the JSON."""

    dtype: type[np.generic] | type[bytes]

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            self._check,
            serialization=core_schema.plain_serializer_function_ser_schema(
                self._store, info_arg=True, when_used="json"
            ),
        )

    def _check(self, value: Any, info: core_schema.ValidationInfo) -> Any:
        if info.context is not None:
            value = info.context.get(value) if isinstance(value, str) else None
            if value is None or value.dtype != (np.uint8 if self.dtype is bytes else self.dtype):
                raise ValueError(f"expected a tensor of {self.dtype.__name__}")
        if self.dtype is bytes:
            return bytes(value)
        array = np.asarray(value, dtype=self.dtype, order="C")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError("holds NaN or infinity")
        return array

    def _store(self, value: Any, info: core_schema.SerializationInfo) -> str:
        tensors = info.context
        if tensors is None:
            raise TypeError("a record with arrays has no plain JSON form; use pack()")
        name = str(len(tensors))
        tensors[name] = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        return name


Float32s = Annotated[NDArray[np.float32], Tensor(np.float32)]
Float64s = Annotated[NDArray[np.float64], Tensor(np.float64)]
Int32s = Annotated[NDArray[np.int32], Tensor(np.int32)]
Int64s = Annotated[NDArray[np.int64], Tensor(np.int64)]
Uint8s = Annotated[NDArray[np.uint8], Tensor(np.uint8)]
Blob = Annotated[bytes, Tensor(bytes)]


class Record(BaseModel):
    """An immutable value that is checked whenever it is built or unpacked."""

    # Validators are built on first use, so that a command pays only for the records it touches.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def pack(self, *, compress: bool = True) -> bytes:
        """The record as bytes. Leave compression off for one that travels inside another."""
        tensors: dict[str, NDArray[Any]] = {}
        fields = self.model_dump(mode="json", context=tensors)
        document = {"format": FORMAT_VERSION, "kind": type(self).__name__, "fields": fields}
        tensors[_DOCUMENT] = np.frombuffer(json.dumps(document, separators=(",", ":")).encode(), np.uint8)
        # Else it would be written, and never be read again.
        if sum(tensor.nbytes + _ENTRY_BYTES for tensor in tensors.values()) > MAX_RECORD_BYTES:
            raise InputError(
                f"The job's {type(self).__name__} record would be {_TOO_LARGE}. Use fewer columns or classes."
            )
        return gzip.compress(safetensors.numpy.save(tensors), compresslevel=int(compress), mtime=0)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls._read(io.BytesIO(packed))

    @classmethod
    def _read(cls, file: IO[bytes]) -> Self:
        try:
            tensors = safetensors.numpy.load(_inflated(file))
            document = json.loads(tensors.pop(_DOCUMENT).tobytes())
            version, kind, fields = document["format"], document["kind"], document["fields"]
        except (LargeRecordError, NoRoomError):
            raise
        except (
            OSError, EOFError, zlib.error, safetensors.SafetensorError, LookupError, TypeError, ValueError,
            RecursionError,
        ) as error:  # fmt: skip
            raise DamagedRecordError("it is cut short, damaged or not written by fedmosaic") from error
        if version != FORMAT_VERSION:
            raise DamagedRecordError(f"it has format {version!r:.20}, which needs a newer fedmosaic")
        if kind != cls.__name__:
            raise OtherRecordError(f"it holds a {kind!s:.40} record, not a {cls.__name__} record")
        try:
            return cls.model_validate(fields, context=tensors)
        except ValidationError as error:
            raise DamagedRecordError(f"its content is invalid ({describe_invalid(error)})") from error

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), self.pack())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with Path(path).open("rb") as file:
                return cls._read(file if file.seekable() else io.BytesIO(file.read(MAX_RECORD_BYTES)))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
        except OtherRecordError as error:
            raise OtherRecordError(f"{path} cannot be used: {error}. Name the right file.") from error
        except LargeRecordError as error:
            raise LargeRecordError(
                f"{path} cannot be used: {error}. Check that it is the right file, or train a smaller model."
            ) from error
        except DamagedRecordError as error:
            raise DamagedRecordError(
                f"{path} cannot be used: {error}. Copy it again, or rerun the job that wrote it."
            ) from error


def _inflated(file: IO[bytes]) -> bytes:
    """Gzip ends with the size of its content. Content that may not be kept is only counted."""
    packed = file.seek(0, io.SEEK_END)
    if packed > 1.01 * MAX_RECORD_BYTES:  # gzip adds a little to what it does not compress
        raise LargeRecordError(f"it is {_TOO_LARGE}")
    file.seek(max(packed - 4, 0))
    stated = int.from_bytes(file.read(), "little")
    file.seek(0)
    kept = stated < 16 * _BLOCK_BYTES or (stated <= MAX_RECORD_BYTES and _fits(stated))
    content, size = io.BytesIO(), 0
    with gzip.GzipFile(fileobj=file) as unpacked:
        while block := unpacked.read(_BLOCK_BYTES):
            if (size := size + len(block)) > MAX_RECORD_BYTES:
                raise LargeRecordError(f"it unpacks to {_TOO_LARGE}")
            if kept and size <= stated:
                content.write(block)
    if size != stated:
        raise ValueError("not one gzip member")
    if not kept:
        raise NoRoomError(
            f"A model, summary or message of {size >> 20} MiB does not fit in memory: it needs "
            f"{3 * size >> 20} MiB. Free some, or train with fewer columns or classes."
        )
    return content.getvalue()


def _fits(size: int) -> bool:
    """The content, its tensors and their checked copies are in memory at once."""
    if 3 * size >= memory.room():
        memory.give_back()
    return 3 * size < memory.room()


def expect_shape(name: str, array: NDArray[Any], *shape: int) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, expected {shape}")


def expect_indices(name: str, array: NDArray[Any], size: int) -> None:
    """Compiled kernels do not check bounds, so every index that was received is checked once, here."""
    if array.size and (array.min() < 0 or array.max() >= size):
        raise ValueError(f"{name} holds an index outside 0..{size - 1}")
