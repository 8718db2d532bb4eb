import pytest

from tests.services.gateway.world import connect


@pytest.fixture
def http(server):
    with connect(server.url) as connected:
        yield connected


@pytest.fixture
def photos(client, name):
    return client.create_collection(name, encoder="classic", keep="original")
