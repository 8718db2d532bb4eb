import numpy as np
import pytest


@pytest.fixture
def shop(client, name):
    client.create_collection(name, dimensions=2).upsert(
        list("abcd"),
        [[1, 0], [1, 0], [1, 1], [0, 1]],
        metadata=[{"brand": each} for each in "xxxy"],
    )
    return name


def ids(hits):
    return "".join(hit["id"] for hit in hits)


def test_thresholds_diversity_groups_and_pages(run, ask, shop):
    search = ("search", shop, "--vector", "1,0")
    assert ids(ask(*search, "--min-score", 0.5, "--recall", 1)) == "abc"
    assert ids(ask(*search, "--diversity", 0.9, "--limit", 2)) == "ad"
    groups = ask(*search, "--group-by", "brand", "--group-size", 2)
    assert [(each["value"], ids(each["hits"])) for each in groups] == [("x", "ab"), ("y", "d")]
    first = ask(*search, "--limit", 3, "--cursor", "")
    last = ask(*search, "--limit", 3, "--cursor", first["cursor"])
    assert (ids(first["hits"]), ids(last["hits"]), last["cursor"]) == ("abc", "d", None)
    assert first["cursor"] in run(*search, "--limit", 3, "--cursor", "").stderr
    run(*search, "--group-size", 2, code=2)
    run(*search, "--group-by", "brand", "--cursor", "", code=2)


def test_a_batch_comes_from_a_matrix_or_from_lines(run, ask, shop, tmp_path):
    matrix, lines = tmp_path / "queries.npy", tmp_path / "queries.jsonl"
    np.save(matrix, np.eye(2))
    lines.write_text('[0, 1]\n\n{"item": "a"}\n')
    search = ("search", shop, "--limit", 1, "--batch")
    assert list(map(ids, ask(*search, matrix))) == ["a", "d"]
    assert run(*search, lines).stdout == "query 1:\n 1.0000  d\nquery 2:\n 1.0000  b\n"
    for path, message in ((matrix, "numpy.save"), (lines, "line 1")):
        path.write_text('{"id": "a"}')
        assert message in run(*search, path, code=2).stderr


def test_facets_and_duplicates(run, ask, shop):
    assert ask("facets", shop, "brand", "--limit", 1) == [{"value": "x", "count": 3}]
    assert run("duplicates", shop).stdout == "a\tb\n"
    assert ask("duplicates", shop, "--cosine", 0.7, "--filter", '{"brand": "x"}') == [list("abc")]
