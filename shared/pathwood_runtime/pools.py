"""A pool to and from the stream that carries it from the index to a ranker."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pathwood import wire
from pathwood.v1 import index_pb2, types_pb2
from pathwood_learning.pool import Pool


@dataclass(frozen=True)
class NamedPool:
    """A pool's arrays, with the names that turn a ranking back into a page."""

    pool: Pool
    candidates: Sequence[str]
    tags: Sequence[str]
    relevant: Sequence[str]
    skipped_items: Sequence[str]
    skipped_tags: Sequence[str]


def pack_pool(named: NamedPool) -> Iterator[index_pb2.PoolPiece]:
    pool = named.pool
    summary: index_pb2.PoolSummary | None = index_pb2.PoolSummary(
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
    row_bytes = 4 * sum(rows.shape[1] for rows in pool.features.values())
    step = max(1, wire.MESSAGE_BYTES // row_bytes)
    for start in range(0, len(pool.affinity), step):
        rows = slice(start, start + step)
        tags = pool.tags[rows]
        piece = index_pb2.PoolPiece(
            summary=summary,
            affinity=pool.affinity[rows].tolist(),
            wording=() if pool.wording is None else pool.wording[rows].tolist(),
            row_tag_counts=np.diff(tags.indptr).tolist(),
            row_tags=tags.indices.tolist(),
            row_tag_confidences=tags.data.tolist(),
        )
        for name, matrix in pool.features.items():
            wire.fill_matrix(piece.features[name], matrix[rows])
        yield piece
        summary = None


def unpack_pool(stream: Iterable[index_pb2.PoolPiece]) -> NamedPool:
    pieces = list(stream)
    summary = pieces[0].summary

    def joined(field: str, dtype: type[np.generic]) -> np.typing.NDArray[Any]:
        return np.concatenate([np.array(getattr(piece, field)[:], dtype) for piece in pieces])

    affinity, wording = joined("affinity", np.float32), joined("wording", np.float32)
    offsets = np.concatenate([[0], np.cumsum(joined("row_tag_counts", np.int32))])
    tags = sparse.csr_array(
        (joined("row_tag_confidences", np.float32), joined("row_tags", np.int32), offsets),
        shape=(len(affinity), len(summary.tags)),
    )
    view_weights = {each.name: each.weight for each in summary.view_weights}
    # A map has no order, and sums of floats depend on one.
    names = sorted(pieces[0].features, key=lambda name: (name not in view_weights, name))
    pool = Pool(
        features={
            name: np.concatenate([wire.unpack_matrix(piece.features[name]) for piece in pieces])
            for name in names
        },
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
        summary.candidates[:],
        summary.tags[:],
        summary.relevant[:],
        summary.skipped_items[:],
        summary.skipped_tags[:],
    )
