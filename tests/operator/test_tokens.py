"""The tokens that a Federation hands out, from a real aggregator."""

from types import SimpleNamespace

import pytest

from fedmosaic.cluster import pods
from fedmosaic.cluster.client import text_in
from fedmosaic.errors import FedmosaicError
from fedmosaic.federation.connection import Connection
from fedmosaic.kubeflow.kserve import Predictor, inference_service
from fedmosaic.operator.federations import SHARED_SECRET, _hand_out_tokens
from fedmosaic.operator.resources import FederationSpec
from fedmosaic.serving.registry.entries import checksum
from fedmosaic.serving.registry.store import open_store
from tests.aggregator.harness import Bench

PROFILE = "p" * 46
"""The longest that a token's name spells out."""


class Secrets(dict):
    """A Federation's, and those of any namespace."""

    name = "x"

    def __init__(self, bench):
        self.bench = bench
        there = SimpleNamespace(get=self.child, apply=lambda secret: self.keep(None, secret))
        self.cluster = SimpleNamespace(within=lambda _: there)

    def child(self, _, name):
        return self.get(name)

    def keep(self, _, secret):
        self[secret["metadata"]["name"]] = secret

    def hand_out(self, *namespaces):
        spec = FederationSpec.model_validate({"jobNamespaces": namespaces})
        _hand_out_tokens(self, spec, self.bench.admin, Connection.load(self.bench.connection_file))

    def store(self, name, key=pods.CONNECTION_KEY):
        (file := self.bench.folder / f"{name}-{key}").write_text(text_in(self[name], key))
        return open_store(str(file))


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("tokens")) as bench:
        bench.start_aggregator()
        yield Secrets(bench)


def only_reads(viewer, writer, model):
    key = f"models/{checksum(model)}"
    with pytest.raises(FedmosaicError, match="has viewer"):
        viewer.create(key, model)
    return writer.create(key, model) and viewer.read(key) == model and viewer.names("history") == []


def test_the_model_servers_token_reads_the_registry_and_cannot_write_it(secrets):
    secrets.hand_out()
    assert only_reads(secrets.store("x-viewer"), secrets.store("x-jobs"), b"a model")


def test_so_does_the_one_token_that_an_inference_service_mounts(secrets):
    secrets.hand_out(PROFILE)
    service = inference_service(Predictor("detector", "image", "", SHARED_SECRET), pods.CONNECTION_FILE)
    (mounted,) = (one["secret"] for one in service["spec"]["predictor"]["volumes"] if "secret" in one)
    (item,) = mounted["items"]
    assert f"{pods.CONNECTION_FOLDER}/{item['path']}" == pods.CONNECTION_FILE
    viewer = secrets.store(mounted["secretName"], item["key"])
    assert only_reads(viewer, secrets.store(SHARED_SECRET), b"another")


def test_a_namespace_gets_only_the_token_that_it_lacks_and_loses_both_with_its_place(secrets):
    secrets.hand_out(PROFILE)
    held = secrets[SHARED_SECRET]
    del held["data"][pods.VIEWER_KEY]
    secrets.hand_out(PROFILE)
    mended = secrets[SHARED_SECRET]
    assert text_in(mended, pods.VIEWER_KEY)
    assert text_in(mended, pods.CONNECTION_KEY) == text_in(held, pods.CONNECTION_KEY)
    secrets.hand_out(PROFILE)
    assert secrets[SHARED_SECRET] is mended
    secrets.hand_out()
    assert not [token for token in secrets.bench.admin.tokens() if PROFILE in token.name]
