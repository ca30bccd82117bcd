"""Tensors of the Open Inference Protocol, as JSON and in its binary extension."""

import struct
from typing import Any

import numpy as np

from fedmosaic.errors import InputError
from fedmosaic.serving.server.rows import Cells, check_count

DATATYPES = {
    "BYTES": "O",
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_LENGTH = struct.Struct("<I")


def parameter(holder: dict[str, Any], name: str, default: Any = None) -> Any:
    parameters = holder.get("parameters")
    if parameters is None:
        return default
    if type(parameters) is not dict:
        raise InputError("'parameters' must be an object.")
    return parameters.get(name, default)


def read_cells(tensor: dict[str, Any], raw: memoryview | None) -> Cells:
    """One cell for each row, from `raw` if the tensor came in binary."""
    name, shape, datatype = tensor["name"], tensor.get("shape"), tensor.get("datatype")
    if type(datatype) is not str or datatype not in DATATYPES:
        raise InputError(f"{name!r} needs a 'datatype' among {', '.join(DATATYPES)}.")
    if type(shape) is not list or not shape or type(shape[0]) is not int or shape[1:] not in ([], [1]):
        raise InputError(f"{name!r} needs the 'shape' [rows] or [rows, 1].")
    rows = shape[0]
    check_count(rows)
    cells: Cells | None
    if raw is None:
        cells = tensor.get("data")
        if type(cells) is list:
            if cells and type(cells[0]) is list and all(type(one) is list and len(one) == 1 for one in cells):
                cells = [cell[0] for cell in cells]
        elif type(cells) is not np.ndarray:
            raise InputError(f"{name!r} needs a list as its 'data'.")
    elif datatype == "BYTES":
        cells = _read_texts(bytes(raw), rows)
    else:
        dtype = np.dtype(DATATYPES[datatype])
        cells = None if len(raw) % dtype.itemsize else np.frombuffer(raw, dtype)
    if cells is None or len(cells) != rows:
        raise InputError(f"The data of {name!r} does not fit its shape, {shape}, and datatype, {datatype}.")
    return cells


def _read_texts(raw: bytes, rows: int) -> list[str] | None:
    texts: list[str] = []
    end = 0
    while end + _LENGTH.size <= len(raw) and len(texts) < rows:
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        texts.append(raw[start:end].decode(errors="backslashreplace"))
    return texts if end == len(raw) else None


def pack_texts(texts: list[str]) -> bytes:
    packed = {text: _LENGTH.pack(len(raw := text.encode())) + raw for text in set(texts)}
    return b"".join(map(packed.__getitem__, texts))
