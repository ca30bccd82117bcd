import json
import random
import struct

import numpy as np
import pytest

from fedmosaic.errors import InputError
from fedmosaic.serving.digits import number_at
from fedmosaic.serving.server.lifting import parse_request
from fedmosaic.serving.server.rows import parse_object
from fedmosaic.serving.server.settings import SMALL_BYTES

LIST = json.dumps([0, -1.5, None, float("nan"), 2e-7, 1e22] * 6)


def read(text):
    """The number, if all of the text is one."""
    number, end = number_at(np.frombuffer(text.encode(), np.uint8), 0)
    return number if end == len(text) else None


def large(text):
    return text.encode() + b" " * SMALL_BYTES


def outcome(parse, body):
    """The inputs, as a table would hold them, or the refusal."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(one) for key, one in value.items()}
        if isinstance(value, list | np.ndarray):
            return list(map(plain, value))
        return None if value != value else np.float32(value) if isinstance(value, int | float) else value

    try:
        with np.errstate(over="ignore"):
            return plain(parse(body).get("inputs"))
    except InputError as error:
        return str(error)


def test_numbers_of_up_to_15_digits_are_exact():
    rng = random.Random(0)
    for _ in range(5000):
        text = f"{rng.uniform(-1, 1) * 10 ** rng.randint(-6, 14):.{rng.randint(1, 15)}{rng.choice('gG')}}"
        assert read(text) == float(text)


def test_longer_numbers_are_the_same_float32():
    rng = random.Random(0)
    for _ in range(5000):
        text = f"{rng.uniform(-1, 1) * 10 ** rng.randint(-30, 38):.{rng.randint(16, 30)}g}"
        if (number := read(text)) is None:  # a whole number may be a tie
            assert float(text).is_integer()
        else:
            assert np.float32(number) == np.float32(float(text))


def test_a_long_number_between_two_float32s_is_left_to_the_parser():
    rng = random.Random(0)
    for _ in range(1000):
        bits = rng.randrange(0x3000_0000, 0x6000_0000)
        low, high = struct.unpack("2f", struct.pack("2I", bits, bits + 1))
        assert read(f"{(low + high) / 2:.20e}") is None


@pytest.mark.parametrize(
    "text", ["", "-", "01", "+1", ".5", "1.", "1.e3", "1e", "1e+", "--1", "1e999", "1e" + "9" * 30, "9" * 99]
)
def test_what_json_does_not_allow_or_a_table_cannot_hold_is_no_number(text):
    assert read(text) is None


def test_only_the_long_lists_of_tensors_become_arrays():
    body = large(
        f'{{"id": "\\\\\\"[{{", "data": {LIST}, "inputs": [{{"name": "data", "data" :\n{LIST}}},'
        f'{{"data": [1, 2]}}, {{"shape": {LIST}, "data": "0"}}, {{"data": [{LIST}]}}, {{"data": {LIST}}}]}}'
    )
    kinds = [type(tensor["data"]) for tensor in parse_request(body)["inputs"]]
    assert kinds == [np.ndarray, list, str, list, np.ndarray]
    assert outcome(parse_request, body) == outcome(parse_object, body)


def test_a_damaged_request_fares_as_it_would_with_the_parser_alone():
    rng = random.Random(0)
    sound = f'{{"inputs": [{{"name": "a", "data": {LIST}}}, {{"data": {LIST}, "name": "b"}}]}}'
    refused = 0
    for _ in range(2000):
        at = rng.randrange(len(sound))
        put = rng.choice([*'[]{}",:\\ -+.e019\0', "", "true", "null", "1e999"])
        body = large(sound[:at] + put + sound[at + rng.choice([0, 0, 1, 1, 5, 999]) :])
        expected = outcome(parse_object, body)
        assert outcome(parse_request, body) == expected
        refused += isinstance(expected, str)
    assert 1000 < refused < 1900
