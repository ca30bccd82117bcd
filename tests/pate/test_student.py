import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fedmosaic
from benchmarks.pate import on_alerts
from fedmosaic.cli import main
from fedmosaic.data.frames import from_frame
from fedmosaic.data.schema import BLANK, OTHER, Column, Schema
from fedmosaic.data.words import tokens
from fedmosaic.errors import InputError
from fedmosaic.methods.features import Features
from fedmosaic.methods.pate.learners import Learnt
from fedmosaic.methods.pate.queries import choose
from fedmosaic.methods.pate.student import _sway
from pipelines.local import run_locally
from pipelines.pate import pate_from_volume
from tests.pate.alerts import RULES, alert, blobs


def command(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_from_raw_logs_to_verdicts_with_no_class_named(logs, tmp_path):
    sites, public = logs
    flags = ["--method", "pate", "--public", public, "--epsilon", 8, "--label", "priority"]
    settings = ["--set", "teachers=100", "--set", "abstain=false"]
    said = command("train", *sites, *flags, *settings, "--out", tmp_path / "out").stdout
    assert "relies on 3 honest sites" in said
    assert "relies on 3 of them" in (tmp_path / "out" / "report.html").read_text()
    assert "198.18" not in (tmp_path / "out" / "schema.json").read_text()
    (tmp_path / "new.log").write_text("".join(alert(rule, group=77) for rule in range(4)))
    command("predict", tmp_path / "out", tmp_path / "new.log", "--out", tmp_path / "verdicts.csv")
    assert pd.read_csv(tmp_path / "verdicts.csv")["prediction"].tolist() == [rule[2] for rule in RULES]
    command(
        "watch", tmp_path / "out", tmp_path / "new.log", "--once", "--window", 0, "--out", tmp_path / "alerts"
    )
    alerts = map(json.loads, (tmp_path / "alerts").read_text().splitlines())
    assert [int(one["prediction"]) for one in alerts] == [rule[2] for rule in RULES]
    assert "labelled by the teachers" in command("inspect", tmp_path / "out").stdout


@pytest.mark.parametrize(
    "settings",
    [
        {"mechanism": "gnmax", "student": "512-128-64"},
        {"mechanism": "lnmax", "student": "trees"},
        {"mechanism": "confident", "student": "rf"},
        {"student": "lr"},
        {"student": "svm"},
        {"student": "nb"},
        {"student": "knn"},
        {"student": 32, "masking": False},
    ],
    ids=str,
)
def test_the_student_knows_attacks_that_one_site_in_three_has_seen(settings, tmp_path):
    blobs([0, 1, 2, 3], 7, 60).drop(columns="kind").to_csv(tmp_path / "open.csv", index=False)
    sites, test = [blobs([0, attack], attack, 600) for attack in (1, 2, 3)], blobs([0, 1, 2, 3], 8)
    job = {"method": "pate", "public": tmp_path / "open.csv", "epsilon": 100, "label": "kind", "normal": [0]}
    model = fedmosaic.train(sites, **job, settings={"queries": 16, "teachers": 60} | settings).model
    model.save(tmp_path / "model")
    model = fedmosaic.load(tmp_path / "model")
    assert np.mean(model.predict(test) == test["kind"].astype(str)) > 0.85
    assert np.allclose(model.predict_proba(test).sum(axis=1), 1, atol=1e-5)


def test_public_labels_teach_nothing_but_show_a_column_that_restates_them(tmp_path):
    public, sites = blobs([0, 1], 7, 60), [blobs([0, 1], 0, 1000)]
    public["kind"] = 1 - public["kind"]
    for frame in public, *sites:
        frame["copy"] = 7 * frame["kind"]
    public.to_csv(tmp_path / "open.csv", index=False)
    sites[0]["extra"] = 1.5
    result = fedmosaic.train(sites, method="pate", public=tmp_path / "open.csv", epsilon=50, label="kind")
    assert result.model.predict({"x": [0, 4], "y": [0, 0]}).tolist() == ["0", "1"]
    assert result.metrics.columns_left_out == {
        "copy": "it restates the label",
        "extra": f"{tmp_path / 'open.csv'} lacks it",
    }


def test_a_new_message_is_known_by_its_words():
    assert tokens("ET DROP: Listed/sender, group 17 (x86)") == {
        "et",
        "drop",
        "listed",
        "sender",
        "group",
        "x86",
    }
    column = Column(name="text", type="category", worded=True, categories=[rule[0] for rule in RULES])
    texts = [
        "et drop LISTED sender group 8",
        "ET MALWARE Beacon to some controller",
        "Printer on fire",
        "",
        "42",
    ]
    assert column.encode_categories(from_frame({"text": texts})).tolist() == [3, 5, OTHER, BLANK, OTHER]


def test_a_networks_sway_is_what_scoring_each_shuffled_column_anew_gives():
    columns = [Column(name=name, type="number", edges=[1, 2, 3]) for name in "ab"]
    schema = Schema(
        columns=[Column(name="c", type="category", categories=list("xyz")), *columns], classes=["p", "q"]
    )
    bins, features = np.random.default_rng(0).integers(0, 5, (60, 3), np.uint8), Features.of(schema)
    labels = (bins[:, 0] + bins[:, 1] > 4).astype(np.int16)
    learnt = Learnt.fit("8-4", bins, features(bins), labels, schema, 0)
    before, *shuffled = (
        learnt.probabilities(rows, features(rows), schema)
        for rows in (
            np.where(np.arange(3) == column, np.roll(bins, 1, axis=0), bins) for column in range(-1, 3)
        )
    )
    expected = [np.abs(after - before).mean() for after in shuffled]
    assert _sway(learnt, bins, features, schema) == pytest.approx(expected, abs=1e-5)
    assert min(expected[:2]) > expected[2]


def test_each_kind_of_row_is_asked_about_once_and_common_kinds_first():
    kinds = np.repeat(np.arange(4), [5, 100, 1, 40])
    x = np.eye(4, dtype=np.float32)[kinds]
    assert kinds[choose(x, np.asarray, 2, 0.1, 0).rows].tolist() == [1, 3]
    assert kinds[choose(x, np.asarray, 50, 0.1, 0).rows].tolist() == [1, 3, 0, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"public": None}, "Name them with --public"),
        ({"epsilon": None}, "Choose one with --epsilon"),
        ({"method": "mosaic"}, "no use for --public"),
        ({"public": "absent.log"}, r"absent\.log"),
        ({"settings": {"student": "512-0"}}, "such as 512-128-64"),
        ({"settings": {"survivors": 5}}, "more than the job's 4 sites"),
        ({"settings": {"teachers": 10**6}}, "at most 2,000 teachers"),
    ],
)
def test_bad_input_is_refused(logs, job, change, message):
    with pytest.raises(InputError, match=message):
        fedmosaic.train(logs[0], **job | change)


def test_a_sites_own_file_is_not_taken_for_public(logs, job):
    with pytest.raises(InputError, match="overlaps the site"):
        fedmosaic.train(logs[0], **job | {"public": logs[0][2]})
    logs[1].write_bytes(logs[0][2].read_bytes())
    with pytest.raises(InputError, match="is a copy of the site"):
        fedmosaic.train(logs[0], **job)


def test_public_rows_of_another_kind_are_named_as_the_cause(logs, job, tmp_path):
    blobs([0, 1], 0, 20).to_csv(tmp_path / "flows.csv", index=False)
    with pytest.raises(InputError, match=r"flows\.csv has none of the sites' columns"):
        fedmosaic.train(logs[0], **job | {"public": tmp_path / "flows.csv"})


@pytest.mark.parametrize(
    ("settings", "epsilon", "notices"),
    [({"teachers": 600}, 20, ["under 5"]), ({"teachers": 4}, 3, ["lost in noise"]), ({}, 20, [])],
)
def test_too_many_teachers_or_too_few_get_a_notice(logs, job, caplog, settings, epsilon, notices):
    fedmosaic.train(logs[0], **job | {"epsilon": epsilon}, settings=settings | {"abstain": False})
    assert [one for one in ("under 5", "lost in noise") if one in caplog.text] == notices


@pytest.mark.slow
def test_the_pipeline_votes_and_teaches_in_steps_of_their_own(logs, job, tmp_path):
    del job["method"]
    parameters = job | {"sites": list(map(str, logs[0][:3])), "epsilon": 20.0, "settings": {"queries": 12.0}}
    outputs = run_locally(pate_from_volume, tmp_path / "store", parameters)
    figures = json.loads((tmp_path / outputs["metrics"].path).read_text())
    assert (figures["method"], figures["survivors"], figures["exchanges"]["pate.vote"]) == ("pate", 2, 1)
    assert figures["macro_f1"] > 0.9
    assert len(list(tmp_path.glob("store/*/vote/answers"))) == 1


@pytest.mark.real_data
def test_on_real_alerts(data, tmp_path):
    assert np.median([on_alerts(data, tmp_path, seed, 2) for seed in range(5)]) >= 0.97
