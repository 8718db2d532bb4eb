"""Plain search, and the choice of rows that it shares with the pool."""

from collections.abc import Mapping, Sequence

import numpy as np

from pathwood import wire
from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import types_pb2
from pathwood_learning.arrays import Indices, Mask, Matrix, Vector, unit
from pathwood_learning.ordering import best_first
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.examples import Examples, Point, families_of
from pathwood_services.index.filters import matching
from pathwood_services.index.replica import Snapshot
from pathwood_services.index.scan import best_distinct, inner_products
from pathwood_services.index.words import Words

_SPREAD_SAMPLE = 2000
_FINGERPRINT = {"embedding": 0.05, "colour": 0.475, "shape": 0.475}


def require_vectors(snapshot: Snapshot) -> None:
    if not snapshot.collection.dimensions:
        raise FailedPrecondition(
            f"collection {quote(snapshot.collection.name)} holds tags alone, so it cannot be "
            "searched; list its items with a filter, or create a collection with vectors"
        )


def allowed_rows(runtime: Runtime, snapshot: Snapshot, query: types_pb2.Query) -> Mask:
    if query.HasField("collapse_at") and not 0 < query.collapse_at <= 1:
        raise InvalidArgument(
            f"collapse_at is {query.collapse_at:g}; give a cosine above 0, up to 1"
        )
    return matching(snapshot, wire.unpack_struct(query.filter), runtime.settings.max_filter_depth)


def choose(
    snapshot: Snapshot,
    query: types_pb2.Query,
    rows: Indices,
    scores: Vector,
    count: int,
    shown: Mapping[str, Matrix],
) -> Indices:
    """The positions of the best rows, less near-copies of them and of `shown` if the query asks."""

    def name_at(position: int) -> str:
        return snapshot.rows.names[int(rows[position])]

    if not query.HasField("collapse_at"):
        return best_first(scores, count, name_at)
    return best_distinct(
        scores,
        count,
        name_at,
        lambda at: _fingerprints(snapshot.families, rows[at]),
        _fingerprints(shown, slice(None)),
        query.collapse_at,
    )


def _fingerprints(families: Mapping[str, Matrix], rows: Indices | slice) -> Matrix:
    """Unit rows that barely change when an image is resized or compressed again.

    An embedding alone will not do: it moves as far between copies as between similar photos.
    """
    parts = [
        share**0.5 * families[name][rows]
        for name, share in _FINGERPRINT.items()
        if name in families
    ]
    return unit(np.hstack(parts))


def search(
    runtime: Runtime, snapshot: Snapshot, query: types_pb2.Query, limit: int
) -> types_pb2.Hits:
    require_vectors(snapshot)
    if not query.examples:
        raise InvalidArgument("the query has no example; give an item, a vector, an image or text")
    examples = Examples(runtime, snapshot).resolve_all(query.examples)
    points = [each for each in examples if isinstance(each, Point)]
    words = [each for each in examples if isinstance(each, Words)]
    shown = families_of(points, snapshot, _FINGERPRINT.keys() & snapshot.families.keys())
    images = shown["embedding"]
    allowed = allowed_rows(runtime, snapshot, query)
    allowed[[point.row for point in points if point.row is not None]] = False
    if tags := list({column for each in words for column in each.tags}):
        rows, scores = _score_carriers(snapshot, allowed, tags, images)
    else:
        rows = np.flatnonzero(allowed)
        direction = _direction(
            snapshot, images, [each.vector for each in words if each.vector is not None]
        )
        scores = inner_products(snapshot.families["embedding"], rows, direction).clip(-1, 1)
    best = choose(snapshot, query, rows, scores, limit, shown)
    pairs = zip(snapshot.names_of(rows[best]), scores[best].tolist(), strict=True)
    return types_pb2.Hits(hits=[types_pb2.Hit(id=name, score=score) for name, score in pairs])


def _direction(snapshot: Snapshot, images: Matrix, texts: Sequence[Vector]) -> Vector:
    if not texts or not len(images) or len(snapshot.living) < 2:
        return unit(np.sum([*images, *texts], axis=0))
    # Cosines to words vary far less than cosines to images, and would be drowned by them.
    sample = snapshot.by_name[:: len(snapshot.living) // _SPREAD_SAMPLE + 1]
    parts = np.array([*images, *texts])
    spreads = (snapshot.families["embedding"][sample] @ parts.T).std(axis=0)
    return unit((parts / np.maximum(spreads, 1e-6)[:, None]).sum(axis=0))


def _score_carriers(
    snapshot: Snapshot, allowed: Mask, tags: Sequence[int], images: Matrix
) -> tuple[Indices, Vector]:
    """Carriers of more of the tags come first; then those most like the images, or most typical."""
    embeddings, carried = snapshot.families["embedding"], snapshot.carried(tags)
    rows = np.flatnonzero(allowed & (carried > 0))
    if not len(images):
        images = embeddings[rows[carried[rows] == carried[rows].max(initial=0)]]
    cosines = inner_products(embeddings, rows, unit(images.sum(axis=0, dtype=np.float64)))
    return rows, ((carried[rows] + (1 + cosines) / 2) / (len(tags) + 1)).astype(np.float32)
