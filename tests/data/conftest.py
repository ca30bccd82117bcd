import pytest

from fedmosaic.data.reading import stream


@pytest.fixture(autouse=True)
def duckdb_reads_all_past_the_head(monkeypatch):
    """So that the tests of large files can be quick."""
    monkeypatch.setattr(stream, "SMALL_BYTES", 0)
