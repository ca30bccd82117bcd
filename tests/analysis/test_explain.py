import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fedmosaic.data.schema import Column, Schema
from fedmosaic.errors import FedmosaicError
from fedmosaic.job import Job
from fedmosaic.numerics import transport
from fedmosaic.privacy.floor import Floor
from fedmosaic.protocol.rows import Rows
from fedmosaic.report.directions import leads
from fedmosaic.site.directions import (
    Candidate,
    FindDirections,
    MeasureDistances,
    _released,
    _widely_shared,
)
from fedmosaic.steps.directions import explain, inquiry_of
from fedmosaic.steps.run import federation_for
from tests.site.kept import Kept, entries, keeper, rows, write
from tests.site.marks import marked, marks_in

QUICK = ("--label", "label", "--draws", 20, "--rows", 60)


def site(path, attack, column, shift=6, count=300, seed=0):
    """Benign rows, and an attack that is shifted in one column."""
    points = np.random.default_rng(seed).normal(size=(2 * count, 4)).round(2)
    points[count:, column] += shift
    labels = ["benign"] * count + [attack] * count
    records = zip(points.tolist(), labels, strict=True)
    return write(path, [dict(zip("abcd", point, strict=True), label=label) for point, label in records])


def explained(federation):
    return explain(inquiry_of(Job(label="label"), draws=20, rows=60), federation)


def at_hand(*files):
    return explained(federation_for(Job(), files))


@pytest.fixture
def files(tmp_path):
    return [site(tmp_path / "north.csv", "flood", 0), site(tmp_path / "south.csv", "scan", 2, -6, seed=1)]


@pytest.mark.parametrize("distinct", [40, 7, 1])
def test_pairs_and_distances_are_those_of_the_cheapest_assignment(distinct):
    points, others = np.random.default_rng(0).normal(size=(2, 40, 3))
    points = points[np.arange(40) % distinct]
    moves = points - others[linear_sum_assignment(cdist(points, others, "sqeuclidean"))[1]]
    assert sorted(transport.displacements(points, others).tolist()) == sorted(moves.tolist())
    (points, here), (others, there) = (np.unique(x, axis=0, return_counts=True) for x in (points, others))
    distance = transport.wasserstein(points, here / 40, others, there / 40)
    assert distance == pytest.approx(np.sqrt(np.square(moves).sum() / 40))


def test_each_attack_gets_the_column_and_the_sign_that_were_planted(files):
    found = at_hand(*files)
    for name, column, sign in ("flood", "a", 1), ("scan", "c", -1):
        attack = found.attacks[name]
        (lead,) = leads(attack, found.features, 1)
        assert (lead.feature, attack.specific) == (column, True)
        assert sign * lead.weights[0] > 0.9
        needed = len(attack.directions)
        assert sum(attack.shares[: needed - 1]) < 0.9 <= sum(attack.shares[:needed])


def test_two_names_for_one_attack_are_not_specific_and_one_attack_is_not_tested(tmp_path, files):
    found = at_hand(*files, site(tmp_path / "west.csv", "twin", 0, seed=2)).attacks
    assert {name: one.overlaps for name, one in found.items()} == {
        "flood": ["twin"],
        "scan": [],
        "twin": ["flood"],
    }
    assert not found["twin"].specific
    assert at_hand(files[0]).attacks["flood"].specific is None


def test_an_attack_wins_nothing_by_having_more_directions(tmp_path):
    wide = [site(tmp_path / "north.csv", "flood", 0, 2), site(tmp_path / "south.csv", "twin", 0, 2, 100, 1)]
    found = explained(Kept(north=keeper(wide[0]), south=keeper(wide[1], floor=12))).attacks
    (comparison,) = found["flood"].comparisons
    assert comparison.directions == len(found["twin"].shares) < len(found["flood"].directions)
    assert not found["flood"].specific


def test_an_attack_with_few_directions_does_not_narrow_the_test_between_others(tmp_path):
    north, south = site(tmp_path / "north.csv", "flood", 0, 2), site(tmp_path / "south.csv", "scan", 1, 2)
    west = keeper(site(tmp_path / "west.csv", "rare", 2, 2, 100, 1), floor=12)
    found = explained(Kept(north=keeper(north), south=keeper(south), west=west)).attacks
    assert [(one.directions, list(one.distances)) for one in found["flood"].comparisons] == [
        (len(found["flood"].directions), ["flood", "scan"]),
        (len(found["rare"].shares), ["flood", "rare"]),
    ]


def test_sites_that_saw_one_attack_in_two_ways_give_both_directions(tmp_path, files):
    found = at_hand(files[0], site(tmp_path / "west.csv", "flood", 3, seed=2))
    assert found.attacks["flood"].sites == ["north", "west"]
    assert {lead.feature for lead in leads(found.attacks["flood"], found.features, 2)} == {"a", "d"}


def test_sites_that_hold_one_attack_share_its_draws(tmp_path, monkeypatch, files):
    measured = []
    monkeypatch.setattr("fedmosaic.site.directions.wasserstein", lambda *_: measured.append(1) or 1.0)
    sites = federation_for(Job(), [files[0], site(tmp_path / "west.csv", "flood", 0, seed=2)])
    explain(inquiry_of(Job(label="label"), draws=60, rows=20), sites)
    assert len(measured) == 60


def test_no_direction_is_released_from_the_first_that_a_few_rows_make():
    along = np.ones((100, 3))
    assert _widely_shared(along, Floor(5)) == 3
    along[:4, 1] = 10
    assert (_widely_shared(along, Floor(5)), _widely_shared(along, Floor(2))) == (1, 3)


def test_directions_do_not_place_a_row_that_breaks_a_rule_among_features():
    """The first two features are equal but for one row, so their weights differ by what that row adds."""
    random, exact, released = np.random.default_rng(0), [], []
    for _ in range(40):
        moves = random.uniform(-1, 1, (60, 6))
        moves[:, 1] = moves[:, 0]
        moves[0, 1] += 0.35
        for guesses, (directions, squares) in (
            (exact, transport.principal(moves, 3)),
            (released, _released(moves, Floor())),
        ):
            guess = (directions[:3, 1] - directions[:3, 0]) * squares[:3] @ directions[:3]
            place = directions[:3] @ moves[0] @ directions[:3]
            guesses.append(guess @ place > 0.95 * np.linalg.norm(guess) * np.linalg.norm(place))
    assert np.mean(exact) > 0.9
    assert np.mean(released) < 0.2


def view(odd_rows):
    """Column b is constant, but for so many rows in each half of the attack."""
    columns = [Column(name=name, type="number", edges=list(range(100))) for name in "ab"]
    schema = Schema(columns=columns, label="label", classes=["benign", "flood"], benign=["benign"])
    labels = np.repeat(np.int16([0, 1]), 100)
    bins = np.column_stack([10 + 50 * labels, np.ones(200)]).astype(np.uint8)
    bins[100 : 100 + 2 * odd_rows, 1] = 90
    return SimpleNamespace(floor=Floor(), seed=0, schema=schema, training=Rows(bins, labels, np.ones(200)))


def along(*direction):
    candidate = Candidate(of_class=1, directions=np.array([direction], float), tested=1, draws=20)
    return MeasureDistances(candidates=[candidate], rows=50)


def test_a_value_that_too_few_rows_hold_shows_in_no_distance():
    few, enough = (along(0, 1).answer(view(rows))[1].attacks[0].quantiles for rows in (4, 5))
    assert not few.any()
    assert enough.all()


@pytest.mark.parametrize(("direction", "cause"), [((0, 1000), "length"), ((0, 0, 1), "shape")])
def test_a_site_refuses_directions_that_are_none(direction, cause):
    with pytest.raises(ValueError, match=cause):
        along(*direction).answer(view(0))


@pytest.mark.parametrize("change", [{"of_class": 0}, {"directions": np.zeros((1, 2))}, {"total": 1e300}])
def test_a_reply_with_impossible_directions_is_refused(change):
    task, rows = FindDirections(), view(0)
    sums, own = task.answer(rows)
    task.check(sums, own, rows.schema)
    with pytest.raises(ValueError, match=r"out of range|impossible"):
        task.check(sums, type(own)(attacks=[own.attacks[0].model_copy(update=change)]), rows.schema)


def test_a_sites_floor_policy_and_audit_log_apply(files):
    found = explained(Kept(north=keeper(files[0], floor=40), south=keeper(files[1], hidden_columns=["d"])))
    assert (list(found.attacks), list(found.left_out), found.features) == (
        ["scan"],
        ["flood"],
        ["a", "b", "c"],
    )
    released = [entry["task"] for entry in entries(files[1], "release")]
    assert released == ["profile", "explain.directions", "explain.distances"]
    assert {entry["method"] for entry in entries(files[1], "request")} == {"explain"}


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"budget": {"epsilon": 8}}, "explain gives no guarantee"),
        ({"methods": ["mosaic"]}, "only these methods"),
    ],
)
def test_a_site_with_a_budget_or_other_methods_releases_nothing(files, policy, cause):
    with pytest.raises(FedmosaicError, match=cause):
        explained(Kept(north=keeper(files[0], **policy)))
    assert not entries(files[0], "release")


def test_values_of_single_rows_do_not_leave(tmp_path):
    sites = Kept(north=keeper(write(tmp_path / "north.csv", marked(rows())), methods=["explain"]))
    found = explained(sites)
    assert found.attacks["flood"].comparisons
    assert not marks_in(found.model_dump_json().encode())
    assert not any(marks_in(reply) for _, reply in sites.replies)


def test_the_page_stands_alone_and_keeps_names_as_text(run, tmp_path, files):
    odd = site(tmp_path / "west.csv", "<script>x</script>", 1, seed=2)
    result = run("explain", *files, odd, *QUICK, "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;x" in page
    assert not any(text in page for text in ("<script", "src=", "http:", "https:", "style="))
    assert page.count('class="scree"') == page.count('class="matrix"') == page.count("bar box own") == 3
    assert ["flood", "a,"] in [line.split()[:2] for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "needs labels"),
        ([*QUICK, "--class", "flood"], "needs both"),
        ([*QUICK, "--rows", 5000], "rows"),
        ([*QUICK, "--set", "mask=true"], "no setting 'mask'"),
        ([*QUICK, "--out", "north.csv"], "no HTML file"),
    ],
)
def test_bad_input_writes_nothing(refused, tmp_path, monkeypatch, files, flags, cause):
    monkeypatch.chdir(tmp_path)
    before = {file: file.read_bytes() for file in files}
    assert cause in refused("explain", *files, "--out", "page.html", *flags)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_without_pot_the_message_names_the_extra(refused, tmp_path, monkeypatch, files):
    monkeypatch.setitem(sys.modules, "ot", None)
    transport._pot.cache_clear()
    assert "extra 'explain'" in refused("explain", *files, *QUICK, "--out", tmp_path / "page.html")
    with pytest.raises(FedmosaicError, match=r"north.*extra 'explain'"):
        explained(Kept(north=keeper(files[0])))


@pytest.mark.slow
def test_pot_loads_only_on_use_and_without_other_array_libraries(tmp_path):
    for name in "torch", "jax", "cupy", "tensorflow":
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    code = (
        "import sys, numpy, fedmosaic.site.desk, fedmosaic.numerics.transport as t;"
        "assert 'ot' not in sys.modules; t.displacements(numpy.eye(2), numpy.eye(2))"
    )
    plain = {name: value for name, value in os.environ.items() if not name.startswith("POT_")}
    subprocess.run([sys.executable, "-c", code], env=plain | {"PYTHONPATH": str(tmp_path)}, check=True)


@pytest.mark.slow
def test_an_aggregators_sites_give_what_the_files_give(run, bench, tmp_path, files):
    for file in files:
        bench.start_site(file.stem, keeper(file).answer)
    flags = *QUICK, "--json", "--out", tmp_path / "page.html"
    remote = json.loads(run("explain", "--aggregator", bench.connection_file, *flags).stdout)
    assert remote == json.loads(run("explain", *files, *flags).stdout)
    assert remote["attacks"]["scan"]["specific"]
