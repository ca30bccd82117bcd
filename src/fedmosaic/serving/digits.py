"""Numbers from the bytes of a request or a log, with no Python object for each, and without the GIL."""

import numpy as np
from numpy.typing import NDArray

from fedmosaic.numerics.kernels import lean_kernel

Bytes = NDArray[np.uint8]

_POWERS = np.array([float(10**power) for power in range(64)])
_EXACT_POWER, _EXACT_WHOLE = 22, 2**53
_ROOM = 10**17
"""A whole number below this takes one more digit within 63 bits."""
_SLACK = 2.0**-50
"""More than the three roundings and the dropped digits of an inexact number come to."""
_ZERO, _POINT, _MINUS, _PLUS, _E = b"0.-+e"
_LOWER_CASE = 0x20


@lean_kernel
def byte_at(text: Bytes, at: int) -> int:
    """0 past the end."""
    return int(text[np.uint64(at)]) if at < len(text) else 0


@lean_kernel
def number_at(text: Bytes, at: int) -> tuple[float, int]:
    """The number that starts here, in JSON's grammar, and where it ends. The end is -1 if there is none.

    With up to 15 digits and a usual exponent it is what `float` gives. Any other may differ from that in its
    last bits, but never once it is a float32: a number so near a tie is left to a full parser, as if none.
    """
    negative = byte_at(text, at) == _MINUS
    first = at + negative
    whole, power, at = _digits(text, first, 0)
    if at == first or (at > first + 1 and byte_at(text, first) == _ZERO):
        return 0.0, -1
    if byte_at(text, at) == _POINT:
        first = at + 1
        whole, dropped, at = _digits(text, first, whole)
        power -= at - first - dropped
    if at > first and byte_at(text, at) | _LOWER_CASE == _E:
        sign = byte_at(text, at + 1)
        first = at + 1 + (sign in (_MINUS, _PLUS))
        exponent, _, at = _digits(text, first, 0)
        power += -exponent if sign == _MINUS else exponent
    if at == first or abs(power) >= len(_POWERS):
        return 0.0, -1
    number = whole / _POWERS[-power] if power < 0 else whole * _POWERS[power]
    inexact = whole > _EXACT_WHOLE or abs(power) > _EXACT_POWER
    if inexact and np.float32(number * (1 - _SLACK)) != np.float32(number * (1 + _SLACK)):
        return 0.0, -1
    return -number if negative else number, at


@lean_kernel
def _digits(text: Bytes, at: int, whole: int) -> tuple[int, int, int]:
    """`whole` with these digits after it, how many found no room, and where they end."""
    dropped, digit = 0, byte_at(text, at) - _ZERO
    while 0 <= digit < 10:
        if whole < _ROOM:
            whole = 10 * whole + digit
        else:
            dropped += 1
        at += 1
        digit = byte_at(text, at) - _ZERO
    return whole, dropped, at
