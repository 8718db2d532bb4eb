import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import pathwood
from pathwood.v1 import index_pb2
from pathwood_runtime.paging import make_token
from pathwood_runtime.settings import load_settings
from tests.samples import fill_with_clusters, picture
from tests.servers import InlineServer, wait_until

KEY = "a key that is long enough"
INDEX = "pathwood.v1.IndexService"


def health_of(channel):
    request = health_pb2.HealthCheckRequest(service=INDEX)
    return health_pb2_grpc.HealthStub(channel).Check(request, timeout=30).status


def hold_calls(server, monkeypatch):
    """Make calls that name a collection wait, once they have arrived, until released."""
    arrived, released, find = threading.Event(), threading.Event(), server.runtime.collection

    def held(name):
        arrived.set()
        released.wait(30)
        return find(name)

    monkeypatch.setattr(server.runtime, "collection", held)
    return arrived, released


def test_a_key_guards_every_kind_of_call_and_travels_between_services(tmp_path):
    with (
        InlineServer(tmp_path, ["index"], api_key=KEY) as index,
        InlineServer(tmp_path, ["harmonic"], api_key=KEY, address=index.address) as ranker,
        pathwood.Client(index.address, KEY, services={"harmonic": ranker.address}) as client,
    ):
        animals = fill_with_clusters(client, "animals")
        assert len(animals.rank(item="cat-0").results) == 10
        with pytest.raises(pathwood.NotFound, match='item "nope"'):
            animals.rank(item="nope")
        for key in (None, "another key of some length"):
            with pathwood.Client(index.address, key) as stranger:
                calls = stranger.connection
                with pytest.raises(pathwood.Unauthenticated):
                    stranger.collections()
                with pytest.raises(pathwood.Unauthenticated):
                    calls.upload("animals", b"bytes")
                with pytest.raises(pathwood.Unauthenticated):
                    next(calls.index.GetItems(index_pb2.GetItemsRequest(collection="animals")))


def test_an_open_address_without_a_key_is_refused_before_binding(tmp_path, monkeypatch):
    monkeypatch.setattr("grpc._server._Server.add_insecure_port", lambda *_: pytest.fail("bound"))
    server = InlineServer(tmp_path, ["index"], host="0.0.0.0")
    with pytest.raises(pathwood.FailedPrecondition, match="PATHWOOD_API_KEY"), server:
        pass


def test_a_port_in_use_is_refused(inline, tmp_path):
    second = InlineServer(tmp_path / "second", port=inline.address.rpartition(":")[2])
    with pytest.raises(pathwood.FailedPrecondition, match="--port"), second:
        pass


def test_reflection_lists_what_is_hosted_and_other_services_are_refused(tmp_path):
    with InlineServer(tmp_path, ["index"]) as server:
        with grpc.insecure_channel(server.address) as channel:
            described = ProtoReflectionDescriptorDatabase(channel)
            assert [name for name in described.get_services() if "pathwood" in name] == [INDEX]
            assert described.FindFileContainingSymbol(INDEX).name == "pathwood/v1/index.proto"
        with pytest.raises(pathwood.FailedPrecondition, match="does not host"):
            server.client.job("any")


def test_a_busy_server_answers_probes_and_finishes_its_calls_at_a_stop(tmp_path, monkeypatch):
    with InlineServer(tmp_path, ["index"], threads=1) as server, ThreadPoolExecutor() as pool:
        server.client.create_collection("shop", dimensions=2)
        arrived, released = hold_calls(server, monkeypatch)
        under_way = pool.submit(server.client.collection, "shop")
        assert arrived.wait(30)
        with grpc.insecure_channel(server.address) as channel:
            assert health_of(channel) == health_pb2.HealthCheckResponse.SERVING
        stopped = pool.submit(server.server.stop)
        wait_until(server.runtime.stopping.is_set)
        released.set()
        assert under_way.result().name == "shop"
        stopped.result()
        with pytest.raises(pathwood.Unavailable, match="pathwood serve"):
            server.client.collections()


def test_a_call_past_its_timeout_raises(inline, monkeypatch):
    _, released = hold_calls(inline, monkeypatch)
    with (
        pathwood.Client(inline.address, timeout=0.05) as hasty,
        pytest.raises(pathwood.DeadlineExceeded),
    ):
        hasty.collection("any")
    released.set()


def test_the_text_of_an_internal_error_stays_in_the_log(inline, monkeypatch, caplog):
    animals = fill_with_clusters(inline.client, "animals")

    def broken(_name):
        raise RuntimeError("private detail")

    monkeypatch.setattr(inline.runtime, "collection", broken)
    for call in (animals.search, animals.rank, lambda item: animals.get(item)):
        with pytest.raises(pathwood.Internal) as raised:
            call(item="cat-0")
        assert "private" not in str(raised.value)
        assert str(raised.value).partition("look for ")[2].split()[0] in caplog.text
    assert "private detail" in caplog.text


def test_limits_on_images_are_settings(tmp_path):
    with InlineServer(tmp_path, ["index"], max_image_bytes=20_000, max_image_pixels=100) as server:
        photos = server.client.create_collection("photos", encoder="classic")
        with pytest.raises(pathwood.LimitExceeded, match="PATHWOOD_MAX_IMAGE_PIXELS"):
            photos.upsert(["a"], images=[picture("red")])
        with pytest.raises(pathwood.LimitExceeded, match="PATHWOOD_MAX_IMAGE_BYTES"):
            server.client.connection.upload("photos", bytes(20_001))


@pytest.mark.parametrize("token", ["?", "é", make_token("text"), make_token(2**70)])
def test_a_foreign_page_token_is_refused(client, token):
    with pytest.raises(pathwood.InvalidArgument, match="page token"):
        client.connection.index.ListCollections(index_pb2.ListCollectionsRequest(page_token=token))


def test_a_bad_setting_is_named_without_its_value(monkeypatch):
    monkeypatch.setenv("PATHWOOD_API_KEY", "hush")
    with pytest.raises(pathwood.InvalidArgument, match="PATHWOOD_API_KEY") as raised:
        load_settings()
    assert "hush" not in str(raised.value)
