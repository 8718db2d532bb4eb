import numpy as np
import pytest

from tests.servers import InlineServer


@pytest.mark.parametrize("method", ["auto", "opf", "harmonic"])
def test_a_ranker_in_another_process_gives_the_same_page(tmp_path, method):
    random = np.random.default_rng(0)
    ids, tags = list(map(str, range(300))), [[f"t{n % 7}", f"u{n % 11}"] for n in range(300)]
    query = {"item": "0", "text": "t3", "relevant": ids[1:4], "irrelevant": ids[4:9]}
    with (
        InlineServer(tmp_path, ["index", "opf", "harmonic"]) as whole,
        InlineServer(tmp_path, ["opf", "harmonic"], index_address=whole.address) as apart,
    ):
        shop = whole.client.create_collection("shop", dimensions=16)
        shop.upsert(ids, vectors=random.normal(size=(300, 16)), tags=tags)
        page = shop.rank(method=method, **query)
        connection = whole.client.connection
        connection.opf, connection.harmonic = (
            apart.client.connection.opf,
            apart.client.connection.harmonic,
        )
        assert len(page.results) == 10
        assert shop.rank(method=method, **query) == page
