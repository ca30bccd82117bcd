"""One installation, which the tests use in the order of their files' numbers, and leave in place."""

import os

import pytest

from tests.e2e.world import World

_WORLDS = pytest.StashKey[World]()


@pytest.fixture(scope="session")
def world(tmp_path_factory, pytestconfig):
    if missing := [
        name for name in ("KUBECONFIG", "EDGE_KUBECONFIG", "REGISTRY", "TAG") if not os.environ.get(name)
    ]:
        pytest.fail(f"Set {', '.join(missing)}. See 'On two clusters' in CONTRIBUTING.md.")
    world = pytestconfig.stash[_WORLDS] = World(tmp_path_factory.mktemp("e2e"))
    world.prepare()
    world.follow_the_manual()
    return world


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    if world := config.stash.get(_WORLDS, None):
        if exitstatus:
            terminalreporter.write(world.cloud.describe() + world.edge.describe())
        for name, value in world.figures.items():
            terminalreporter.write_line(f"{name}: {value}")
