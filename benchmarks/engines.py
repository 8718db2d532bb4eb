"""Pathwood's index and qdrant-edge-py behind the same calls, each in a process of its own."""

import functools
import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

_BATCH = 5000
_HITS = 10


class Condition(NamedTuple):
    """Prices within a range, or some classes."""

    prices: tuple[float, float] | None = None
    classes: Sequence[int] = ()

    def mask(self, catalogue: Any) -> np.ndarray:
        if self.prices is None:
            return np.isin(catalogue.classes, self.classes)
        return (self.prices[0] <= catalogue.prices) & (catalogue.prices < self.prices[1])


class Qdrant:
    settings = (10, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, "exact")

    def __init__(self, folder: Path) -> None:
        import qdrant_edge

        self._api, self._folder = qdrant_edge, folder

    def build(self, catalogue: Any, filtered: bool) -> None:
        api, vectors = self._api, catalogue.vectors
        # One segment searches fastest.
        config = api.EdgeConfig(
            vectors=api.EdgeVectorParams(vectors.shape[1], api.Distance.Cosine),
            optimizers=api.EdgeOptimizersConfig(default_segment_number=1, max_segment_size=10**8),
        )
        shard = api.EdgeShard.create(str(self._folder), config)
        # Indexes that come before the graph give it extra links for filtered searches.
        kinds = {"price": api.PayloadSchemaType.Float, "class": api.PayloadSchemaType.Keyword}
        for field in kinds if filtered else ():
            shard.update(api.UpdateOperation.create_field_index(field, kinds[field]))
        for start in range(0, len(vectors), _BATCH):
            part = slice(start, start + _BATCH)
            rows = vectors[part].tolist()
            payloads = catalogue.metadata(part) if filtered else [None] * len(rows)
            points = list(map(api.Point, range(start, start + _BATCH), rows, payloads))
            shard.update(api.UpdateOperation.upsert_points(points))
        shard.optimize()
        shard.close()

    def load(self) -> None:
        self._shard = self._api.EdgeShard.load(str(self._folder))

    def searcher(self, query: np.ndarray, condition: Condition | None, setting: Any) -> Callable:
        api, conditions = self._api, None
        if condition and condition.prices:
            low, high = condition.prices
            conditions = api.Filter(
                must=[api.FieldCondition("price", range=api.RangeFloat(gte=low, lt=high))]
            )
        elif condition:
            classes = api.MatchAny([f"c{number}" for number in condition.classes])
            conditions = api.Filter(must=[api.FieldCondition("class", match=classes)])
        params = (
            api.SearchParams(exact=True)
            if setting == "exact"
            else api.SearchParams(hnsw_ef=setting)
        )
        request = api.SearchRequest(
            api.Query.Nearest(query.tolist()), _HITS, filter=conditions, params=params
        )
        return lambda: [point.id for point in self._shard.search(request)]

    def best_score(self, relevant: np.ndarray, irrelevant: np.ndarray) -> float:
        """The seconds that its bare query takes."""
        api = self._api
        query = api.Query.RecommendBestScore(
            api.RecommendQuery(relevant.tolist(), irrelevant.tolist())
        )
        request = api.SearchRequest(query, len(relevant) + len(irrelevant) + _HITS)
        started = time.perf_counter()
        self._shard.search(request)
        return time.perf_counter() - started


class Pathwood:
    """The index service's own parts, without its catalog or gRPC."""

    settings = (0.5, 0.7, 0.8, 0.85, 0.88, 0.9, 0.92, 0.94, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999, 1)

    def __init__(self, folder: Path) -> None:
        from threadpoolctl import threadpool_limits

        from pathwood_runtime.catalog.collections import Collection
        from pathwood_services.index.replication import archive
        from pathwood_services.index.replication.snapshot import Snapshot
        from pathwood_services.index.warm_up import warm_up

        threadpool_limits(1, "blas")
        warm_up(folder)
        self._archive, self._folder = archive, folder
        self._collection = Collection(1, "grown", False, 0, 0, 0, 1, "", 0, {"embedding": 384})
        self._snapshot = Snapshot.empty(self._collection, 20_000, folder)

    def build(self, catalogue: Any, filtered: bool) -> None:
        from scipy import sparse

        from pathwood_learning.arrays import unit
        from pathwood_services.index.cells.cell_index import CellIndex
        from pathwood_services.index.replication.views import IndexedViews

        count, snapshot = len(catalogue.vectors), self._snapshot
        vectors = snapshot.families["embedding"]
        for start in range(0, count, _BATCH):
            vectors.extend(unit(catalogue.vectors[start : start + _BATCH]))
            if filtered:
                snapshot.fields.extend(start, catalogue.metadata(slice(start, start + _BATCH)))
        snapshot = replace(
            snapshot,
            alive=np.ones(count, bool),
            names=snapshot.names.extended(list(map(str, range(count)))),
            tags=sparse.csr_array((count, 0), dtype=np.float32),
            index=CellIndex.build(vectors.__getitem__, np.arange(count), count),
        )
        self._archive.save(
            self._folder / "kept" / "index.zip", IndexedViews.fit(snapshot), self._folder
        )

    def load(self) -> None:
        self._views = self._archive.load(
            self._folder / "kept" / "index.zip", self._snapshot, self._collection
        )
        self._snapshot = self._views.snapshot
        for postings in self._snapshot.all_postings():
            postings.sort(len(self._snapshot))

    def searcher(self, query: np.ndarray, condition: Condition | None, setting: float) -> Callable:
        from pathwood import wire
        from pathwood_services.index.queries.filters import matching

        snapshot, embeddings = self._snapshot, self._snapshot.families["embedding"]
        conditions = wire.pack_struct(as_filter(condition), "the filter")

        def search() -> np.ndarray:
            rows = snapshot.nearest(query, _HITS, matching(snapshot, conditions, 16), setting)
            return rows[(-embeddings.products(rows, query)).argsort()[:_HITS]]

        return search


def as_filter(condition: Condition | None) -> dict[str, Any]:
    if condition is None:
        return {}
    if condition.prices:
        return {"price": dict(zip(("$gte", "$lt"), condition.prices, strict=True))}
    return {"class": {"$in": [f"c{number}" for number in condition.classes]}}


class Hosted:
    """An engine in a fresh process."""

    def __init__(self, kind: type, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.settings = kind.settings
        self._pool = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _start, (kind, folder)
        )

    def __enter__(self) -> "Hosted":
        return self

    def __exit__(self, *_exception: object) -> None:
        self._pool.shutdown()

    def call(self, name: str, *arguments: object) -> Any:
        return self._pool.submit(_call, name, *arguments).result()

    def build(self, make_catalogue: Callable, *, filtered: bool) -> float:
        """The seconds from vectors in memory to an index on disk."""
        return self._pool.submit(_build, make_catalogue, filtered).result()

    def search(
        self, queries: np.ndarray, conditions: Sequence[Any], setting: object
    ) -> tuple[float, list]:
        """The seconds for each query, one after another, and the rows found."""
        return self._pool.submit(_search, queries, conditions, setting).result()

    def megabytes(self) -> float:
        return self._pool.submit(_megabytes).result()


_engine: Any = None


def _start(kind: type, folder: Path) -> None:
    global _engine
    _engine = kind(folder)


def _call(name: str, *arguments: object) -> Any:
    return getattr(_engine, name)(*arguments)


def _build(make_catalogue: Callable, filtered: bool) -> float:
    catalogue, started = make_catalogue(), time.perf_counter()
    _engine.build(catalogue, filtered)
    return time.perf_counter() - started


def _search(queries: np.ndarray, conditions: Sequence[Any], setting: object) -> tuple[float, list]:
    searches = list(map(functools.partial(_engine.searcher, setting=setting), queries, conditions))
    started = time.perf_counter()
    found = [search() for search in searches]
    return (time.perf_counter() - started) / len(searches), found


def _megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6
