import json

import pytest
from click.testing import CliRunner

from fedmosaic.cli import main
from fedmosaic.serving.registry import Registry
from tests.aggregator.harness import Bench
from tests.site.kept import keeper, rows, write


def command(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def train(tmp_path):
    files = [
        write(tmp_path / "north.csv", rows(attack="flood")),
        write(tmp_path / "south.csv", [row | {"proto": "sctp"} for row in rows(attack="scan", seed=1)]),
        write(tmp_path / "west.csv", rows(attack="botnet", seed=2)),
    ]
    return lambda *more: command("train", *files, "--label", "label", "--out", tmp_path / "out", *more)


@pytest.mark.parametrize("saved_schema", [False, True])
def test_the_promoted_model_is_rebuilt_without_the_site(tmp_path, train, saved_schema):
    registry, schema = Registry(tmp_path / "models"), []
    if saved_schema:
        train()
        schema = ["--schema", (tmp_path / "out" / "schema.json").rename(tmp_path / "schema.json")]
    train("--registry", registry.location, *schema)
    assert "sctp" in registry.load(1).data_schema.model_dump_json()
    (tmp_path / "south.csv").unlink()

    result = json.loads(command("forget", "south", "--registry", registry.location, "--json").stdout)
    assert (result["used_by"], result["classes_lost"]) == ([1], ["scan"])
    assert (registry.promoted().number, registry.promoted().sites) == (2, ["north", "west"])
    assert registry.load(2).classes == ["benign", "botnet", "flood"]
    assert "sctp" not in registry.load(2).data_schema.model_dump_json()

    command("forget", "south", "--registry", registry.location)
    assert registry.numbers() == [1, 2]
    command("forget", "west", "--registry", registry.location)
    assert registry.promoted().sites == ["north"]


@pytest.mark.parametrize(
    ("more", "named"), [([], False), (["--epsilon", 100], False), (["--class", "scan"], True)], ids=str
)
def test_a_class_of_the_site_alone_stays_named_only_if_the_job_names_it(tmp_path, train, more, named):
    registry = Registry(tmp_path / "models")
    train()
    schema = (tmp_path / "out" / "schema.json").rename(tmp_path / "schema.json")
    saved = schema.read_bytes()
    train("--registry", registry.location, "--schema", schema, "--max-false-alarms", 1, *more)
    assert "scan" in registry.load(1).classes

    told = command("forget", "south", "--registry", registry.location)
    assert "Classes lost: scan." in told.stdout
    assert ("scan" in registry.promoted().model_dump_json()) == named
    assert registry.load(2).classes == ["benign", "botnet", "flood"]
    assert schema.read_bytes() == saved
    assert f"{schema} is left as it is" in told.stderr


def test_it_fails_plainly_while_the_sites_model_is_still_served(tmp_path, train):
    registry = Registry(tmp_path / "models")
    train("--registry", registry.location, "--min-macro-f1", 0.9)
    assert (
        "names the site 'east'" in command("forget", "east", "--registry", registry.location, code=2).stderr
    )
    write(
        tmp_path / "west.csv",
        [row | {"label": ["benign", "botnet"][n % 4 // 2]} for n, row in enumerate(rows())],
    )
    failed = command("forget", "south", "--registry", registry.location, code=1).stderr
    assert "still holds what south sent" in failed
    assert "misses the thresholds" in failed
    (tmp_path / "west.csv").unlink()
    assert (
        "could not be rebuilt" in command("forget", "south", "--registry", registry.location, code=1).stderr
    )
    assert registry.promoted().number == 1


def test_two_revoked_sites_do_not_block_each_others_rebuild(tmp_path):
    with Bench(tmp_path) as bench:
        admin = bench.start_aggregator().connection_file
        for name, attack in {"north": "flood", "south": "scan", "west": "botnet"}.items():
            bench.start_site(name, keeper(write(tmp_path / f"{name}.csv", rows(attack=attack))).answer)
        job = ["--label", "label", "--set", "refine=0", "--out", tmp_path / "out"]
        command("train", "--aggregator", admin, "--registry", admin, *job)
        bench.admin.revoke("south")
        bench.admin.revoke("west")
        told = command("forget", "south", "--aggregator", admin).stderr
        assert "also leaves out what is revoked: west" in told
        assert "still enrolled" not in told
        assert Registry(admin).promoted().sites == ["north"]
        assert "north is still enrolled" in command("forget", "north", "--aggregator", admin, code=1).stderr
