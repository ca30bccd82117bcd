import csv
import gzip
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedmosaic.data.options import ReadOptions
from fedmosaic.data.reading import read_table
from fedmosaic.data.table import BLANKS, parse_number
from fedmosaic.errors import InputError
from fedmosaic.limits import MAX_COLUMNS, MAX_LINE_BYTES
from tests.data.tables import contents, saved, spelled

HEADER = "dur,proto,bytes,label\n"
ROWS = "0.5,tcp,0,Normal\n,udp,1200,DoS\n12.25,tcp,7,Normal\n"
LARGE = 2000
"""Copies of ROWS that make a file large enough for the bulk reader."""


@pytest.fixture(params=[1, LARGE], ids=["small", "large"])
def copies(request):
    return request.param


def expected(copies):
    return {
        "dur": ("number", ["0.5", "", "12.25"] * copies),
        "proto": ("text", ["tcp", "udp", "tcp"] * copies),
        "bytes": ("number", ["0", "1200", "7"] * copies),
        "label": ("text", ["Normal", "DoS", "Normal"] * copies),
    }


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("README.txt", "About these rows")
        archive.writestr("rows.csv", text)
    return buffer.getvalue()


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVINGS = {
    "clean": str,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text + "\r\n\r\n",
    "no last newline": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "title": lambda text: "Flows of March\nExported by,the sensor\n\n" + text,
    "title of two lines": lambda text: '"Flows\nof March",,,\n' + text,
    "blank lines first": lambda text: ("\n\nFlows\n\n" + text).replace("\n", "\r\n"),
    "break in a name": lambda text: text.replace("proto", '"proto\n"'),
    "padded title": lambda text: "Flows of March,,,\n,,,\n" + text,
    "empty rows": lambda text: text.replace("DoS\n", "DoS\n\n,,,\n") + ",,,\n",
    "line of spaces": lambda text: text + "   \n",
    "spaces": lambda text: text.replace(",", " , "),
    "case": lambda text: text.replace(HEADER, " DUR,Proto ,Bytes,LABEL\n"),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces before quotes": each_line(lambda line: '"' + line.replace(",", '",  "') + '"'),
    "another order": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "trailing separator": each_line(lambda line: line + ","),
    "zeros": lambda text: text.replace(",0,", ",-0.0,"),
    "infinity": lambda text: text.replace("\n,udp", "\nInfinity,udp"),
    "dash": lambda text: text.replace("\n,udp", "\n-,udp"),
    "header again": lambda text: text + "\ufeff" + HEADER,
    "gzip under another name": lambda text: gzip.compress(text.encode()),
    "zip": zipped,
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_files_as_people_save_them_give_the_same_table(tmp_path, saving, copies):
    path = saved(tmp_path / "rows.csv", SAVINGS[saving](HEADER + ROWS * copies))
    assert contents(read_table(path)) == expected(copies)


CELLS = st.one_of(
    st.sampled_from(
        [*sorted(BLANKS), "NULL", "T", "false", "nan", "-inf", "1e39", " 7 ", "-0", "1_0", "0x1f"]
    ),
    st.floats().map(repr),
    st.text('ab "\n,é', max_size=4),
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from([120, 9000]))
def test_every_cell_is_read_as_parse_number_reads_it(tmp_path_factory, odd, plain):
    rows = [("1.5", "2", "tcp")] * plain + [(*row, "udp") for row in odd]
    text = io.StringIO()
    csv.writer(text).writerows([("a", "b", "proto"), *rows])
    table = read_table(saved(tmp_path_factory.mktemp("cells") / "rows.csv", text.getvalue()))
    for name, cells in zip("ab", zip(*rows, strict=True), strict=False):
        numbers = [parse_number(cell) for cell in cells]
        if None in numbers:
            assert spelled(table, name) == [cell.strip() for cell in cells]
        else:
            np.testing.assert_array_equal(table.column(name), np.array(numbers, np.float32))


def test_text_that_first_comes_late_is_kept(tmp_path):
    path = saved(tmp_path / "rows.csv", "port,n\n" + "080,1\n" * 1_100_000 + "http,2\n")
    table = read_table(path)
    assert table.column("port").values == ["080", "http"]
    assert table.column("port").counts().tolist() == [1_100_000, 1]
    assert table.column("n")[-1] == 2


def test_named_text_stays_as_spelled(tmp_path, copies):
    path = saved(tmp_path / "rows.csv", "a,Label\n" + "1,007\n2,-\n3,9007199254740993\n4,\n" * copies * 2)
    table = read_table(path, text=["label", "absent"])
    assert spelled(table, "label")[:4] == ["007", "-", "9007199254740993", ""]


def test_unnamed_and_repeated_columns_get_names(tmp_path):
    table = read_table(saved(tmp_path / "rows.csv", ",Length, length,length.1\n0,1,2,3\n"))
    assert table.names == ["unnamed: 0", "Length", "length.2", "length.1"]
    assert [table.column(name)[0] for name in table.names] == [0, 1, 2, 3]


def test_odd_paths_and_names_stay_text(tmp_path, copies):
    saved(tmp_path / "label=x" / "it's a1.csv", HEADER + "9,icmp,9,Other\n")
    header = HEADER.replace("dur", '"d\'); --"""')
    table = read_table(saved(tmp_path / "label=x" / "it's [a]*.csv", header + ROWS * copies))
    assert table.names[0] == "d'); --\""
    assert list(contents(table).values()) == list(expected(copies).values())


def test_columns_name_a_file_without_a_header(tmp_path, copies):
    options = ReadOptions(columns=["dur", "proto", "bytes", "label"])
    for text in ROWS * copies, HEADER + ROWS * copies:
        assert contents(read_table(saved(tmp_path / "rows.csv", text), options)) == expected(copies)
    with pytest.raises(InputError, match="header of its own"):
        read_table(tmp_path / "rows.csv", ReadOptions(columns=list("abcd")))
    with pytest.raises(InputError, match="4 columns, but --columns names 2"):
        read_table(tmp_path / "rows.csv", ReadOptions(columns=list("ab")))


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("1,tcp", "has 2 fields where 4"),
        ("1,tcp,2,DoS,more\n", "has 5 fields where 4"),
        ('1,tcp,2,"Do', "has a quote"),
    ],
)
def test_a_broken_line_is_named(tmp_path, copies, last, cause):
    with pytest.raises(InputError, match=f"rows.csv, line {3 * copies + 2}, {cause}"):
        read_table(saved(tmp_path / "rows.csv", HEADER + ROWS * copies + last))


REFUSALS = {
    "is empty": "",
    "has no rows": HEADER,
    "no header.*--columns": ROWS,
    "line 2, has 2 fields": HEADER + "1,tcp\n" + ROWS,
    "cut short or damaged": gzip.compress((HEADER + ROWS * LARGE * 4).encode())[:-20],
    "damaged. Copy": zipped(HEADER + ROWS)[:-30],
    "not UTF-8": (HEADER + ROWS * LARGE + "1,tcp,2,é\n").encode("latin-1"),
    "neither UTF-8": b"\xd4\xc3\xb2\xa1\x02\0\x04\0" + bytes(16),
    "formatted numbers": HEADER + ROWS + '1,tcp,"12,000",DoS\n',
    "formatted numbers, such as '.1.2.'": HEADER + ROWS + "(1.2),tcp,3,DoS\n",
    "formatted numbers, such as '1.2-'": HEADER + ROWS + "1.2-,tcp,3,DoS\n",
    "formatted numbers.*'dur'": HEADER + ROWS + "\uff11\uff0e\uff12,tcp,3,DoS\n",
    "ambiguous": "a;b\n" + "0,5;1\n" * 20_000 + "0,5;1.200\n",
    "row of totals": HEADER + ROWS + "Total,,1207,\n",
    "units": HEADER + "s,,B,\n" + ROWS * 2,
    "longer than": HEADER + ROWS * 50 + f"1,{'x' * 2 * MAX_LINE_BYTES},2,DoS\n",
    "line 6002, is longer": HEADER + ROWS * LARGE + "\0" * 3 * MAX_LINE_BYTES,
    "line 6005, is longer": gzip.compress(f"{HEADER}{ROWS * (LARGE + 1)}1,x,2,{'x' * 2**23}\n".encode(), 1),
    "more than 2,000 columns": ",".join(f"c{index}" for index in range(MAX_COLUMNS + 1)) + "\n",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_files_are_refused_by_name(tmp_path, cause):
    with pytest.raises(InputError, match=f"rows.csv.*{cause}"):
        read_table(saved(tmp_path / "rows.csv", REFUSALS[cause]))


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("copies", [1, LARGE])
def test_utf16_with_a_byte_order_mark_is_read(tmp_path, order, copies):
    text = (HEADER + ROWS * copies).replace(",", "\t").replace("DoS", "Déni")
    wide = saved(tmp_path / "wide.txt", f"\ufeff{text}".encode(f"utf-16-{order}"))
    assert contents(read_table(wide)) == contents(read_table(saved(tmp_path / "rows.txt", text)))


def test_a_log_type_that_cannot_apply_gets_a_notice(tmp_path, caplog):
    assert read_table(saved(tmp_path / "rows.csv", HEADER + ROWS), ReadOptions(log_type="dns")).rows == 3
    assert "--log-type does not apply" in caplog.text


def test_brackets_and_trailing_dashes_among_no_numbers_are_text(tmp_path):
    table = read_table(saved(tmp_path / "rows.csv", "n,version,range\n1,(1.2),12-\n2,(1.3),\n3,-,512-\n"))
    assert list(table.column("version").values) == ["(1.2)", "(1.3)", "-"]
    assert list(table.column("range").values) == ["12-", "", "512-"]


def test_a_log_that_speaks_of_memory_is_not_taken_for_a_lack_of_it(tmp_path):
    content = "n,message\n" + "1,fine\n" * 20_000 + "-,java: Out of Memory Error\n"
    assert read_table(saved(tmp_path / "rows.csv", content)).rows == 20_001


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "rows.csv")


def test_threads_read_their_own_files(tmp_path):
    paths = [saved(tmp_path / f"{n}.csv", HEADER + ROWS * (LARGE + n)) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        tables = list(pool.map(read_table, paths))
    assert [contents(table) for table in tables] == [expected(LARGE + n) for n in range(6)]
