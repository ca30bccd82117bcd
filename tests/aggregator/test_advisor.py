"""The advisor, on sites as the aggregator lists them. test_service.py runs a sample of its jobs."""

import json
import subprocess
from datetime import UTC, datetime
from functools import cache
from itertools import product

import pytest
import yaml

from fedmosaic.agent.enrolment import enrol
from fedmosaic.aggregator.advisor import ranking
from fedmosaic.aggregator.advisor.needs import Needs
from fedmosaic.aggregator.advisor.ranking import advise
from fedmosaic.aggregator.client import AggregatorClient, SiteStatus
from fedmosaic.aggregator.dispatch import check_method
from fedmosaic.aggregator.documents import SubmittedJob
from fedmosaic.errors import InputError
from fedmosaic.federation.connection import Invite
from fedmosaic.privacy.budget import Budget
from fedmosaic.protocol.envelopes import Terms
from fedmosaic.protocol.method import Method
from fedmosaic.protocol.offers import Cost, Offer
from fedmosaic.site.ledger import Ledger
from fedmosaic.site.policy import Policy, RefusalError
from fedmosaic.steps.artifacts import open_session
from fedmosaic.steps.private.shares import check_private
from fedmosaic.steps.public import check_public


def site(name, *, online=True, datasets=("default",), account=None, **policy):
    now = datetime.now(UTC)
    known = {"revoked": False, "fingerprint": "", "enrolled": now, "last_contact": now}
    return SiteStatus(
        name=name,
        online=online,
        datasets=datasets,
        account=account,
        policy=Policy(**policy).summary(),
        **known,
    )


OPEN = [site(name) for name in "abc"]
FEDERATIONS = [
    OPEN,
    [site("a", require_masking=True), site("b")],
    [site("a", budget={"epsilon": 2, "delta": 1e-6}), *OPEN[1:], site("d", methods=["mosaic", "pate"])],
]
GRID = {
    "data": ["flows", "alerts"],
    "label": [None, "attack"],
    "model": [None, "mixtures", "network"],
    "trust": ["full", "curious", "none"],
    "epsilon": [None, 5],
    "public": [None, "public.csv"],
    "upload_mb": [None, 0.3],
    "dropouts": [0, 1],
    "hostile": [0, 1],
}


class Named:
    """A federation that is never asked anything."""

    def __init__(self, sites):
        self.sites, self.quorum = sites.copy, int


def methods(advice):
    return [one.method for one in advice.recommendations]


def test_an_edge_names_no_data_sets_and_stands_in_no_ones_way():
    assert methods(advise(Needs(label="attack"), [*OPEN, site("west", datasets=[])]))


def relaxed(advice):
    return {one.need for one in advice.relax}


@pytest.mark.parametrize("sites", FEDERATIONS)
def test_every_job_over_a_grid_of_needs_is_valid_meets_them_and_passes_each_policy(sites, monkeypatch):
    monkeypatch.setattr(ranking, "method_names", cache(ranking.method_names))
    jobs, unmet = set(), 0
    for values in product(*GRID.values()):
        needs = Needs(**dict(zip(GRID, values, strict=True)), memory_mib=600)
        advice = advise(needs, sites)
        assert bool(advice.relax) != bool(advice.recommendations)
        assert all(other.obstacles for other in advice.ruled_out)
        unmet += bool(advice.relax)
        for one in advice.recommendations:
            assert not needs.upload_mb or one.bytes_sent <= needs.upload_mb * 10**6
            assert one.memory_mib <= needs.memory_mib
            assert not (needs.epsilon or needs.trust == "none") or one.job.epsilon <= (needs.epsilon or 3)
            assert (one.job.quorum or len(sites)) == len(sites) - needs.dropouts
            assert needs.trust == "full" or one.job.settings.get("masking", len(sites) >= 3)
            jobs.add(json.dumps(one.model_dump(mode="json")["job"]))
    assert unmet
    assert len(jobs) >= 8
    for job in map(SubmittedJob.model_validate_json, jobs):
        federation = Named(job.sites)
        check_method(job)
        check_public(job.model_copy(update={"aggregator": "admin.json"}), federation)
        if job.epsilon:
            check_private(job)
        terms = open_session(job, federation, job.sites, None).terms
        for one in sites:
            (policy := Policy(**one.policy)).check(terms, "default")
            if policy.budget:
                Ledger(None, policy.budget).reserve(terms)


def test_the_ranking_follows_the_needs():
    def advice(**needs):
        return advise(Needs(label="attack", **needs), OPEN)

    assert methods(advice())[0] == "mosaic"
    alerts = {"data": "alerts", "epsilon": 2, "public": "fast.log"}
    assert methods(advice(**alerts))[:2] == ["mosaic", "pate"]
    assert methods(advice(**alerts, upload_mb=0.2)) == ["pate"]
    assert methods(advice(model="mixtures")) == ["emmc"]
    assert advice(upload_mb=0.5).recommendations[0].job.settings == {"refine": 0}
    causes = {other.method: [one.need for one in other.obstacles] for other in advice(epsilon=1).ruled_out}
    assert (causes["emmc"], causes["pate"]) == (["epsilon"], ["public"])


@pytest.mark.parametrize(
    ("needs", "sites", "need", "mended"),
    [
        ({"upload_mb": 0.01}, OPEN, "upload_mb", None),
        ({"memory_mib": 64}, OPEN, "memory_mib", None),
        ({"hostile": 2}, OPEN, "hostile", 0),
        ({"dropouts": 2}, OPEN, "dropouts", 1),
        ({"dropouts": 3, "trust": "full"}, OPEN, "dropouts", 2),
        ({"label": None}, [site("a", methods=["emmc"])], "label", "attack"),
        ({}, [site("a", labels=["kind"])], "label", "kind"),
        ({"label": "src_ip"}, OPEN, "label", "attack"),
        ({}, [site("a", datasets=["lab", "plant"])], "dataset", "lab"),
        ({"since": "2026-01-01T10:30"}, OPEN, "since", "2026-01-01T10:00"),
        ({"sites": ["a", "z"]}, [*OPEN, site("z", online=False)], "sites", ["a"]),
        ({}, [*OPEN, site("z", methods=[])], "sites", ["a"]),
        ({"sites": ["z"]}, [*OPEN, site("z", require_masking=True)], "sites", ["a", "z"]),
        ({}, [], "sites", ["new"]),
    ],
)
def test_when_nothing_fits_it_names_the_need_whose_change_helps(needs, sites, need, mended):
    needs = {"label": "attack"} | needs
    assert relaxed(advise(Needs(**needs), sites)) == {need}
    assert advise(Needs(**needs | {need: mended}), sites).recommendations


def test_it_asks_for_no_more_than_a_ledger_has_left():
    budget = Budget(epsilon=4, period="month")
    ledger = Ledger(None, budget)

    def advice(**needs):
        return advise(Needs(**needs), [site("a", budget=budget, account=ledger.account())])

    def reserve(run, epsilon):
        ledger.reserve(Terms(run=run, method="mosaic", epsilon=epsilon, delta=1e-5))

    reserve("first", 3)
    left = advice(epsilon=4).recommendations[0].job.epsilon
    assert 1 < left < 3
    with pytest.raises(RefusalError):
        reserve("greedy", left + 0.02)
    reserve("second", left)
    while left := ledger.account().left:
        reserve(f"crumbs-{left}", left)
    assert relaxed(advice()) == {"sites"}


def test_it_knows_a_method_only_by_what_it_declares(monkeypatch):
    class Silent(Method):
        pass

    class Sturdy(Method):
        @classmethod
        def offers(cls, shape):
            return [Offer("Sturdy.", 1, {"liars": shape.hostile}, cost=Cost(9, 0, 100, 100), withstands=1)]

    monkeypatch.setattr(ranking, "method_names", lambda: ["silent", "sturdy"])
    monkeypatch.setattr(ranking, "find_method", {"silent": Silent, "sturdy": Sturdy}.get)
    trusting = {"label": "attack", "trust": "full"}
    assert methods(advise(Needs(**trusting), OPEN)) == ["sturdy", "silent"]
    assert methods(advise(Needs(**trusting, upload_mb=1000), OPEN)) == ["sturdy"]
    (only,) = advise(Needs(**trusting, hostile=1), OPEN).recommendations
    assert only.job.settings == {"liars": 1, "masking": False}
    assert relaxed(advise(Needs(label="attack", hostile=1), OPEN)) == {"trust"}


def test_a_new_node_gets_commands_whose_invite_enrols_it(service):
    needs = Needs(sites=["north", "Plant_7"], logs="/logs/$(id) 'x'", dataset="default")
    assert not AggregatorClient(service.holder("job")).advise(needs).deployments
    assert not service.admin.invites()
    first, later = (service.admin.advise(needs) for _ in "12")
    assert (first.not_enrolled, first.recommendations[0].job.sites) == (["Plant_7"], ["Plant_7", "north"])

    shell = subprocess.run(["sh", "-c", "helm() { cat; }\n" + first.deployments[0].helm], capture_output=True)
    values = yaml.safe_load(shell.stdout)
    _, secret, chart = yaml.safe_load_all(first.deployments[0].k3s)
    assert values["data"] == yaml.safe_load(chart["spec"]["valuesContent"])["data"]
    assert (values["data"]["hostPath"], values["invite"]) == (needs.logs, secret["stringData"]["invite.json"])

    def join(folder, text):
        Invite.model_validate_json(text).save(invite := service.folder / "invite.json")
        return enrol(service.folder / folder, invite)

    join("plant", values["invite"])
    with pytest.raises(InputError, match="unknown here"):
        join("twin", list(yaml.safe_load_all(later.deployments[0].k3s))[1]["stringData"]["invite.json"])
    assert service.admin.submit(first.recommendations[0].job).sites == 2


def test_asking_about_a_revoked_site_does_not_invite_it(service):
    service.enrol("south")
    service.admin.revoke("south")
    advice = service.admin.advise(Needs(sites=["north", "south"]))
    assert (advice.deployments, service.admin.invites(), advice.recommendations) == ([], [], [])
    assert "Revoked: south" in advice.relax[0].cause


def test_it_says_what_masking_leaves_in_view():
    advice = advise(Needs(label="attack"), OPEN)
    assert "emmc" in methods(advice)
    assert all("are not masked" in " ".join(one.reasons) for one in advice.recommendations)
