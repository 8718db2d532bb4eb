"""Fixtures that start real servers on loopback."""

import uuid

import pytest

import pathwood
from tests.samples import fill_with_clusters
from tests.servers import InlineServer, ServerProcess


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One `pathwood serve`, with its worker, for all tests that leave it running."""
    with ServerProcess(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with pathwood.Client(server.address) as connected:
        yield connected


@pytest.fixture
def name():
    """A collection name that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def animals(client, name):
    """Four well separated groups of 30 vectors."""
    return fill_with_clusters(client, name)


@pytest.fixture
def inline(tmp_path):
    """A server of the test's own, whose jobs run only when the test says so."""
    with InlineServer(tmp_path / "data") as running:
        yield running
