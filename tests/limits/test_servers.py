"""The servers refuse what is past their limits under the same caps, and go on serving."""

import re
import ssl

import httpx
import pytest

from fedmosaic.federation.connection import Connection
from fedmosaic.limits import MAX_SITES
from fedmosaic.serving.server.settings import MAX_REQUEST_ROWS
from tests.aggregator.harness import Deployment, wait_for
from tests.limits.caps import under
from tests.serving.servers import PREDICT, columns, records

pytestmark = pytest.mark.slow


def test_the_model_server(trained, packed_bomb, tmp_path):
    with Deployment(tmp_path, lambda _: under(mib=512, seconds=300)) as deployment:
        server = deployment.start("serve", "serve", trained, "--name", "flows", "--port", 0)
        wait_for(lambda: server.running() and "Serving" in server.log)
        with httpx.Client(
            base_url=re.search(r"http://\S+", server.log)[0], trust_env=False, timeout=90
        ) as client:
            for sent in (
                {"content": packed_bomb, "headers": {"Content-Encoding": "gzip"}},
                {"json": {"instances": [{}] * (MAX_REQUEST_ROWS + 1)}},
            ):
                assert client.post(PREDICT, **sent).status_code == 413
            rows = records(columns(1)) * 2
            assert len(client.post(PREDICT, json={"instances": rows}).json()["predictions"]) == 2
        assert "Traceback" not in server.log


def test_an_aggregator_and_a_small_site(oversized, packed_bomb, tmp_path):
    with Deployment(tmp_path, lambda _: under(mib=512, seconds=300)) as deployment:
        aggregator = deployment.start_aggregator()
        site = deployment.start_site("north", oversized("large.parquet"))
        connection = Connection.load(deployment.connection_file)
        trust, token = ssl.create_default_context(cadata=connection.ca), f"Bearer {connection.token}"
        with httpx.Client(
            base_url=connection.url,
            verify=trust,
            headers={"Authorization": token},
            trust_env=False,
            timeout=90,
        ) as client:
            answer = client.post("/v1/exchanges", content=packed_bomb)
            assert answer.is_client_error
            assert "over 512 MiB" in answer.text
            answer = client.post("/v1/jobs", json={"job": {"sites": [f"s{n}" for n in range(MAX_SITES + 1)]}})
            assert answer.is_client_error
            assert "at most 1,000, not 1,001" in answer.text
        deployment.wait_until_online()
        job = deployment.start_job(tmp_path / "out", "--label", "label")
        assert job.wait() == 1
        assert "has more rows than it can hold; read fewer" in job.log
        assert "room for about" in site.log
        assert aggregator.running()
        assert deployment.online() == {"north"}
        assert "Traceback" not in aggregator.log + site.log + job.log
