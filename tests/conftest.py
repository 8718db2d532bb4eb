"""Fixtures that start real servers on loopback."""

import uuid

import pytest

import pathwood
from tests.servers import ServerProcess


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
