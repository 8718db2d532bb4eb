"""Choosing a round's pool, and gathering its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import index_pb2
from pathwood_learning.affinity import plain_query, weigh_views
from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector, unit
from pathwood_learning.ordering import best_first
from pathwood_learning.pool import Pool
from pathwood_runtime.pools import NamedPool
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.evidence import Evidence, gather_evidence
from pathwood_services.index.examples import families_of
from pathwood_services.index.scan import inner_products
from pathwood_services.index.search import allowed_rows, choose
from pathwood_services.index.views import Views
from pathwood_services.index.words import Words

# How many of the best matches stand for words: few of a model's, more of those that people tagged.
_TEXT_EXEMPLARS = 8
_TAG_EXEMPLARS = 200
_CARRIER_LIFT = 0.5
_MAX_BACKGROUND = 4096
_MAX_CANDIDATES_PER_RESULT = 4


@dataclass(frozen=True)
class _Marks:
    """A pool's mark rows. `rows` is -1 for those that are not stored items."""

    features: Mapping[str, Matrix]
    rows: Indices
    grades: Vector
    rounds: Indices


def build_pool(runtime: Runtime, views: Views, request: index_pb2.GetPoolRequest) -> NamedPool:
    snapshot, examples = views.snapshot, request.query.examples
    asked = (request.candidates + len(request.appended)) // _MAX_CANDIDATES_PER_RESULT
    runtime.settings.enforce("max_results", asked, "results")
    space = views.space
    if request.choose_by and request.choose_by not in space:
        raise FailedPrecondition(
            f"collection {quote(snapshot.collection.name)} has no {quote(request.choose_by)} "
            f"features; choose from {', '.join(space)}"
        )
    allowed = allowed_rows(runtime, snapshot, request.query)
    evidence = gather_evidence(runtime, snapshot, request)
    matches = [words.match(snapshot) for words in evidence.words]
    wording = np.mean(matches, axis=0) if matches else None
    marks = _gather_marks(views, evidence, matches)

    if request.choose_by:
        weights: Mapping[str, float] = {request.choose_by: 1.0}
    else:
        own = {name: marks.features[name] for name in views.vectors}
        weights = weigh_views(own, marks.grades, marks.rounds)
    query = plain_query({name: marks.features[name] for name in weights}, marks.grades, weights)

    def affinity(features: Mapping[str, Matrix], rows: Indices) -> Vector:
        parts = [inner_products(features[name], rows, query[name]) for name in query]
        return sum(parts[1:], parts[0])

    stored = marks.rows >= 0
    relevant = marks.rows[stored & (marks.grades > 0)]
    relevant = relevant[allowed[relevant]]
    allowed[evidence.rows] = False
    rows = np.flatnonzero(allowed)
    priority = _lifted(views, evidence, wording, rows, affinity(space, rows))
    shown = {name: own[: len(evidence.judged)] for name, own in marks.features.items()}
    candidates = rows[choose(snapshot, request.query, rows, priority, request.candidates, shown)]
    allowed[candidates] = False
    appended = dict.fromkeys(map(snapshot.find, request.appended))
    candidates = np.append(
        candidates, np.array([r for r in appended if r is not None and allowed[r]], np.intp)
    )
    others = np.concatenate([candidates, _background(views, request.background, request.seed)])

    wanted = [
        name
        for asked_for in request.features
        for name in (views.vectors if asked_for == "views" else [asked_for])
    ]
    tags, columns = _gather_tags(views, np.concatenate([marks.rows, others]), evidence)
    pool = Pool(
        features={
            name: np.concatenate([marks.features[name], space[name][others]])
            for name in dict.fromkeys([*weights, *wanted])
            if name in space
        },
        grades=marks.grades,
        rounds=marks.rounds,
        candidate_count=len(candidates),
        affinity=np.concatenate(
            [affinity(marks.features, np.arange(len(stored))), affinity(space, others)]
        ),
        view_weights=weights,
        tags=tags,
        tag_grades=np.array([evidence.tag_grades.get(c, 0) for c in columns.tolist()], np.float32),
        tag_counts=snapshot.tag_counts[columns],
        collection_size=len(snapshot.living),
        wording_share=len(evidence.words) / max(len(examples), 1),
        wording_round=max((each.round for each in examples if each.HasField("text")), default=0),
        vocabulary_size=int(np.count_nonzero(snapshot.tag_counts)),
        wording=None
        if wording is None
        else np.concatenate(
            [np.where(stored, wording[marks.rows], marks.grades > 0), wording[others]]
        ),
    )
    return NamedPool(
        pool,
        candidates=snapshot.names_of(candidates),
        tags=[snapshot.rows.tag_names[column] for column in columns],
        relevant=snapshot.names_of(relevant),
        skipped_items=evidence.skipped_items,
        skipped_tags=evidence.skipped_tags,
    )


def _gather_marks(views: Views, evidence: Evidence, matches: Sequence[Vector]) -> _Marks:
    """The judged points, then one example for each run of words."""
    snapshot, judged = views.snapshot, evidence.judged
    rows = np.array([-1 if each.point.row is None else each.point.row for each in judged], np.intp)
    features = families_of([each.point for each in judged], snapshot, snapshot.families)
    placed = {}
    if (outside := rows < 0).any():
        placed = views.place({name: family[outside] for name, family in features.items()})
    for name, vectors in views.vectors.items():
        features[name] = vectors[rows]
        features[name][outside] = placed.get(name, 0)

    spoken = list(zip(evidence.words, matches, strict=True))
    liked = tuple(column for column, grade in evidence.tag_grades.items() if grade > 0)
    if liked and not spoken and not any(each.grade > 0 for each in judged):
        tag_words = Words(tags=liked)
        spoken = [(tag_words, tag_words.match(snapshot))]
    if not judged and not spoken:
        raise InvalidArgument(
            "there is nothing to rank by; give an example, or mark an item or a relevant tag"
        )
    exemplars = [_exemplars(views, words, match) for words, match in spoken]
    return _Marks(
        {
            name: np.vstack(
                [own, *(unit(views.space[name][best].sum(axis=0)) for best in exemplars)]
            )
            for name, own in features.items()
        },
        np.append(rows, np.full(len(spoken), -1)),
        np.array([each.grade for each in judged] + [1] * len(spoken), np.float32),
        np.array([each.round for each in judged] + [0] * len(spoken), np.intp),
    )


def _exemplars(views: Views, words: Words, match: Vector) -> Indices:
    snapshot = views.snapshot
    if words.vector is None:
        return _sample(views, np.flatnonzero(match == match.max()), _TAG_EXEMPLARS, seed=0)
    rows = snapshot.living
    count = min(_TEXT_EXEMPLARS, 1 + len(rows) // 50)
    return rows[best_first(match[rows], count, lambda at: snapshot.rows.names[rows[at]])]


def _lifted(
    views: Views, evidence: Evidence, wording: Vector | None, rows: Indices, affinity: Vector
) -> Vector:
    """Help matches of the words, and carriers of relevant tags, into the pool."""
    liked = [column for column, grade in evidence.tag_grades.items() if grade > 0]
    if not len(rows) or (wording is None and not liked):
        return affinity
    lift = _CARRIER_LIFT * (views.snapshot.carried(liked)[rows] > 0)
    if wording is not None:
        lift += wording[rows]
    lifted: Vector = affinity + (lift * np.ptp(affinity) / 2).astype(np.float32)
    return lifted


def _background(views: Views, count: int, seed: int) -> Indices:
    if not count:  # Sampling hashes every item, however few are drawn.
        return np.empty(0, np.intp)
    return _sample(views, views.snapshot.living, min(count, _MAX_BACKGROUND), seed)


def _sample(views: Views, rows: Indices, count: int, seed: int) -> Indices:
    """Draw by a hash of the id, so that the sample barely changes as the collection does."""
    snapshot = views.snapshot
    mixed = (snapshot.name_hashes(rows) ^ np.uint32(seed * 0x9E3779B9 % 2**32)) * np.uint32(
        0x85EBCA6B
    )
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0xC2B2AE35)
    luck = (mixed >> 8).astype(np.float32)
    return rows[best_first(luck, count, lambda at: snapshot.rows.names[rows[at]])]


def _gather_tags(views: Views, rows: Indices, evidence: Evidence) -> tuple[SparseMatrix, Indices]:
    """The rows' tags, none for a row of -1, over just the columns in use, by name."""
    snapshot = views.snapshot
    stored = snapshot.tags[rows[rows >= 0]]
    used = {*np.unique(stored.indices).tolist(), *evidence.tag_grades}
    columns = np.array(sorted(used, key=snapshot.rows.tag_names.__getitem__), np.intp)
    position = np.zeros(snapshot.tags.shape[1], np.int32)
    position[columns] = np.arange(len(columns))
    offsets = stored.indptr[np.concatenate([[0], np.cumsum(rows >= 0)])]
    tags = sparse.csr_array(
        (stored.data, position[stored.indices], offsets), shape=(len(rows), len(columns))
    )
    tags.sort_indices()
    return tags, columns
