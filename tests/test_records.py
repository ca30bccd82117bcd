import gzip
import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from fedmosaic import memory
from fedmosaic.errors import InputError
from fedmosaic.files import replacing, write_whole
from fedmosaic.limits import MAX_RECORD_BYTES
from fedmosaic.records import Blob, DamagedRecordError, Float32s, Int64s, Record


class Part(Record):
    counts: Int64s


class Sample(Record):
    name: str
    values: Float32s
    parts: list[Part]
    blob: Blob


SAMPLE = Sample(name="ünï", values=[[1.5, -2]], parts=[Part(counts=[]), Part(counts=[2**60])], blob=b"\0x")


def rewritten(change):
    tensors = safetensors.numpy.load(gzip.decompress(SAMPLE.pack()))
    document = json.loads(tensors["record.json"].tobytes())
    change(document, tensors)
    tensors["record.json"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    return gzip.compress(safetensors.numpy.save(tensors))


def test_a_record_comes_back_whole_and_packs_to_the_same_bytes():
    back = Sample.unpack(SAMPLE.pack())
    assert (back.name, back.blob, back.values.tolist()) == ("ünï", b"\0x", [[1.5, -2]])
    assert [part.counts.tolist() for part in back.parts] == [[], [2**60]]
    assert back.pack() == SAMPLE.pack()


@settings(derandomize=True, deadline=None)
@given(st.data())
def test_a_cut_or_a_flipped_bit_never_gives_another_record(data):
    packed = bytearray(SAMPLE.pack())
    at = data.draw(st.integers(0, len(packed) - 1))
    with pytest.raises(DamagedRecordError):
        Sample.unpack(bytes(packed[:at]))
    packed[at] ^= 1 << data.draw(st.integers(0, 7))
    try:
        back = Sample.unpack(bytes(packed))
    except DamagedRecordError:
        return
    assert back.pack() == SAMPLE.pack()  # The bit lay in gzip's time stamp or the like.


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda document, _: document.update(format=2), "newer fedmosaic"),
        (lambda document, _: document.update(kind="Part"), "not a Sample"),
        (lambda document, _: document["fields"].update(code="print(1)"), "no such field"),
        (lambda document, _: document["fields"].update(values=[1, 2]), "expected a tensor"),
        (lambda _, tensors: tensors.update({"0": np.ones(2)}), "expected a tensor of float32"),
        (lambda _, tensors: tensors.update({"0": np.array([np.nan], np.float32)}), "NaN"),
    ],
)
def test_content_is_checked_on_load(change, cause):
    with pytest.raises(DamagedRecordError, match=cause):
        Sample.unpack(rewritten(change))


def test_a_record_that_could_not_be_read_again_is_not_written(tmp_path):
    write_whole(tmp_path / "part", "earlier")
    with pytest.raises(InputError, match=r"would be over 512 MiB.*fewer columns"):
        Part(counts=np.zeros(MAX_RECORD_BYTES // 8, np.int64)).save(tmp_path / "part")
    assert (tmp_path / "part").read_text() == "earlier"


def test_a_lack_of_memory_is_not_taken_for_damage(monkeypatch):
    packed = Part(counts=np.zeros(2**21, np.int64)).pack()
    assert len(Part.unpack(packed).counts) == 2**21
    monkeypatch.setattr(memory, "room", lambda: 2**25)
    with pytest.raises(InputError, match="16 MiB does not fit in memory") as refusal:
        Part.unpack(packed)
    assert not isinstance(refusal.value, DamagedRecordError)


def test_a_failed_write_leaves_the_earlier_file_and_no_draft(tmp_path):
    def fail_midway():
        with replacing(tmp_path / "model") as draft:
            draft.write_text("half")
            raise OSError("disk full")

    write_whole(tmp_path / "model", "earlier")
    with pytest.raises(OSError, match="disk full"):
        fail_midway()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model": "earlier"}


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (tmp_path / "model").touch(0o600)
    write_whole(tmp_path / "model", "later")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere cannot be read"):
        Sample.load(tmp_path / "nowhere")
