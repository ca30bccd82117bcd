import csv
import io
import json

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import fedmosaic
from fedmosaic.steps.artifacts import Summaries


def test_predict_to_a_file_or_to_standard_output(run, trained, traffic, tmp_path):
    out, flags = tmp_path / "verdicts.csv", ("--copy", "uid", "--probabilities")
    tally = json.loads(run("predict", trained / "model", traffic, *flags, "--out", out, "--json").stdout)
    assert run("predict", trained, traffic, *flags, "--out", "-").stdout == out.read_text()
    verdicts = pd.read_csv(out)
    assert tally == {"rows": 3000, "alerts": verdicts.alert.sum(), "unfamiliar": verdicts.unfamiliar.sum()}
    assert verdicts.columns[4:6].tolist() == ["uid", "probability_benign"]


def test_predict_on_a_file_without_a_header(run, trained, traffic, tmp_path):
    header, rows = traffic.read_text().split("\n", 1)
    (tmp_path / "bare.csv").write_text(rows)
    bare = run("predict", trained, tmp_path / "bare.csv", "--columns", header, "--out", "-")
    assert bare.stdout == run("predict", trained, traffic, "--out", "-").stdout


def test_predict_keeps_the_model_and_its_standard_output_clean(refused, trained, traffic):
    assert "is the model" in refused("predict", trained, traffic, "--out", trained / "model")
    assert "standard output" in refused("predict", trained, traffic, "--out", "-", "--json")


def test_evaluate_agrees_with_predict(run, trained, traffic):
    verdicts = csv.DictReader(io.StringIO(run("predict", trained, traffic, "--out", "-").stdout))
    expected = f1_score(pd.read_csv(traffic).label, [row["prediction"] for row in verdicts], average="macro")
    scorecard = json.loads(run("evaluate", trained, traffic, "--json").stdout)
    assert scorecard["overall"]["macro_f1"] == pytest.approx(expected, abs=0.005)


def test_evaluate_with_another_label_and_an_unknown_class(run, refused, trained, traffic, tmp_path):
    other = tmp_path / "other.csv"
    other.write_text(traffic.read_text().replace(",label", ",truth").replace(",flood", ",worm"))
    assert "--label" in refused("evaluate", trained, other)
    assert "does not know" in run("evaluate", trained, other, "--label", "truth").stdout


def test_evaluate_refuses_other_benign_classes_than_the_models(run, refused, trained, traffic):
    assert "fixed in training: benign" in refused("evaluate", trained, traffic, "--normal", "flood")
    assert "On 3,000 rows" in run("evaluate", trained, traffic, "--normal", "Benign").stdout


def test_evaluate_a_baseline_by_label_and_benign_class(run, refused, sites, traffic, tmp_path):
    run("train", sites[0], "--out", tmp_path)
    assert "--label" in refused("evaluate", tmp_path, traffic, "--normal", "benign")
    assert "--normal" in refused("evaluate", tmp_path, traffic, "--label", "label")
    scored = run("evaluate", tmp_path, traffic, "--label", "label", "--normal", "benign", "--json")
    assert json.loads(scored.stdout)["benign"]["rows"] == (pd.read_csv(traffic).label == "benign").sum()


@pytest.mark.parametrize("command", ["predict", "evaluate", "inspect"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "absent"])
def test_a_damaged_model_is_named(refused, trained, traffic, tmp_path, command, damage):
    good, model = (trained / "model").read_bytes(), tmp_path / "model"
    damaged = {"cut": good[:-9], "flipped": good[:900] + bytes([good[900] ^ 1]) + good[901:], "empty": b""}
    if damage in damaged:
        model.write_bytes(damaged[damage])
    rest = {"predict": [traffic, "--out", "-"], "evaluate": [traffic], "inspect": []}[command]
    assert str(model) in refused(command, model, *rest)


def test_inspect_a_model(run, trained):
    model, view = fedmosaic.load(trained / "model"), json.loads(run("inspect", trained, "--json").stdout)
    assert (view["kind"], view["classes"], view["threshold"]) == ("model", model.classes, model.threshold)
    importance = json.loads((trained / "metrics.json").read_text())["importance"]
    assert {column["name"]: column["importance"] for column in view["columns"]} == pytest.approx(importance)
    text = run("inspect", trained).stdout
    assert all(part in text for part in ("flood, port-scan", "tcp, udp", *importance))


def test_inspect_summaries(run, refused, trained, tmp_path):
    north, south = (Summaries.load(trained / "summaries" / site) for site in ("north", "south"))
    both = north.model_copy(update={"sites": ["north", "south"], "packed": north.packed + south.packed})
    both.save(tmp_path / "artifact")
    view = json.loads(run("inspect", tmp_path / "artifact", "--json").stdout)
    for site, figures in json.loads((trained / "metrics.json").read_text())["sites"].items():
        assert view["sites"][site]["class_rows"] == figures["training_rows"]
        assert view["sites"][site]["fields"]["class_rows"] == 3
    text = run("inspect", trained / "summaries" / "north").stdout
    assert "flood" in text
    assert "south" not in text

    both.model_copy(update={"task_kind": "other.fit"}).save(tmp_path / "artifact")
    assert str(tmp_path / "artifact") in refused("inspect", tmp_path / "artifact")


def test_inspect_the_folder_of_summaries(run, refused, trained, tmp_path):
    view = json.loads(run("inspect", trained / "summaries", "--json").stdout)
    assert list(view["sites"]) == ["north", "south"]
    assert str(tmp_path) in refused("inspect", tmp_path)


def test_evaluate_a_model_that_kept_addresses(run, sites, traffic, tmp_path):
    run("train", *sites, "--label", "label", "--keep", "src_ip", "--out", tmp_path)
    assert "On 3,000 rows" in run("evaluate", tmp_path, traffic).stdout


def test_inspect_a_folder_that_holds_no_model(refused, tmp_path):
    (tmp_path / "sites").mkdir()
    assert "neither a model" in refused("inspect", tmp_path)
