"""Choosing the best rows from shortlists that widen until enough of their rows are of use."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pathwood.v1 import types_pb2
from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.ordering import best_first
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.queries.copies import best_distinct, check_cosine, fingerprints
from pathwood_services.index.queries.filters import matching
from pathwood_services.index.replication.snapshot import Snapshot


class Scored(NamedTuple):
    rows: Indices
    scores: Vector

    def at(self, positions: Indices | slice | np.typing.NDArray[np.bool_]) -> "Scored":
        return Scored(self.rows[positions], self.scores[positions])


def allowed_rows(runtime: Runtime, snapshot: Snapshot, query: types_pb2.Query) -> Selection:
    if query.HasField("collapse_at"):
        check_cosine(query.collapse_at, "collapse_at")
    return matching(snapshot, query.filter, runtime.settings.max_filter_depth)


def without(rows: Indices, unwanted: Indices) -> Indices:
    if not len(unwanted):
        return rows
    ordered = np.sort(unwanted)
    kept: Indices = rows[ordered.take(ordered.searchsorted(rows), mode="clip") != rows]
    return kept


def choose(
    snapshot: Snapshot,
    query: types_pb2.Query,
    found: Scored,
    count: int,
    shown: Mapping[str, Matrix],
) -> Scored:
    """The best rows in order, less near-copies of them and of `shown` if the query asks."""
    rows, scores = found

    def name_at(position: int) -> str:
        return snapshot.names[rows[position]]

    if not query.HasField("collapse_at"):
        return found.at(best_first(scores, count, name_at))
    seen = fingerprints(shown, np.arange(len(shown["embedding"])))
    return found.at(
        best_distinct(
            scores,
            count,
            name_at,
            lambda at: fingerprints(snapshot.families, rows[at]),
            seen,
            query.collapse_at,
        )
    )


def widening(count: int, available: int, attempt: Callable[[int], tuple[Scored, bool]]) -> Scored:
    """Ask for ever more rows, until an attempt has enough or has seen all that there are."""
    while True:
        found, enough = attempt(count)
        if enough or count >= available:
            return found
        count *= 4
