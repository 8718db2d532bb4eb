"""Clustered vectors, and a collection beside a plain model of what it should hold."""

import numpy as np
import pytest

from pathwood_learning.arrays import unit

EXACT_ROWS, WIDTH, CLUSTERS = 1000, 24, 20
CENTRES = np.random.default_rng(0).normal(size=(CLUSTERS, WIDTH))


def near(clusters, seed):
    noise = np.random.default_rng(seed).normal(size=(len(clusters), WIDTH))
    return unit((CENTRES[clusters] + 0.6 * noise).astype(np.float32))


def queries(count, seed=99):
    return near(np.arange(count) % CLUSTERS, seed)


class Mirror:
    """Item `n` has the id "n", and lies in cluster `n % CLUSTERS`."""

    def __init__(self, server, name, count=0):
        server.client.create_collection(name, dimensions=WIDTH)
        self.name, self.vectors = name, {}
        self.attach(server)
        self.put(range(count))

    def attach(self, server):
        self.server, self.collection = server, server.client.collection(self.name)

    @property
    def replica(self):
        return self.server.servicers["index"]._replicas[self.server.runtime.collection(self.name)]

    def indexed(self):
        self.collection.wait_indexed()
        assert self.replica.snapshot.index is not None
        return self

    def put(self, numbers, vectors=None, seed=1):
        numbers = list(map(int, numbers))
        clusters = [n % CLUSTERS for n in numbers]
        vectors = near(clusters, seed) if vectors is None else vectors
        self.collection.upsert(
            numbers,
            vectors,
            tags=[[f"kind{each}"] for each in clusters],
            metadata=[{"n": n, "cluster": n % CLUSTERS} for n in numbers],
        )
        self.vectors.update(zip(numbers, vectors, strict=True))

    def delete(self, numbers):
        self.collection.delete(list(map(int, numbers)))
        for n in numbers:
            del self.vectors[n]

    def scores(self, query, passes=lambda n: True):
        """Of all the items that pass, by id, the best first."""
        numbers = [n for n in self.vectors if passes(n)]
        scores = np.reshape([self.vectors[n] for n in numbers], (-1, WIDTH)) @ query
        return {str(numbers[at]): float(scores[at]) for at in np.argsort(-scores)}

    def recall(self, vectors, passes=lambda n: True, limit=10, **arguments):
        """Also asserts that the hits are as many as they should be, current, and in order."""
        shares = []
        results = self.collection.search_batch(vectors, limit=limit, **arguments)
        for query, hits in zip(vectors, results, strict=True):
            true = self.scores(query, passes)
            assert len({hit.id for hit in hits}) == len(hits) == min(limit, len(true))
            assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.id))
            own = np.array([true[hit.id] for hit in hits])
            assert np.array([hit.score for hit in hits]) == pytest.approx(own, abs=1e-5)
            shares += list(own >= list(true.values())[len(hits) - 1] - 1e-6) if hits else [True]
        return np.mean(shares)
