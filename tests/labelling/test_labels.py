import csv
import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from click.testing import CliRunner

from fedmosaic.cli import main
from fedmosaic.data.labelling.labeller import label_flows
from fedmosaic.data.options import ReadOptions
from fedmosaic.errors import InputError
from fedmosaic.model import Model
from tests.watching.logs import records, text

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()
A, B = "10.0.0.1", "192.0.2.9"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flow(at=0, ends=(A, 1000, B, 80), proto="tcp", duration=1, **more):
    five = dict(zip(("id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"), ends, strict=True))
    return {"ts": NOON + at, **five, "proto": proto, "duration": duration, "conn_state": "SF", **more}


def iso(at):
    return datetime.fromtimestamp(NOON + at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def alert(at=0, ends=(A, 1000, B, 80), proto="TCP", category="Scan", severity=2, **more):
    five = dict(zip(("src_ip", "src_port", "dest_ip", "dest_port"), ends, strict=True))
    rule = {"signature_id": severity, "signature": f"ET {category} [x]", "category": category}
    rule["severity"] = severity
    return {"timestamp": iso(at), "event_type": "alert", **five, "proto": proto, "alert": rule, **more}


def labelled(flows, alerts=(), incidents=None, kind="zeek", suffix="yaml", **settings):
    Path("conn.log").write_text(text(kind, [{"uid": f"C{n}"} | one for n, one in enumerate(flows)]))
    Path("eve.json").write_text("".join(f"{json.dumps(a) if isinstance(a, dict) else a}\n" for a in alerts))
    if incidents:
        Path(f"incidents.{suffix}").write_text(incidents)
        settings["incidents"] = [Path(f"incidents.{suffix}")]
    result = label_flows(Path("conn.log"), Path("out.csv"), alerts=[Path("eve.json")], **settings)
    return [row["label"] for row in written()], result


def written():
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


@pytest.mark.parametrize("kind", ["zeek", "json", "csv"])
def test_alerts_find_their_flows_in_either_direction(kind):
    flows = [flow(), flow(ends=(A, 1001, B, 80)), flow(proto="udp"), flow(ends=(A, 80, B, 1000))]
    labels, result = labelled(flows, [alert(), alert(ends=(B, 80, A, 1001)), alert(99)], kind=kind)
    assert labels == ["scan", "scan", "", ""]
    assert (result.matched_alerts, result.unmatched_alerts) == (2, {"ET Scan [x]": 1})
    assert (result.unlabelled, result.alerts_at_other_times) == (2, 1)
    assert list(written()[0]) == ["uid", *flow(), "label"]
    assert float(written()[0]["ts"]) == NOON


def test_with_ports_used_again_each_alert_takes_the_nearest_flow():
    random = np.random.default_rng(0)
    spans = np.c_[random.integers(0, 3, 300), random.random(300) * 2000, random.exponential(4, 300)].tolist()
    flows = [flow(at, (A, int(port), B, 80), duration=duration) for port, at, duration in spans]
    moments = np.c_[random.integers(0, 4, 150), random.random(150) * 2000].tolist()
    labels, result = labelled(flows, [alert(at, (A, int(port), B, 80)) for port, at in moments])
    found, allowed = 0, set()
    for port, at in moments:
        gaps = np.array([max(s - at, at - s - d, 0) if p == port else np.inf for p, s, d in spans])
        if gaps.min() <= 2:
            nearest = np.flatnonzero(gaps == gaps.min())
            assert any(labels[row] for row in nearest)
            found, allowed = found + 1, allowed | set(nearest)
    assert result.matched_alerts == found > 20
    assert set(np.flatnonzero(labels)) <= allowed


def test_community_ids_match_and_differing_seeds_fall_back():
    flows = [flow(0, ("10.9.9.9", 1, B, 80), community_id="1:a="), flow(community_id="1:b=")]
    alerts = [alert(0, (A, 7, B, 7), community_id="1:a="), alert(community_id="1:z=", category="DoS")]
    assert labelled([*flows, flows[0] | {"ts": NOON + 500}], alerts)[0] == ["scan", "dos", ""]


def test_icmp_ipv6_and_other_protocols():
    six, full = "2001:db8::1", "2001:0DB8:0000:0000:0000:0000:0000:0001"
    flows = [
        flow(0, (A, 8, B, 0), "icmp"),
        flow(0, (A, 3, B, 3), "icmp"),
        flow(0, (six, 128, "::1", 129), "icmp"),
        flow(0, (six, 5, "::1", 53), "udp"),
        flow(0, (A, 0, B, 0), "unknown_transport"),
    ]
    alerts = [
        alert(0, (B, None, A, None), "ICMP", icmp_type=0, icmp_code=0),
        alert(0, (full, 0, "::1", 0), "IPv6-ICMP", icmp_type=128),
        alert(0, (full, 5, "0:0:0:0:0:0:0:1", 53), "UDP"),
        alert(0, (f"::ffff:{A}", None, B, None), "GRE"),
    ]
    assert labelled(flows, alerts)[0] == ["scan", "", "scan", "scan", "scan"]


def test_an_alert_raised_at_a_timeout_goes_by_its_flows_start():
    assert labelled([flow()], [alert(600, flow={"start": iso(0)})])[0] == ["scan"]


def test_fast_log_needs_a_zone_and_survives_the_clocks_going_back():
    rest = f"  [**] [1:5:1] Ping [**] [Classification: (null)] [Priority: 3] {{ICMP}} {A}:8 -> {B}:0"
    again = datetime(2026, 10, 25, 1, 30, tzinfo=UTC).timestamp() - NOON
    flows = [flow(at, (A, 8, B, 0), "icmp") for at in (0, 3600, again)]
    alerts = [f"03/01/2026-13:00:00.5{rest}", f"10/25/2026-02:30:00.5{rest}"]
    with pytest.raises(InputError, match=r"eve\.json.*--timezone"):
        labelled(flows, alerts)
    assert labelled(flows, alerts, zone=ZoneInfo("Europe/Berlin"))[0] == ["attack", "", "attack"]


def test_rules_are_mapped_or_ignored_and_the_most_severe_wins(caplog):
    kinds = [("Scan", 3), ("Trojan", 1), ("Policy", 4), ("Not Suspicious Traffic", 5), ("Scan", 3)]
    alerts = [alert(max(n - 1, 0) * 100, category=c, severity=s) for n, (c, s) in enumerate(kinds)]
    patterns = [("4", ""), ("et troj* [x]", "botnet"), ("SCAN", "recon"), ("tpyo", "x")]
    labels, result = labelled([flow(n * 100) for n in range(4)], alerts, patterns=patterns)
    assert labels == ["botnet", "", "", "recon"]
    assert sum(result.ignored_alerts.values()) == 2
    assert "'tpyo'" in caplog.text


INCIDENTS = {
    "yaml": """incidents:
- {uid: C0, label: Benign}
- {label: worm, start: 2026-03-01T12:00Z, end: 2026-03-01 13:01:00+01:00,
   networks: [192.0.2.0/24], ports: [22, 80-90]}
- {label: worm, source: '2001:db8::/32', note: none}
""",
    "csv": """Label;Start;End;Networks;Ports;UID;Source;Note
Benign;;;;;C0;;
worm;2026-03-01T12:00Z;2026-03-01 13:01:00+01:00;192.0.2.0/24;22, 80-90;;;
worm;;;;;;2001:db8::/32;none
""",
}


@pytest.mark.parametrize("suffix", INCIDENTS)
def test_a_verdict_beats_an_incident_which_beats_an_alert(suffix):
    flows = [flow(), flow(30), flow(100), flow(200), flow(30, (A, 5, B, 443)), flow(-50, duration=55)]
    alerts = [alert(0), alert(30), alert(100)]
    labels, result = labelled(flows, alerts, INCIDENTS[suffix], suffix=suffix, unmatched="benign")
    assert labels == ["Benign", "worm", "scan", "Benign", "Benign", "worm"]
    assert result.classes == {
        "Benign": {"verdict": 1, "default": 2},
        "worm": {"incident": 2},
        "scan": {"alert": 1},
    }
    assert result.unmatched_entries == [f"incidents.{suffix}, line {5 if suffix == 'yaml' else 4}"]


@pytest.mark.parametrize(("label", "told"), [("Benign", True), ("worm", False)])
def test_a_trusted_period_that_overrules_an_alert_gets_a_notice(caplog, label, told):
    entry = f"- {{label: {label}, start: 2026-03-01, end: 2026-03-01}}"
    assert labelled([flow(), flow(30)], [alert(0), alert(0)], entry, zone=UTC)[0] == [label, label]
    assert ("label 1 flow benign in spite of an alert" in caplog.text) == told


def test_a_date_that_ends_a_period_includes_its_day():
    entry = "- {label: x, start: 2026-03-01, end: 2026-03-01}"
    assert labelled([flow(), flow(43300)], (), entry, zone=UTC)[0] == ["x", ""]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("- {label: x}", "every flow"),
        ("- {port: 80}", "no label"),
        ("- {verdict: False Positive, uid: C0}", "Write benign"),
        ("- {label: x, prot: 80}", "unknown field 'prot'"),
        ("- {label: x, port: 80, port: 81}", "twice"),
        ("- {label: x, port: 70000}", "port '70000'"),
        ("- {label: x, port: 80, source: }", "nothing as its source"),
        ("- {label: x, source: 10.0.0}", "'10.0.0'"),
        ("- {label: x, start: 01/02/2026}", "'01/02/2026'"),
        ("- {label: x, start: 2026-03-01 10:00}", "--timezone"),
        ("- {label: x, start: 2026-03-02T00:00Z, end: 2026-03-01T00:00Z}", "ends before"),
        ("label: x", "not an entry"),
        ("- &a [*a]", "not an entry"),
        ("- {label: x", "not valid YAML"),
    ],
)
def test_a_faulty_entry_is_refused_and_earlier_output_kept(entry, cause):
    Path("out.csv").write_text("earlier")
    with pytest.raises(InputError, match=f"incidents.yaml.*{cause}"):
        labelled([flow()], (), entry)
    assert Path("out.csv").read_text() == "earlier"


def test_text_stays_text_and_the_input_is_safe():
    labelled([flow(service="=cmd()"), flow(service='a,"b"\nc'), flow(service="-")], kind="json")
    assert [row["service"] for row in written()] == ["'=cmd()", 'a,"b" c', "-"]
    with pytest.raises(InputError, match="over or into"):
        label_flows(Path("conn.log"), Path("conn.log"))
    with pytest.raises(InputError, match="not a Suricata log"):
        label_flows(Path("conn.log"), Path("out.csv"), alerts=[Path("conn.log")])


def test_a_formula_after_a_space_stays_text():
    labelled([flow(service=" =cmd()"), flow(service="\uff1dcmd()"), flow(service="a;b")], kind="json")
    assert [row["service"].replace(" ", "") for row in written()] == ["'=cmd()", "'\uff1dcmd()", "a;b"]


@pytest.mark.parametrize(("column", "said"), [("id.orig_p", "source port"), ("ts", "time")])
def test_flows_that_no_alert_could_match_are_refused(column, said):
    with pytest.raises(InputError, match=f"has no {said} to match"):
        labelled([{name: cell for name, cell in flow().items() if name != column}], [alert()])


def test_a_dash_is_not_taken_for_a_files_name():
    result = CliRunner().invoke(main, ["label", "conn.log", "--alerts", "eve.json", "--out", "-"])
    assert "Give --out a file" in result.stderr


def test_a_folder_is_read_with_its_options():
    Path("logs").mkdir()
    Path("logs/conn.1.log").write_text(text("zeek", [flow(-9), flow(1)]))
    Path("logs/conn.2.log").write_text(text("zeek", [flow(50, vlan=3)]))
    Path("eve.json").write_text(json.dumps(alert(50)))
    options = ReadOptions(since=datetime.fromtimestamp(NOON, UTC))
    label_flows(Path("logs"), Path("out.csv"), alerts=[Path("eve.json")], options=options)
    assert [(row["vlan"], row["label"]) for row in written()] == [("", ""), ("3", "scan")]


def test_the_output_trains_a_model_that_scores_the_raw_log():
    def run(command):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    rows = [row | {"src_port": 1024 + n % 7} for n, row in enumerate(records(1500, 0, ["benign", "flood"]))]
    truth = [row.pop("label") for row in rows]
    Path("conn.log").write_text(text("zeek", rows))
    with Path("eve.json").open("w") as file:
        for row in (row for row, label in zip(rows, truth, strict=True) if label == "flood"):
            ends = row["src_ip"], row["src_port"], row["dst_ip"], row["dst_port"]
            print(json.dumps(alert(row["ts"] - NOON, ends, row["proto"], "Flood")), file=file)
    assert "--unmatched benign" in run("label conn.log --alerts eve.json --out out.csv")
    advice = run("label conn.log --alerts eve.json --out out.csv --unmatched benign").splitlines()[-1]
    assert [row["label"] for row in written()] == truth
    run(advice.removeprefix("Next: fedmosaic"))
    assert {column.name for column in Model.load("detector/model").data_schema.columns} < set(rows[0])
    verdicts = csv.DictReader(run("predict detector conn.log --out -").splitlines())
    assert np.mean([row["prediction"] == label for row, label in zip(verdicts, truth, strict=True)]) > 0.9
