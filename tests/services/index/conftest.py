import pytest

from pathwood_services.index.replication.upkeep import Upkeep
from tests.servers import InlineServer
from tests.services.index.clusters import EXACT_ROWS


@pytest.fixture(scope="module")
def indexing(tmp_path_factory):
    """A server that indexes all but the smallest collections."""
    with InlineServer(tmp_path_factory.mktemp("indexing"), exact_rows=EXACT_ROWS) as running:
        yield running


@pytest.fixture
def no_background(monkeypatch):
    """Upkeep then happens only in `wait_indexed`."""
    monkeypatch.setattr(Upkeep, "tick", lambda *_: None)
