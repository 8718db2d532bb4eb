import numpy as np
import pytest

from pathwood_learning import graph
from pathwood_learning.arrays import unit
from pathwood_learning.graph import nearest_among, nearest_neighbours, neighbour_graph


def clustered(count, width=16, clusters=30):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(clusters, width))
    return unit(centres[np.arange(count) % clusters] + 0.3 * rng.normal(size=(count, width)))


def brute_force(vectors, k):
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, -np.inf)
    return -np.sort(-similarities, axis=1)[:, :k]


@pytest.fixture(params=["exact", "cells"])
def either_search(request, monkeypatch):
    if request.param == "cells":
        monkeypatch.setattr(graph, "EXACT_ROWS", 100)


def test_small_inputs_equal_brute_force():
    vectors = clustered(300)
    indices, similarities = nearest_neighbours(vectors, 7)
    np.testing.assert_allclose(similarities, brute_force(vectors, 7), atol=1e-5)
    np.testing.assert_allclose(
        similarities, np.einsum("id,ikd->ik", vectors, vectors[indices]), atol=1e-5
    )


def test_large_inputs_find_nearly_all_neighbours_and_repeat(monkeypatch):
    monkeypatch.setattr(graph, "EXACT_ROWS", 100)
    vectors = clustered(3000)
    indices, _ = nearest_neighbours(vectors, 10)
    found = np.einsum("id,ikd->ik", vectors, vectors[indices])
    assert (found >= brute_force(vectors, 10)[:, -1:] - 1e-5).mean() > 0.97
    np.testing.assert_array_equal(indices, nearest_neighbours(vectors, 10)[0])


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize(("copies", "k"), [(400, 5), (500, 5), (0, 300)])
def test_neighbours_are_distinct_other_rows(copies, k):
    vectors = clustered(500)
    vectors[:copies] = vectors[0]
    indices, _ = nearest_neighbours(vectors, k)
    assert indices.min() >= 0
    assert all(len(set(found) - {row}) == k for row, found in enumerate(indices))


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_fewer_rows_than_neighbours(count):
    vectors = clustered(count)
    assert nearest_neighbours(vectors, 12)[0].shape == (count, max(count - 1, 0))
    assert nearest_among(clustered(3), vectors, 12)[0].shape == (3, count)
    assert neighbour_graph(vectors).nnz == count * (count - 1)


def test_graph_is_symmetric_and_keeps_within_clusters():
    weights = neighbour_graph(clustered(900))
    assert weights.dtype == np.float32
    assert (weights != weights.T).nnz == 0
    assert not weights.diagonal().any()
    rows, columns = weights.nonzero()
    assert (rows % 30 == columns % 30).mean() > 0.99


def test_an_outlier_beside_copies_stays_joined():
    vectors = clustered(50)
    vectors[1:] = vectors[1]
    assert (neighbour_graph(vectors).sum(axis=1) > 0).all()
