"""A pool's way from the index to a ranker: as it is within a process, or else as a stream."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pathwood import wire
from pathwood.v1 import index_pb2, index_pb2_grpc, types_pb2
from pathwood_learning.arrays import Matrix
from pathwood_learning.pool import Pool, no_tags
from pathwood_runtime.stubs import Stubs


@dataclass(frozen=True)
class NamedPool:
    """A pool's arrays, with the names that turn a ranking back into a page."""

    pool: Pool
    candidates: Sequence[str]
    tags: Sequence[str]
    relevant: Sequence[str]
    skipped_items: Sequence[str]
    skipped_tags: Sequence[str]


class Pools:
    """Where rankers get their pools. Packing one would take an eighth of a round."""

    def __init__(self, stubs: Stubs) -> None:
        self._stubs = stubs
        self._build: Callable[[index_pb2.GetPoolRequest], NamedPool] | None = None

    def host(self, build: Callable[[index_pb2.GetPoolRequest], NamedPool]) -> None:
        self._build = build

    def get(self, request: index_pb2.GetPoolRequest) -> NamedPool:
        if self._build is not None:
            return self._build(request)
        return _unpack_pool(self._stubs.get(index_pb2_grpc.IndexServiceStub).GetPool(request))


def feature_order(names: Iterable[str], weighed: Container[str]) -> list[str]:
    """A map has no order, and sums of floats depend on one."""
    return sorted(names, key=lambda name: (name not in weighed, name))


def pack_pool(named: NamedPool) -> Iterator[index_pb2.PoolPiece]:
    pool = named.pool
    row_bytes = 4 * sum(rows.shape[1] for rows in pool.features.values())
    step = max(1, wire.MESSAGE_BYTES // row_bytes)
    for start in range(0, len(pool.affinity), step):
        rows = slice(start, start + step)
        piece = index_pb2.PoolPiece(
            summary=None if start else _summarise(named),
            affinity=pool.affinity[rows].astype("<f4").tobytes(),
            wording=b"" if pool.wording is None else pool.wording[rows].astype("<f4").tobytes(),
        )
        if named.tags:
            offsets = pool.tags.indptr[start : start + step + 1]
            entries = slice(offsets[0], offsets[-1])
            piece.row_tag_counts = np.diff(offsets).astype("<i4").tobytes()
            piece.row_tags = pool.tags.indices[entries].astype("<i4").tobytes()
            piece.row_tag_confidences = pool.tags.data[entries].astype("<f4").tobytes()
        for name, matrix in pool.features.items():
            wire.fill_matrix(piece.features[name], matrix[rows])
        yield piece


def _summarise(named: NamedPool) -> index_pb2.PoolSummary:
    pool = named.pool
    return index_pb2.PoolSummary(
        grades=pool.grades.tolist(),
        rounds=pool.rounds.tolist(),
        candidates=named.candidates,
        relevant=named.relevant,
        view_weights=[
            types_pb2.Weight(name=name, weight=weight) for name, weight in pool.view_weights.items()
        ],
        tags=named.tags,
        tag_grades=pool.tag_grades.tolist(),
        tag_counts=pool.tag_counts.tolist(),
        collection_size=pool.collection_size,
        vocabulary_size=pool.vocabulary_size,
        wording_share=pool.wording_share,
        wording_round=pool.wording_round,
        skipped_items=named.skipped_items,
        skipped_tags=named.skipped_tags,
    )


def _unpack_pool(stream: Iterable[index_pb2.PoolPiece]) -> NamedPool:
    pieces = list(stream)
    summary = pieces[0].summary

    def joined(field: str, dtype: str) -> np.typing.NDArray[Any]:
        return np.frombuffer(bytearray().join(getattr(piece, field) for piece in pieces), dtype)

    def features(name: str) -> Matrix:
        parts = [wire.unpack_matrix(piece.features[name]) for piece in pieces]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    affinity, wording = joined("affinity", "<f4"), joined("wording", "<f4")
    tags = no_tags(len(affinity))
    if summary.tags:
        offsets = np.append(np.int32(0), np.cumsum(joined("row_tag_counts", "<i4"), dtype=np.int32))
        parts = joined("row_tag_confidences", "<f4"), joined("row_tags", "<i4"), offsets
        tags = sparse.csr_array(parts, shape=(len(affinity), len(summary.tags)))
    view_weights = {each.name: each.weight for each in summary.view_weights}
    pool = Pool(
        features={name: features(name) for name in feature_order(pieces[0].features, view_weights)},
        grades=np.array(summary.grades[:], np.float32),
        rounds=np.array(summary.rounds[:], np.intp),
        candidate_count=len(summary.candidates),
        affinity=affinity,
        view_weights=view_weights,
        tags=tags,
        tag_grades=np.array(summary.tag_grades[:], np.float32),
        tag_counts=np.array(summary.tag_counts[:], np.intp),
        collection_size=summary.collection_size,
        vocabulary_size=summary.vocabulary_size,
        wording_share=summary.wording_share,
        wording_round=summary.wording_round,
        wording=wording if len(wording) else None,
    )
    return NamedPool(
        pool,
        summary.candidates,
        summary.tags[:],
        summary.relevant[:],
        summary.skipped_items[:],
        summary.skipped_tags[:],
    )
