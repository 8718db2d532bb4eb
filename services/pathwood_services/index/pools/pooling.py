"""Gathering the rows of a round's pool."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import index_pb2
from pathwood_learning.affinity import plain_query, weigh_views
from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector, unit
from pathwood_learning.pool import Pool, no_tags
from pathwood_runtime.pools import NamedPool, feature_order
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.columns.names import NamesOf
from pathwood_services.index.pools.candidates import Chooser
from pathwood_services.index.pools.evidence import Evidence, gather_evidence
from pathwood_services.index.queries.choice import allowed_rows, without
from pathwood_services.index.queries.copies import FINGERPRINT
from pathwood_services.index.queries.examples import Points
from pathwood_services.index.queries.words import Words
from pathwood_services.index.replication.views import Views, affinity

_MAX_BACKGROUND = 4096
_MAX_CANDIDATES_PER_RESULT = 4


@dataclass(frozen=True)
class _Marks:
    """A pool's mark rows. `rows` is negative for those that are not stored items."""

    features: Mapping[str, Matrix]
    rows: Indices
    grades: Vector
    rounds: Indices


def build_pool(runtime: Runtime, views: Views, request: index_pb2.GetPoolRequest) -> NamedPool:
    snapshot, examples = views.snapshot, request.query.examples
    asked = (request.candidates + len(request.appended)) // _MAX_CANDIDATES_PER_RESULT
    runtime.settings.enforce("max_results", asked, "results")
    known = [*snapshot.families, *views.basis.widths]
    if request.choose_by and request.choose_by not in known:
        raise FailedPrecondition(
            f"collection {quote(snapshot.collection.name)} has no {quote(request.choose_by)} "
            f"features; choose from {', '.join(known)}"
        )
    allowed = allowed_rows(runtime, snapshot, request.query)
    evidence = gather_evidence(runtime, snapshot, request)
    wanted = [
        name
        for asked_for in request.features
        for name in (views.basis.widths if asked_for == "views" else [asked_for])
    ]
    compared = FINGERPRINT if request.query.HasField("collapse_at") else ()
    marks = _gather_marks(views, evidence, {request.choose_by, *wanted, *compared})
    if request.choose_by:
        weights: Mapping[str, float] = {request.choose_by: 1.0}
    else:
        own = {name: marks.features[name] for name in views.basis.widths}
        weights = weigh_views(own, marks.grades, marks.rounds)
    query = plain_query({name: marks.features[name] for name in weights}, marks.grades, weights)

    stored, chooser = marks.rows >= 0, Chooser(views, query, evidence)
    relevant = marks.rows[stored & (marks.grades > 0)]
    relevant = relevant[allowed.mask[relevant]]
    shown = {name: own[: len(evidence.points)] for name, own in marks.features.items()}
    candidates = chooser.choose(request.query, allowed, request.candidates, shown)
    if request.appended:
        appended = snapshot.rows_of(list(dict.fromkeys(request.appended)))
        appended = appended[(appended >= 0) & allowed.mask[appended]]
        taken = np.append(candidates, evidence.marked_rows)
        candidates = np.append(candidates, without(appended, taken))
    count = min(request.background, _MAX_BACKGROUND)
    others = (
        np.append(candidates, snapshot.draw(snapshot.sample, count, request.seed))
        if count
        else candidates
    )

    rows = np.concatenate([marks.rows, others])
    tags, columns = _gather_tags(views, rows, evidence)
    names = feature_order({*weights, *wanted}.intersection(known), weights)
    # Taking any row in the marks' places spares a copy of all the others.
    features = _take(views, names, rows.clip(0))
    for name, matrix in features.items():
        matrix[: len(stored)] = marks.features[name]
    wording = chooser.wording(rows[rows >= 0])
    if wording is not None:
        outside = np.flatnonzero(~stored)
        wording = np.insert(wording, outside - np.arange(len(outside)), marks.grades[outside] > 0)
    pool = Pool(
        features=features,
        grades=marks.grades,
        rounds=marks.rounds,
        candidate_count=len(candidates),
        affinity=affinity(features, np.arange(len(rows)), query),
        view_weights=weights,
        tags=tags,
        tag_grades=np.array([evidence.tag_grades.get(c, 0) for c in columns.tolist()], np.float32),
        tag_counts=snapshot.tag_counts[columns],
        collection_size=snapshot.living.count,
        wording_share=float(np.float32(len(evidence.words) / max(len(examples), 1))),
        wording_round=max((each.round for each in examples if each.HasField("text")), default=0),
        vocabulary_size=int(np.count_nonzero(snapshot.tag_counts)),
        wording=None if wording is None else wording.astype(np.float32, copy=False),
    )
    return NamedPool(
        pool,
        candidates=NamesOf(snapshot.names, candidates),
        tags=[snapshot.tag_table.names[column] for column in columns],
        relevant=NamesOf(snapshot.names, relevant),
        skipped_items=evidence.skipped_items,
        skipped_tags=evidence.skipped_tags,
    )


def _gather_marks(views: Views, evidence: Evidence, wanted: Set[str]) -> _Marks:
    """The judged points, then one example for each run of words: all views, and some families."""
    snapshot, judged = views.snapshot, evidence.points
    features = judged.families(snapshot, snapshot.families.keys() & wanted)
    stored = judged.rows >= 0
    own = views.take(judged.rows[stored])
    if not stored.all():
        outside = Points(judged.rows[~stored], judged.outside)
        placed = views.place(outside.families(snapshot, snapshot.families))
        order = np.argsort(np.argsort(~stored, kind="stable"))
        own = {name: np.concatenate([own[name], placed[name]])[order] for name in placed}
    features |= own

    spoken = evidence.words
    if evidence.liked_tags and not spoken and not (evidence.grades > 0).any():
        spoken = [Words(tags=evidence.liked_tags)]
    if not judged and not spoken:
        raise InvalidArgument(
            "there is nothing to rank by; give an example, or mark an item or a relevant tag"
        )
    for words in spoken:
        for name, best in _take(views, features, words.exemplars(snapshot)).items():
            features[name] = np.vstack([features[name], unit(best.sum(axis=0))])
    return _Marks(
        features,
        np.concatenate([judged.rows, np.full(len(spoken), -1)]),
        np.concatenate([evidence.grades, np.ones(len(spoken), np.float32)]),
        np.concatenate([evidence.rounds, np.zeros(len(spoken), np.intp)]),
    )


def _take(views: Views, names: Iterable[str], rows: Indices) -> dict[str, Matrix]:
    """Some rows in each of these views or descriptor families."""
    own, families = views.take(rows), views.snapshot.families
    return {name: own[name] if name in own else families[name][rows] for name in names}


def _gather_tags(views: Views, rows: Indices, evidence: Evidence) -> tuple[SparseMatrix, Indices]:
    """The rows' tags, none for a negative row, over just the columns in use, by name."""
    snapshot = views.snapshot
    if not snapshot.tags.nnz:
        return no_tags(len(rows)), np.empty(0, np.intp)
    stored = snapshot.tags[rows[rows >= 0]]
    used = {*np.unique(stored.indices).tolist(), *evidence.tag_grades}
    columns = np.array(sorted(used, key=snapshot.tag_table.names.__getitem__), np.intp)
    position = np.zeros(snapshot.tags.shape[1], np.int32)
    position[columns] = np.arange(len(columns))
    offsets = stored.indptr[np.concatenate([[0], np.cumsum(rows >= 0)])]
    tags = sparse.csr_array(
        (stored.data, position[stored.indices], offsets), shape=(len(rows), len(columns))
    )
    tags.sort_indices()
    return tags, columns
