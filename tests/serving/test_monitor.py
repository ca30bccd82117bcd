"""Live rows against a model's baseline: in a monitor, at the sites, and in the reasons for an alert."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import fedmosaic
from benchmarks.datasets import BENIGN, DATASETS, LABEL
from benchmarks.star import star
from fedmosaic.data.frames import from_frame
from fedmosaic.data.generated import flows
from fedmosaic.errors import InputError
from fedmosaic.explanations import Explainer
from fedmosaic.serving.monitor import Monitor
from fedmosaic.steps.monitoring import check_recent
from fedmosaic.steps.run import federation_for

KNOWN = ["benign", "flood", "botnet"]


def traffic(rows, seed, classes=KNOWN):
    return pd.DataFrame(flows(rows, seed, classes))


def moved(frame):
    return frame.assign(orig_ip_bytes=frame["orig_ip_bytes"] * 1e6)


@pytest.fixture(scope="module", params=["mosaic", "emmc"])
def model(request):
    sites = [traffic(3000, 0, ["benign", "flood"]), traffic(3000, 1, ["benign", "botnet"])]
    return fedmosaic.train(sites, label="label", drift="off", method=request.param).model


def judged(model, frame):
    bins = model.data_schema.encode(from_frame(frame))
    return bins, model.judge(bins)


def status(model, *frames, window=1000):
    monitor = Monitor(model, window)
    for frame in frames:
        monitor.observe(*judged(model, frame))
    return monitor.status()


@pytest.mark.parametrize("classes", [KNOWN, ["benign"], ["flood"]])
def test_known_traffic_in_any_mix_is_no_drift(model, classes):
    found = [status(model, traffic(1000, seed, classes)) for seed in range(10, 20)]
    assert not any(one.drift or one.shifted_columns for one in found)
    assert max(one.unfamiliar_share for one in found) < 0.03


def test_a_changed_column_is_drift_and_is_named(model):
    found = status(model, moved(traffic(1000, 5, ["benign"])))
    assert found.drift
    assert found.shifted_columns[0] == "orig_ip_bytes"
    assert found.unfamiliar_share > 0.3


def test_a_short_burst_is_no_drift(model):
    assert not status(model, traffic(850, 5), moved(traffic(150, 6))).drift


def test_a_window_holds_the_latest_rows_however_they_came(model):
    frame = pd.concat([moved(traffic(700, 5)), traffic(1000, 6)])
    pieces = [frame[start : start + 333] for start in range(0, len(frame), 333)]
    assert status(model, *pieces) == status(model, frame) == status(model, frame[700:])


def test_an_empty_window_is_quiet_and_an_absurd_one_is_refused(model):
    assert (status(model).rows, status(model).drift) == (0, False)
    with pytest.raises(InputError, match="window of 3 rows"):
        Monitor(model, 3)


def test_only_an_alert_has_reasons_and_they_name_the_odd_column(model):
    plain = traffic(100, 7, ["benign"])
    bins, verdicts = judged(model, plain)
    assert [bool(names) for names in model.explain(bins, verdicts)] == verdicts.alert.tolist()
    reasons = model.explain(*judged(model, moved(plain)))
    named = ["orig_ip_bytes" in names for names in reasons if names]
    assert len(named) > 30
    assert np.mean(named) > 0.9


def test_among_many_columns_the_reasons_are_found_without_trying_each():
    values = np.random.default_rng(0).normal(size=(1200, 301))
    values[::4, -1] += 10
    frame = pd.DataFrame(values).add_prefix("c").assign(label=["scan", "benign", "benign", "benign"] * 300)
    model = fedmosaic.train([frame], label="label", drift="off", settings={"refine": 0, "rounds": 40}).model
    scored = []
    explainer = Explainer(
        model.data_schema, model.baseline, lambda bins: scored.append(len(bins)) or model._score(bins)
    )
    assert [names[0] for names in explainer.why_suspect(judged(model, frame[:40:4])[0], 3)] == ["c300"] * 10
    assert sum(scored) < 10 * 100


def test_a_column_that_nearly_all_rows_share_is_no_reason():
    frame = traffic(2000, 0).assign(tunnel=["gre" if n % 20 == 0 else "" for n in range(2000)])
    frame.loc[frame["label"] != "benign", "tunnel"] = ""
    model = fedmosaic.train([frame], label="label", drift="off").model
    reasons = model.explain(*judged(model, frame[frame["tunnel"] == ""]), top=20)
    assert any(reasons)
    assert not any("tunnel" in names for names in reasons)


@pytest.mark.parametrize("hours", [24, None])
def test_sites_test_their_recent_rows(model, hours, tmp_path):
    frame = traffic(2000, 8)
    frame.to_csv(tmp_path / "steady.csv", index=False)
    pd.concat([frame[:1600], moved(frame[1600:])]).to_csv(tmp_path / "changed.csv", index=False)
    job = fedmosaic.Job(label="label", sites=[str(path) for path in tmp_path.iterdir()])
    result = check_recent(job, federation_for(job), model, window=hours and timedelta(hours=hours)).result
    assert len(result.tests) == 2
    assert [test.site for test in result.tests if test.drift] == ["changed"]


@pytest.mark.real_data
@pytest.mark.parametrize("name", DATASETS)
def test_unchanged_real_traffic_is_no_drift(data, name):
    layout = star(DATASETS[name](data), 0)
    model = fedmosaic.train(layout.sites, label=LABEL, drift="off").model
    in_file_order = layout.test.sort_index()
    for frame in layout.test, in_file_order, in_file_order[in_file_order[LABEL] == BENIGN]:
        for start in range(0, len(frame), 5000):
            assert not status(model, frame[start : start + 5000], window=5000).drift
