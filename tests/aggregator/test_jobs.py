"""Jobs and models through the API. Nothing is trained here."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner

from fedmosaic.aggregator import following
from fedmosaic.aggregator.client import AggregatorClient
from fedmosaic.aggregator.documents import FILE_FIELDS, SubmittedJob
from fedmosaic.cli import main
from fedmosaic.errors import FedmosaicError, InputError
from fedmosaic.federation.connection import Client, RefusedError, UnreachableError
from fedmosaic.job import Job
from fedmosaic.protocol.envelopes import CANCEL, Request
from fedmosaic.serving.endings import reporting
from tests.aggregator.harness import IdleRunner, wait_for


def request(kind):
    return Request(scope=b"", kind=kind, task=b"").pack()


def post(service, path, body, role="submitter"):
    headers = {"authorization": f"Bearer {service.holder(role).token}", "content-type": "application/json"}
    return service.browser().post(path, content=json.dumps(body), headers=headers)


def test_a_repeated_submission_makes_one_job(service):
    with ThreadPoolExecutor() as pool:
        assert {job.number for job in pool.map(lambda _: service.admin.submit(Job()), range(4))} == {1}
    assert service.admin.submit(Job(), key="monday").number == 1
    service.admin.cancel(1)
    assert service.admin.submit(Job(), key="monday").state == "cancelled"
    with pytest.raises(RefusedError, match="key: It was used for job 1"):
        service.admin.submit(Job(seed=1), key="monday")
    assert service.admin.submit(Job()).number == 2
    assert [post(service, "/v1/jobs", {"job": {}, "key": "monday"}).status_code for _ in "12"] == [201, 200]
    assert [job.number for job in service.admin.jobs()] == [3, 2, 1]


def test_a_bad_request_names_its_field_and_makes_no_job(service):
    pate = {"method": "pate", "label": "a", "epsilon": 1}
    app = {"method": "fedavg", "label": "a"}
    cases = [
        ({"job": {"sites": ["../aggregator/admin.json"]}}, "job.sites.0"),
        ({"job": {"sites": ["admin.json"]}}, "job.sites"),
        ({"job": {"schema_file": str(service.connection_file)}}, "job.schema_file"),
        ({"job": {"schema_file": "admin.json"}}, "job.schema_file"),
        ({"job": {"schema_file": "s"}, "files": {"s": "columns: []"}}, "job.schema_file"),
        ({"job": pate | {"public": "../connection.json"}}, "job.public"),
        ({"job": pate | {"public": "connection.json"}}, "job.public"),
        ({"job": pate}, "job.public"),
        ({"job": {"registry": str(service.folder)}}, "job.registry"),
        ({"job": {"aggregator": "admin.json"}}, "job.aggregator"),
        ({"job": {"run_id": "another"}}, "job.run_id"),
        ({"job": {}, "files": {"../job.yaml": ""}}, "files.../job.yaml.[key]"),
        ({"job": {}, "files": {"spare": ""}}, "files"),
        ({"job": {}, "files": {"large": "x" * 10**6}}, "files"),
        ({"job": app | {"settings": {"app": "a:b", "initial": "/srv/other.npz"}}}, "job.settings"),
        ({"job": {"method": "guess"}}, "job.method"),
        ({"job": {"settings": {"refine": -1}}}, "job.settings"),
        ({"job": {"method": "emmc"}}, "job.label"),
        ({"job": {"method": "emmc", "label": "a", "epsilon": 1}}, "job.epsilon"),
        ({"job": {"epsilon": float("nan")}}, "job.epsilon"),
        ({"job": {"epsilon": 1, "balance": "cap"}}, "job.balance"),
        ({"job": {"quorum": 2}}, "job.quorum"),
        ({"job": {"since": "2026-03-01T12:00", "until": "2026-03-01T12:30+01:00"}}, "job.until"),
        ({"job": {"drop": ["\ud800"]}}, "job"),
        ({"job": {"lable": "a"}}, "job.lable"),
        ({"name": "no job"}, "job"),
        ([], "body"),
    ]
    for body, field in cases:
        answer = post(service, "/v1/jobs", body)
        assert (answer.status_code, answer.json()["field"]) == (422, field), answer.text
        assert field in answer.json()["detail"]
    assert not list(service.admin.jobs())


def test_every_text_field_of_a_job_is_known_to_name_no_place():
    """A new field that holds a path or a URL must be closed in SubmittedJob."""
    closed = {"sites", "aggregator", "registry", "run_id", *FILE_FIELDS}
    harmless = {
        "label",
        "normal",
        "classes",
        "drop",
        "keep",
        "method",
        "settings",
        "dataset",
        "columns",
        "log_type",
    }
    assert {
        name for name, field in Job.model_fields.items() if "str" in str(field.annotation)
    } == closed | harmless
    for name, value in (dict.fromkeys(closed, "a/b") | {"settings": {"start": "../a"}}).items():
        with pytest.raises(ValueError, match=name):
            SubmittedJob.model_validate({name: value})


def test_jobs_take_turns_and_resume_after_a_restart(service):
    for seed in range(4):
        service.admin.submit(Job(seed=seed))
    service.admin.cancel(3)
    assert [job.state for job in service.admin.jobs()] == ["queued", "cancelled", "running", "running"]
    service.stop_aggregator()
    service.start_aggregator(again := IdleRunner(), max_jobs=5)
    wait_for(lambda: len(again.runs) == 3)
    assert again.runs == service.runner.runs | {4: again.runs[4]}
    assert [job.number for job in service.admin.jobs("running")] == [4, 2, 1]


def test_a_stored_job_that_would_now_be_refused_fails_and_the_others_resume(service):
    for seed in range(2):
        service.admin.submit(Job(seed=seed))
    service.stop_aggregator()
    stored = json.dumps({"job": {"since": "2026-03-02T00:00:00Z", "until": "2026-03-01T00:00:00Z"}})
    (file,) = service.folder.rglob("jobs.db")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE submissions SET submission = ? WHERE job = 1", [stored])
    service.start_aggregator(again := IdleRunner())
    wait_for(lambda: 2 in again.runs)
    (failed,) = service.admin.jobs("failed")
    assert (failed.number, "later than since" in failed.message) == (1, True)


def test_a_job_whose_runner_crashes_fails(service, monkeypatch):
    monkeypatch.setattr(service.runner, "run", lambda *_: {}["status"])
    service.admin.submit(Job())
    assert wait_for(lambda: list(service.admin.jobs("failed")), 20)[0].number == 1


def test_following_outlasts_a_lost_answer_and_reads_a_long_log_to_its_end(service, monkeypatch):
    service.admin.cancel(service.admin.submit(Job()).number)
    post(service, "/v1/endings", {"run": service.runner.runs[1], "notices": ["A notice."] * 200}, "job")
    call, losses = Client.call, [UnreachableError("It is restarting.")]

    def losing(self, method, path, **content):
        if path.endswith("/log") and losses:
            raise losses.pop()
        return call(self, method, path, **content)

    monkeypatch.setattr(Client, "call", losing)
    assert [line.number for line in service.admin.follow(1)] == list(range(1, 203))
    assert not losses


def test_a_refusal_can_quote_what_is_no_text(service):
    assert post(service, "/v1/runs", {"id": "r", "sites": ["\ud800"]}, "job").status_code == 400


def test_only_its_owner_or_an_administrator_cancels_a_job(service):
    owner, other = (AggregatorClient(service.admin.issue_token(name, "submitter")) for name in "ab")
    assert [owner.submit(Job()).number, other.submit(Job()).number] == [1, 2]
    with pytest.raises(RefusedError, match="belongs to a"):
        other.cancel(1)
    assert owner.cancel(1).message == "Cancelled by a."
    assert service.admin.cancel(2).state == "cancelled"


def test_a_job_from_elsewhere_shows_its_progress_and_can_be_cancelled(service):
    service.enrol("away")
    federation = service.federation()
    assert federation.sites() == ["away", "north"]
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(federation.deliver, request("mosaic.cells"), ["away"])
        job = wait_for(lambda: (job := service.admin.job(1)).exchanges and job)
        assert (job.state, job.submitted, job.stage, job.waiting_for) == (
            "running",
            False,
            "training",
            ["away"],
        )
        service.admin.cancel(1)
        with pytest.raises(InputError, match="Job 1 was cancelled"):
            asking.result()
    # Its sites still hear that they may free its reservation.
    assert federation.deliver(request(CANCEL), ["north"])["north"].startswith(b"north:")
    lines = [line.text for line in service.admin.follow(1)]
    assert lines == ["Started by admin.", "Asking 1 site: mosaic.cells.", "Cancelled by admin."]


def test_a_job_from_elsewhere_fails_falls_silent_and_resumes(service, monkeypatch):
    job, federation = Job(aggregator=str(service.connection_file)), service.federation()
    federation.sites()
    with pytest.raises(FedmosaicError), reporting(job, federation):
        raise FedmosaicError("Too few sites answered.")
    assert (service.admin.job(1).state, service.admin.job(1).message) == ("failed", "Too few sites answered.")
    federation.deliver(request("profile"), ["north"])
    assert (service.admin.job(1).state, service.admin.job(1).ended) == ("running", None)
    service.admin.submit(Job())
    monkeypatch.setattr(following, "SILENT_SECONDS", 0)
    service.stop_aggregator()  # It does its upkeep as it stops.
    service.start_aggregator(IdleRunner())
    assert [one.state for one in service.admin.jobs()] == ["running", "interrupted"]


def test_lists_are_paged_without_gaps_or_repeats(service):
    for name in "edcba":
        service.enrol(name)
        service.admin.invite(f"new-{name}")
        service.admin.issue_token(name)
        service.admin.submit(Job(), name=name)
    http = service.browser()
    http.headers["authorization"] = f"Bearer {service.holder('administrator').token}"
    for path in "sites", "invites", "tokens", "jobs", "changes":
        whole, items, query = http.get(f"/v1/{path}").json(), [], {"limit": 2}
        while True:
            page = http.get(f"/v1/{path}", params=query).json()
            items += page["items"]
            assert len(page["items"]) <= 2
            if not page["next"]:
                break
            query["after"] = page["next"]
        assert items == whole["items"]
        assert len(items) == page["total"] >= 5
        assert http.get(f"/v1/{path}?limit=201").json()["field"] == "limit"


def test_each_change_is_audited_and_no_refusal_is(service):
    helper = AggregatorClient(service.admin.issue_token("helper", "administrator"))
    helper.invite("south")
    helper.cancel(helper.submit(Job()).number)
    helper.revoke("north")
    helper.delete_replies("north")
    for refused in lambda: helper.revoke("nobody"), lambda: helper.promote(1), helper.roll_back:
        with pytest.raises(RefusedError):
            refused()
    service.admin.revoke_token("helper")
    service.stop_aggregator()
    assert [(one.actor, one.action, one.subject) for one in service.start_aggregator().admin.changes()][
        ::-1
    ] == [
        ("aggregator", "token.issue", "admin (administrator)"),
        ("admin", "site.invite", "north"),
        ("north", "site.join", "north"),
        ("admin", "token.issue", "helper (administrator)"),
        ("helper", "site.invite", "south"),
        ("helper", "job.submit", "1"),
        ("helper", "job.cancel", "1"),
        ("helper", "site.revoke", "north"),
        ("helper", "site.erase", "north"),
        ("admin", "token.revoke", "helper"),
    ]


def test_the_commands_go_from_advice_to_a_cancelled_job(service):
    def command(*words, code=0):
        done = CliRunner().invoke(main, [*map(str, words), "--aggregator", str(service.connection_file)])
        assert done.exit_code == code, done.output
        return done.output

    job = service.folder / "job.yaml"
    assert "--upload-mb: The nearest is" in command(
        "advise", "--label", "attack", "--upload-mb", 0.001, code=1
    )
    assert "epsilon" in command("advise", "--epsilon", 0, code=2)
    assert "kind: HelmChart" in command("advise", "--site", "south", "--k3s")
    assert "south" in command("invites")
    assert command("advise", "--label", "attack", "--out", job).startswith("1. mosaic: up to")
    assert json.loads(command("jobs", "submit", job, "--name", "\x1b[2J", "--json"))["label"] == "attack"
    assert "\\x1b[2J" in command("jobs", "list")
    command("jobs", "cancel", 1)
    assert "cancelled" in command("jobs", "show", 1)
    assert "Cancelled by admin." in command("jobs", "log", 1, "--follow")
    assert "no job 2" in command("jobs", "show", 2, code=2)
    assert "in use" in command("jobs", "show", 1, "--report", service.connection_file, code=2)
    assert "job.cancel" in command("changes", "--last", 1)
