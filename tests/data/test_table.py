import math
import tracemalloc

import pytest

from fedmosaic.data.frames import from_frame
from fedmosaic.data.table import class_name, name_key, parse_number
from fedmosaic.errors import InputError


@pytest.mark.parametrize("text", ["", " - ", "(empty)", "NA", "Infinity", "1e39", "#DIV/0!", "?"])
def test_blanks_and_infinities_are_nan(text):
    assert math.isnan(parse_number(text))


def test_numbers_truths_and_text():
    assert [parse_number(text) for text in ("1e3", "T", "false", "tcp")] == [1000, 1, 0, None]
    assert math.copysign(1, parse_number("-0")) == 1


def test_spellings_of_a_category_are_one():
    table = from_frame({"a": ["0", "0.0", "-", "", "x  y", "x\u00a0y"]})
    assert table.categories("A").codes.tolist() == [0, 0, 1, 1, 2, 2]


def test_class_names_keep_the_dash():
    assert [class_name(text) for text in ("-", "1.0", " Port  Scan", "nan")] == ["-", "1", "Port Scan", ""]


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="the data frame has no column 'b'"):
        from_frame({"a": [1]}).column("b")


def test_long_names_that_a_client_sends_are_not_kept_in_memory():
    tracemalloc.start()
    try:
        for number in range(20):
            assert name_key(f"{number}{'X' * 2**20}").endswith("x")
        assert tracemalloc.get_traced_memory()[0] < 2**20
    finally:
        tracemalloc.stop()
