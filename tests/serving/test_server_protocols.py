import csv
import gzip
import io
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

import fedmosaic
from fedmosaic.data.generated import flows
from fedmosaic.serving.batch import predict_file
from fedmosaic.serving.server import v1
from tests.serving.servers import INFER, PREDICT, columns, outputs, records, saved, serving, tensors, trained


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(saved(tmp_path_factory.mktemp("served"))) as client:
        yield client


def post(client, path=INFER, **request):
    return client.post(path, content=json.dumps(request))


def changed(name, /, **fields):
    return [tensor | fields if tensor["name"] == name else tensor for tensor in tensors(columns(2))]


def binary(inputs, **tails):
    """The keywords of a request in which the tensors named in `tails` come as those bytes."""
    for tensor in inputs:
        if tensor["name"] in tails:
            del tensor["data"]
            tensor["parameters"] = {"binary_data_size": len(tails[tensor["name"]])}
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    tail = b"".join(tails.get(tensor["name"], b"") for tensor in inputs)
    return {"content": head + tail, "headers": {"Inference-Header-Content-Length": str(len(head))}}


@pytest.mark.parametrize("rows", [1, 7, 600])
def test_both_protocols_answer_as_predict_does(client, tmp_path, rows):
    frame, out = columns(rows), io.BytesIO()
    pd.DataFrame(frame).to_csv(tmp_path / "rows.csv", index=False)
    predict_file(trained(), tmp_path / "rows.csv", out, probabilities=True)
    expected = pd.DataFrame(csv.DictReader(io.StringIO(out.getvalue().decode())))
    shares = expected.filter(like="probability_").to_numpy(float)

    second = outputs(post(client, inputs=tensors(frame)))
    answer = post(client, PREDICT, instances=records(frame), outputs=list(second)).json()
    first = pd.DataFrame(answer["predictions"]).to_dict("list")
    first["probabilities"] = [row[name] for row in first["probabilities"] for name in trained().classes]
    assert first == second
    assert second["prediction"] == expected.prediction.tolist()
    for flag in "unfamiliar", "alert":
        assert second[flag] == (expected[flag] == "true").tolist()
    np.testing.assert_allclose(second["confidence"], expected.confidence.astype(float), rtol=0, atol=1e-6)
    np.testing.assert_allclose(second["probabilities"], shares.ravel(), rtol=0, atol=1e-6)


def test_requests_scored_together_each_get_their_own_rows(client):
    frames = [columns(1 + seed % 4, seed) for seed in range(60)]
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda frame: outputs(post(client, inputs=tensors(frame))), frames))
    for frame, answer in zip(frames, answers, strict=True):
        np.testing.assert_allclose(answer["probabilities"], trained().predict_proba(frame).ravel(), rtol=1e-5)


def test_metadata_is_enough_to_make_a_request(client):
    assert client.get("/v2").json()["extensions"] == ["binary_tensor_data"]
    assert client.get("/v2/models").json() == client.get("/v1/models").json() == {"models": ["flows"]}
    model = client.get("/v2/models/flows").json()
    assert json.loads(model["properties"]["classes"]) == trained().classes
    inputs = [tensor | {"shape": [2], "data": [None, None]} for tensor in model["inputs"]]
    answer = post(
        client, f"/v2/models/flows/versions/{model['versions'][0]}/infer", inputs=inputs, id="a"
    ).json()
    assert (answer["id"], [answer["model_version"]]) == ("a", model["versions"])
    for promised, output in zip(model["outputs"], answer["outputs"], strict=True):
        assert promised == {key: output[key] for key in promised} | {"shape": [-1, *output["shape"][1:]]}
    assert answer["outputs"][2]["parameters"]["classes"] == model["properties"]["classes"]


def test_outputs_are_chosen_and_ordered(client):
    answer = post(client, inputs=tensors(columns(1)), outputs=[{"name": "alert"}, {"name": "prediction"}])
    assert list(outputs(answer)) == ["alert", "prediction"]
    usual = post(client, PREDICT, instances=records(columns(1))).json()["predictions"][0]
    assert list(usual) == ["prediction", "confidence", "unfamiliar", "alert"]


def test_the_spelling_of_names_shapes_and_values_does_not_count(client):
    frame = columns(9)
    expected = outputs(post(client, inputs=tensors(frame)))
    nulls = {name: [None if cell != cell or cell == "" else cell for cell in frame[name]] for name in frame}
    texts = {name: ["-" if cell is None else str(cell) for cell in nulls[name]] for name in frame}
    for inputs in (
        [tensor | {"name": f" {tensor['name'].upper()}"} for tensor in reversed(tensors(frame))],
        [tensor | {"shape": [9, 1]} for tensor in tensors(frame)],
        [
            tensor | {"shape": [9, 1], "data": [[cell] for cell in tensor["data"]]}
            for tensor in tensors(frame)
        ],
        [tensor | {"data": nulls[tensor["name"]]} for tensor in tensors(frame)],
        tensors(texts),
    ):
        assert outputs(post(client, inputs=inputs)) == expected
    for spelled in nulls, texts, {name.upper(): cells for name, cells in frame.items()}:
        answer = post(client, PREDICT, instances=records(spelled)).json()["predictions"]
        assert [row["confidence"] for row in answer] == expected["confidence"]


def test_a_long_list_of_numbers_is_a_category_only_where_the_model_knows_numbers(tmp_path):
    frame = columns(600)
    model = fedmosaic.train([flows(600, 0) | {"dst_port": ["any", "22", "443"] * 200}], label="label").model
    assert next(one.type for one in model.data_schema.columns if one.name == "dst_port") == "category"
    model.save(tmp_path / "model")
    with serving(tmp_path) as client:
        answer = outputs(post(client, inputs=tensors(frame)))
        refused = post(client, inputs=tensors(frame | {"proto": [6] * 600}))
    np.testing.assert_allclose(answer["probabilities"], model.predict_proba(frame).ravel(), rtol=1e-5)
    assert refused.status_code == 400
    assert "'proto' holds a number" in refused.json()["error"]


def test_an_answer_in_parts_is_the_same_answer(client, monkeypatch):
    request = {"instances": records(columns(7)), "outputs": ["prediction", "probabilities"]}
    whole = post(client, PREDICT, **request).content
    monkeypatch.setattr(v1, "_PART_CELLS", 2 * len(trained().classes))
    assert post(client, PREDICT, **request).content == whole


def test_nested_records_match_dotted_columns(tmp_path):
    schema = trained().data_schema
    dotted = [column.model_copy(update={"name": f"flow.{column.name}"}) for column in schema.columns]
    model = trained().model_copy(update={"data_schema": schema.model_copy(update={"columns": dotted})})
    model.save(tmp_path / "model")
    with serving(tmp_path) as client:
        answer = post(client, PREDICT, instances=[{"flow": record} for record in records(columns(30))]).json()
    assert [row["prediction"] for row in answer["predictions"]] == trained().predict(columns(30)).tolist()


def test_no_rows_get_no_verdicts(client):
    inputs = [tensor | {"shape": [0], "data": []} for tensor in tensors(columns(1))]
    assert list(outputs(post(client, inputs=inputs)).values()) == [[]] * 5
    assert post(client, PREDICT, instances=[]).json()["predictions"] == []


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_body_may_be_packed_and_chunked(client, encoding, pack):
    body, headers = json.dumps({"inputs": tensors(columns(50))}).encode(), {"Content-Encoding": encoding}
    answer = client.post(INFER, content=iter([pack(body)[:99], pack(body)[99:]]), headers=headers)
    assert outputs(answer) == outputs(client.post(INFER, content=body))
    for damaged in body, pack(body)[:-3], pack(body) + b"more":
        assert client.post(INFER, content=damaged, headers=headers).status_code == 400
    assert client.post(INFER, content=body, headers={"Content-Encoding": "br"}).status_code == 415


def test_binary_and_json_tensors_mix(client):
    frame = columns(2) | {"proto": ["tcp", "udp"]}
    packets = np.array(frame["orig_pkts"], "<i8").tobytes()
    answer = client.post(INFER, **binary(tensors(frame), proto=b"\3\0\0\0tcp\3\0\0\0udp", orig_pkts=packets))
    tail = answer.content[int(answer.headers["Inference-Header-Content-Length"]) :]
    expected = trained().detect(frame)
    arrays = expected["confidence"], trained().predict_proba(frame), expected["unfamiliar"], expected["alert"]
    names = [len(name).to_bytes(4, "little") + name.encode() for name in expected["prediction"]]
    assert tail == b"".join(names + [array.tobytes() for array in arrays])


@pytest.mark.parametrize(
    ("name", "raw"),
    [
        ("proto", b"\3\0\0\0tcp"),
        ("proto", b"\3\0\0\0tcp\xff\xff\xff\xffudp"),
        ("proto", b"\0" * 12),
        ("duration", b"\0" * 15),
        ("duration", b"\0" * 24),
    ],
)
def test_binary_data_that_does_not_fit_is_refused(client, name, raw):
    answer = client.post(INFER, **binary(tensors(columns(2)), **{name: raw}))
    assert answer.status_code == 400
    assert repr(name) in answer.json()["error"]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("duration", {"name": "length"}),
        ("duration", {"datatype": "BYTES", "data": ["1", "secret"]}),
        ("duration", {"data": [1, "secret"]}),
        ("duration", {"data": [1, {}]}),
        ("duration", {"data": [[1, 2], [3, 4]]}),
        ("duration", {"data": [1]}),
        ("duration", {"data": [1], "shape": [1]}),
        ("duration", {"data": None}),
        ("duration", {"shape": [1, 2]}),
        ("duration", {"shape": []}),
        ("duration", {"datatype": "float"}),
        ("duration", {"parameters": {"binary_data_size": 16}}),
        ("proto", {"datatype": "INT32", "data": [6, 17]}),
        ("proto", {"datatype": "FP32"}),
        ("proto", {"data": [["tcp", "udp"], "udp"]}),
        ("proto", {"data": [{}, "udp"]}),
    ],
)
def test_a_missing_or_mistyped_tensor_is_named(client, name, fields):
    answer = post(client, inputs=changed(name, **fields))
    assert answer.status_code == 400
    assert repr(name) in answer.json()["error"]
    assert "secret" not in answer.text


@pytest.mark.parametrize("fields", [{}, {"duration": "long"}, {"duration": [1]}, {"duration": {"s": 1}}])
def test_a_missing_or_mistyped_field_of_any_record_is_named(client, fields):
    first, second = records(columns(2))
    del second["duration"]
    answer = post(client, PREDICT, instances=[first, second | fields])
    assert answer.status_code == 400
    assert "'duration'" in answer.json()["error"]


def test_a_number_in_a_record_where_the_model_takes_text_is_named(client):
    answer = post(client, PREDICT, instances=[records(columns(1))[0] | {"proto": 6}])
    assert answer.status_code == 400
    assert "'proto'" in answer.json()["error"]


@pytest.mark.parametrize(
    ("path", "body", "word"),
    [
        (INFER, "", "JSON"),
        (INFER, '{"inputs": [', "JSON"),
        (INFER, "[" * 9000, "JSON"),
        (INFER, "[]", "object"),
        (INFER, "{}", "'inputs'"),
        (INFER, '{"inputs": [1]}', "'name'"),
        (INFER, '{"id": 1}', "'id'"),
        (INFER, '{"outputs": [{"name": "score"}]}', "'score'"),
        (INFER, json.dumps({"inputs": tensors(columns(1)) * 2}), "twice"),
        (PREDICT, '{"instances": [[1, 2]]}', "'instances'"),
        (PREDICT, '{"instances": [' + '{"a":' * 1000 + "1" + "}" * 1000 + "]}", "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_request_is_told_why(client, path, body, word):
    answer = client.post(path, content=body)
    assert answer.status_code == 400
    assert word in answer.json()["error"]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.just(10**400),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("binary_data_size"), inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    st.sampled_from(["proto", "duration"]),
    st.sampled_from(["name", "shape", "datatype", "parameters"]),
    VALUES,
)
def test_no_value_makes_the_server_fail(client, name, key, value):
    for answer in (
        post(client, inputs=changed(name, **{key: value})),
        post(client, inputs=changed(name, data=[value, value])),
        post(client, PREDICT, instances=[records(columns(1))[0] | {name: value}]),
    ):
        assert answer.status_code in (200, 400, 413)


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", "/v2/models/other/infer", 404),
        ("POST", "/v2/models/flows/versions/9/infer", 404),
        ("GET", "/v2/models/other/ready", 404),
        ("GET", "/nothing", 404),
        ("GET", INFER, 405),
    ],
)
def test_a_wrong_path_gets_a_json_error(client, method, path, status):
    answer = client.request(method, path)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])


def test_metrics_and_the_monitor_tell_of_the_traffic(tmp_path):
    with serving(saved(tmp_path), window=100) as client:
        verdicts = outputs(post(client, inputs=tensors(columns(150))))
        post(client, inputs=[])
        status = client.get("/v2/models/flows/monitor").json()
        families = text_string_to_metric_families(client.get("/metrics").text)
    samples = {(one.name, one.labels.get("code")): one.value for family in families for one in family.samples}
    assert samples["fedmosaic_rows_total", None] == 150
    assert samples["fedmosaic_alerts_total", None] == sum(verdicts["alert"]) > 0
    assert samples["fedmosaic_unfamiliar_rows_total", None] == sum(verdicts["unfamiliar"]) > 0
    assert (
        samples["fedmosaic_requests_total", "400"] == samples["fedmosaic_inference_seconds_count", None] == 1
    )
    assert samples["fedmosaic_window_rows", None] == status["rows"] == 100
    assert samples["fedmosaic_drift", None] == status["drift"]
    assert status["unfamiliar_share"] == np.mean(verdicts["unfamiliar"][50:])
