import csv
import io
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest

import fedmosaic
from fedmosaic.data.generated import flows
from fedmosaic.data.reading import read_batches
from fedmosaic.errors import InputError
from fedmosaic.serving import batch
from fedmosaic.serving.batch import predict_file


@pytest.fixture(scope="module")
def model():
    return fedmosaic.train([flows(600, 0, ["benign", "flood", "botnet"])], label="label", drift="off").model


@pytest.fixture
def frame():
    frame = pd.DataFrame(flows(500, 1))
    frame.loc[::50, ["orig_pkts", "resp_bytes", "dst_port"]] = 10**8
    return frame


@pytest.fixture
def file(frame, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(batch, "read_batches", partial(read_batches, rows=64))


def written(model, file, **options):
    out = io.BytesIO()
    predict_file(model, file, out, **options)
    return list(csv.DictReader(io.StringIO(out.getvalue().decode(), newline="")))


def with_schema(model, **changes):
    return model.model_copy(update={"data_schema": model.data_schema.model_copy(update=changes)})


def test_each_row_gets_the_models_verdict_in_order(model, frame, file):
    rows = pd.DataFrame(written(model, file, probabilities=True, copy=["uid"]))
    verdicts = model.detect(frame)
    assert rows.uid.tolist() == frame.uid.tolist()
    assert rows.prediction.tolist() == verdicts["prediction"].tolist()
    for flag in "unfamiliar", "alert":
        assert set(rows[flag]) == {"true", "false"}
        assert ((rows[flag] == "true") == verdicts[flag]).all()
    np.testing.assert_allclose(rows.confidence.astype(float), verdicts["confidence"], rtol=0, atol=1e-6)
    shares = rows[[f"probability_{name}" for name in model.classes]].astype(float)
    np.testing.assert_allclose(shares, model.predict_proba(frame), rtol=0, atol=1e-6)


def test_shares_are_spelled_as_printf_would():
    shares = np.append([0, 1, 0.9999996, 1e-6, 0.001, 0.5], np.random.default_rng(0).random(300))
    shares = shares.astype(np.float32).reshape(-1, 3)
    assert batch._decimals(shares).tolist() == [b",%.6f,%.6f,%.6f" % tuple(row) for row in shares.tolist()]


def test_reading_stays_one_batch_ahead_of_writing(model, file, monkeypatch):
    out, ahead = io.BytesIO(), []

    def watched(*arguments, **keywords):
        for number, table in enumerate(read_batches(*arguments, **keywords)):
            ahead.append(50 * number - max(out.getvalue().count(b"\n") - 1, 0))
            yield table

    monkeypatch.setattr(batch, "read_batches", watched)
    cells = len(model.data_schema.columns) + batch._CLASS_CELLS * len(model.classes)
    monkeypatch.setattr(batch, "_BATCH_CELLS", 50 * cells)
    assert predict_file(model, file, out).rows == 500
    assert max(ahead) == 50


ORDINARY = ["-", "-1", "+1.5", "-1e-3", "C&C", "a,b", 'say "hi"', "a;b", "Überlauf", "a=b", "two\nlines"]
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(A1)", '=HYPERLINK("x","y")', "-A1", "\uff1d1+1"]


@pytest.mark.parametrize("name", ORDINARY + FORMULAS)
def test_names_and_copied_cells_stay_text(model, frame, file, name):
    shown = f"'{name}" if name in FORMULAS else name
    frame.assign(note=name).to_csv(file, index=False)
    renamed = with_schema(model, classes=[name, *model.classes[1:]], benign=[name])
    rows = written(renamed, file, probabilities=True, copy=["note"])
    assert {row["prediction"] for row in rows} == {shown, "botnet", "flood"}
    assert {row["note"] for row in rows} == {shown}
    assert f"probability_{name}" in rows[0]


def test_a_copied_columns_name_stays_text(model, frame, file):
    frame.rename(columns={"uid": "=1+1"}).to_csv(file, index=False)
    assert list(written(model, file, copy=["=1+1"])[0])[-1] == "'=1+1"


def test_a_copied_feature_keeps_its_spelling_and_the_verdicts(model, frame, file):
    frame.assign(dst_port=frame.dst_port.map("{:010}".format)).to_csv(file, index=False)
    rows = written(model, file, copy=["dst_port", "proto"])
    assert [(row.pop("dst_port"), row.pop("proto")) for row in rows] == [
        (f"{port:010}", proto) for port, proto in zip(frame.dst_port, frame.proto, strict=True)
    ]
    assert rows == written(model, file)


def test_stray_text_is_a_blank_where_the_sites_had_some(model, frame, file):
    frame.assign(dst_port=np.nan).to_csv(file, index=False)
    blank = written(model, file)
    frame.assign(dst_port="0xcc09").to_csv(file, index=False)
    columns = [
        column.model_copy(update={"stray_text": column.name == "dst_port"})
        for column in model.data_schema.columns
    ]
    assert written(with_schema(model, columns=columns), file) == blank


@pytest.mark.parametrize("copy", [[], ["dst_port"]])
def test_a_bad_last_row_leaves_earlier_output_whole(model, frame, file, tmp_path, copy):
    frame.assign(dst_port=[*frame.dst_port[:-1], "http"]).to_csv(file, index=False)
    out = tmp_path / "verdicts.csv"
    out.write_text("earlier")
    with pytest.raises(InputError, match=r"rows\.csv.*'dst_port'"):
        predict_file(model, file, out, copy=copy)
    assert out.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {file, out}


def test_refusals(model, frame, file, tmp_path):
    with pytest.raises(InputError, match="over or into"):
        predict_file(model, file, file)
    with pytest.raises(InputError, match="over or into"):
        predict_file(model, tmp_path, tmp_path / "verdicts.csv")
    with pytest.raises(InputError, match="two columns named 'Alert'"):
        written(model, file, copy=["Alert"])
    with pytest.raises(InputError, match="'absent'"):
        written(model, file, copy=["absent"])
    frame.drop(columns="proto").to_csv(file, index=False)
    with pytest.raises(InputError, match="'proto'"):
        written(model, file)


def test_a_pipe_or_a_link_is_written_through_and_not_replaced(model, file, tmp_path):
    pipe, link, target = tmp_path / "pipe", tmp_path / "link", tmp_path / "target"
    link.symlink_to(target)
    predict_file(model, file, link)
    assert link.is_symlink()
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as writer:
        writer.submit(predict_file, model, file, pipe)
        assert pipe.read_bytes() == target.read_bytes()
    assert pipe.is_fifo()


def test_a_copied_field_that_no_record_has_is_pointed_out(model, frame, tmp_path, caplog):
    events = frame.assign(timestamp="2026-01-01T00:00:00.000000+0000", event_type="alert", flow_id=1)
    events.to_json(tmp_path / "eve.json", orient="records", lines=True)
    written(model, tmp_path / "eve.json", copy=["uid", "flowid"])
    assert "'flowid' is blank" in caplog.text
    assert "'uid'" not in caplog.text
