"""A v2 request's JSON, with its long lists of numbers as arrays.

A JSON parser makes an object of each number while it holds the GIL, which would be most of the server's
work. So a kernel first lifts those lists out of the text, and the parser judges all that remains. simdjson
could give arrays too, but it holds the GIL, refuses NaN and would not fit in the edge image.
"""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmosaic.errors import InputError
from fedmosaic.numerics.kernels import kernel, lean_kernel
from fedmosaic.serving.digits import Bytes, byte_at, number_at
from fedmosaic.serving.server.rows import parse_object
from fedmosaic.serving.server.settings import SMALL_BYTES

_FEWEST = 32
"""A shorter list costs less as objects."""
_TENSOR_DEPTH = 3
"""The request, its inputs, a tensor."""
_MARK = secrets.token_hex(8)
"""Begins the string that stands in for a list, so that no client's string is taken for one."""
_DATA, _NULL, _NAN = (np.frombuffer(word, np.uint8) for word in (b'"data"', b"null", b"NaN"))
_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\:,[]{}'
_SPACES = tuple(b" \t\r\n")


def parse_request(body: bytes) -> dict[str, Any]:
    """An input's `data` may be an array, with NaN for null. Any other `data` may be lost."""
    if len(body) <= SMALL_BYTES:
        return parse_object(body)
    numbers, places = _lift(np.frombuffer(body, np.uint8))
    pieces, arrays, done = list[bytes](), {}, 0
    for start, end, first, last in places.tolist():
        arrays[mark := f"{_MARK}{start}"] = numbers[first:last]
        pieces += body[done:start], f'"{mark}"'.encode()
        done = end
    try:
        request = parse_object(b"".join([*pieces, body[done:]]))
    except InputError:
        return parse_object(body)  # Its message has the fault's place in what was sent.
    for tensor in inputs if type(inputs := request.get("inputs")) is list else ():
        if type(tensor) is dict and type(data := tensor.get("data")) is str:
            tensor["data"] = arrays.get(data, data)
    return request


def load_kernels() -> None:
    _lift(np.frombuffer(b"{}", np.uint8))


@kernel
def _lift(text: Bytes) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The numbers of all such lists, and for each its start and end in the text and among the numbers."""
    numbers = np.empty(len(text) // 2 + 1)
    places = np.empty((len(numbers) // _FEWEST + 1, 4), np.int64)
    at = depth = count = lists = 0
    while at < len(text):
        byte = text[at]
        if byte != _QUOTE:
            depth += (byte in (_OPEN, _OPEN_OBJECT)) - (byte in (_CLOSE, _CLOSE_OBJECT))
            at += 1
        elif depth == _TENSOR_DEPTH and _spells(text, at, _DATA):
            at = _past_spaces(text, at + len(_DATA))
            if byte_at(text, at) == _COLON:
                at = _past_spaces(text, at + 1)
                end, last = _read_list(text, at, numbers, count)
                if last - count >= _FEWEST:
                    places[lists] = at, end, count, last
                    at, count, lists = end, last, lists + 1
        else:
            at += 1
            while at < len(text) and text[at] != _QUOTE:
                at += 1 + (text[at] == _BACKSLASH)
            at += 1
    return numbers, places[:lists]


@lean_kernel
def _read_list(text: Bytes, at: int, numbers: NDArray[np.float64], count: int) -> tuple[int, int]:
    """Where a list of numbers and blanks ends, in the text and in `numbers`. Zeros for anything else."""
    before = _OPEN
    while byte_at(text, at) == before:
        at = _past_spaces(text, at + 1)
        number, end = number_at(text, at)
        if end < 0:
            word = _NULL if byte_at(text, at) == _NULL[0] else _NAN
            if not _spells(text, at, word):
                break
            number, end = np.nan, at + len(word)
        numbers[count] = number
        at, count, before = _past_spaces(text, end), count + 1, _COMMA
        if byte_at(text, at) == _CLOSE:
            return at + 1, count
    return 0, 0


@lean_kernel
def _spells(text: Bytes, at: int, word: Bytes) -> bool:
    same = 0
    while same < len(word) and byte_at(text, at + same) == word[same]:
        same += 1
    return same == len(word)


@lean_kernel
def _past_spaces(text: Bytes, at: int) -> int:
    while byte_at(text, at) in _SPACES:
        at += 1
    return at
