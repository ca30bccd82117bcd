from functools import cache

import pytest

from tests.cli.conftest import contents, sites, trained, training  # noqa: F401
from tests.limits.oversized import FILES, bomb


@pytest.fixture(scope="session")
def oversized(tmp_path_factory):
    """Makes each of FILES once. The sparse ones are removed, as a backup would write out their zeros."""
    folder = tmp_path_factory.mktemp("oversized")
    yield cache(lambda name: FILES[name][1](folder / name))
    for file in filter(lambda path: path.is_file(), folder.iterdir()):
        file.unlink()


@pytest.fixture(scope="session")
def packed_bomb():
    return bomb()
