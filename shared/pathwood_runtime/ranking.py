"""A ranking request from start to finish, for any ranker: fetch the pool, learn, make the page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pathwood.v1 import index_pb2, ranking_pb2, types_pb2
from pathwood_learning.arrays import Indices, Vector
from pathwood_learning.ordering import best_first
from pathwood_learning.pool import LEADING_CANDIDATES, Asking, Pool, Ranking
from pathwood_runtime.pools import NamedPool
from pathwood_runtime.runtime import Runtime

_DEFAULT_RESULTS = 10
_DEFAULT_TAG_QUESTIONS = 2
# A long ranking reaches items that the plain query puts far down.
_CANDIDATES_PER_RESULT = 3
_LEANING_SAMPLE = 40
_LEANING_TAGS = 5


@dataclass(frozen=True)
class Ranker:
    """A learner, and what it needs in its pool."""

    learn: Callable[[Pool, Asking], Ranking]
    features: Sequence[str] = ("views",)
    choose_by: str = ""
    background: int = 0


def answer(runtime: Runtime, request: ranking_pb2.RankRequest, ranker: Ranker) -> ranking_pb2.Page:
    shape, settings = request.shape, runtime.settings
    limit = shape.results or _DEFAULT_RESULTS
    asking = Asking(
        shape.items_to_judge
        if shape.HasField("items_to_judge")
        else min(limit, settings.max_questions),
        shape.tags_to_judge if shape.HasField("tags_to_judge") else _DEFAULT_TAG_QUESTIONS,
        request.seed,
    )
    settings.enforce("max_results", max(limit, len(request.only)), "results")
    settings.enforce("max_questions", max(asking.items, asking.tags), "questions")
    wanted = index_pb2.GetPoolRequest(
        query=request.query,
        marks=request.marks,
        candidates=max(LEADING_CANDIDATES, 0 if request.only else _CANDIDATES_PER_RESULT * limit),
        appended=request.only,
        background=ranker.background,
        seed=request.seed,
        features=ranker.features,
        choose_by=ranker.choose_by,
    )
    named = runtime.pools.get(wanted)
    return _make_page(request, named, ranker.learn(named.pool, asking), limit)


def _make_page(
    request: ranking_pb2.RankRequest, named: NamedPool, ranking: Ranking, limit: int
) -> ranking_pb2.Page:
    scores, names = ranking.scores, named.candidates
    eligible = np.arange(len(names))
    marked = named.relevant if request.include_marked else []
    if only := set(request.only):
        eligible = np.flatnonzero([name in only for name in names])
        marked = [name for name in marked if name in only]

    def hits(positions: Indices) -> list[types_pb2.Hit]:
        pairs = zip(positions.tolist(), scores[positions].tolist(), strict=True)
        return [types_pb2.Hit(id=names[position], score=score) for position, score in pairs]

    leading = [types_pb2.Hit(id=name, score=1) for name in marked[:limit]]
    best = eligible[
        best_first(scores[eligible], limit - len(leading), lambda at: names[eligible[at]])
    ]
    return ranking_pb2.Page(
        results=leading + hits(best),
        to_judge=hits(ranking.questions),
        tags_to_judge=[named.tags[column] for column in ranking.tag_questions.tolist()],
        leaning_tags=_strongest(_leaning_tags(named, scores))[:_LEANING_TAGS],
        leaning_features=_strongest(ranking.feature_weights),
        skipped_items=named.skipped_items,
        skipped_tags=named.skipped_tags,
        state=ranking.state,
    )


def _leaning_tags(named: NamedPool, scores: Vector) -> dict[str, float]:
    """How much more often each tag is on the relevant marks and the best results than elsewhere."""
    pool = named.pool
    if not named.tags:
        return {}
    best = pool.candidates.start + np.argsort(-scores, kind="stable")[:_LEANING_SAMPLE]
    rows = np.concatenate([np.flatnonzero(pool.grades > 0), best])
    carriers = np.bincount(pool.tags[rows].indices, minlength=len(named.tags))
    excess = carriers / max(len(rows), 1) - pool.tag_counts / max(pool.collection_size, 1)
    leaning = np.flatnonzero((excess > 0) & (pool.tag_grades >= 0)).tolist()
    return {named.tags[column]: float(excess[column]) for column in leaning}


def _strongest(weights: Mapping[str, float]) -> list[types_pb2.Weight]:
    ordered = sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))
    return [types_pb2.Weight(name=name, weight=weight) for name, weight in ordered]
