"""Check the evaluator's forms of Qdrant's strategies against qdrant-edge-py, Qdrant's own engine.

The same simulated searches run on both, with Qdrant searching exactly. It exits with an error if
a mean R-precision differs by more than rounding can explain.
"""

import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from typing import TypeAlias

import numpy as np
import qdrant_edge as qdrant
from harness import make_parser, print_table, serving

from pathwood_learning.arrays import Matrix
from pathwood_services.evaluation import baselines
from pathwood_services.evaluation.simulation import Method, Offer, Protocol, Search, simulate
from pathwood_services.evaluation.truth import Query
from pathwood_services.evaluation.vectors import Vectors

Request: TypeAlias = Callable[[Matrix, Matrix], qdrant.Query]
"""Qdrant's query for the relevant and the irrelevant vectors."""

_ROCCHIO_WEIGHT = 0.8
_TOLERANCE = 0.001


def average_vector(yes: Matrix, no: Matrix) -> qdrant.Query:
    """The engine lacks this strategy: Qdrant's server makes the vector, and searches for it."""
    target = 2 * yes.mean(axis=0) - no.mean(axis=0) if len(no) else yes.mean(axis=0)
    return qdrant.Query.Nearest(target.tolist())


def best_score(yes: Matrix, no: Matrix) -> qdrant.Query:
    return qdrant.Query.RecommendBestScore(qdrant.RecommendQuery(yes.tolist(), no.tolist()))


def sum_scores(yes: Matrix, no: Matrix) -> qdrant.Query:
    return qdrant.Query.RecommendSumScores(qdrant.RecommendQuery(yes.tolist(), no.tolist()))


def relevance_feedback(yes: Matrix, no: Matrix) -> qdrant.Query:
    """Qdrant scores `a·s(x, target) + c·Σ (s(x, p) − s(x, n))` over all pairs of a yes and a no."""
    target = yes.mean(axis=0)
    a = (1 - _ROCCHIO_WEIGHT) * float(np.linalg.norm(target))
    c = _ROCCHIO_WEIGHT / max(len(yes) * len(no), 1)
    marks = [
        qdrant.FeedbackItem(vector, score)
        for vectors, score in ((yes, 1), (no, 0))
        for vector in vectors.tolist()
    ]
    return qdrant.Query.FeedbackNaive(
        qdrant.FeedbackNaiveQuery(target.tolist(), marks, qdrant.NaiveFeedbackStrategy(a, 1, c))
    )


_PAIRS: dict[Request, baselines.Strategy] = {
    average_vector: baselines.average_vector,
    best_score: baselines.best_score,
    sum_scores: baselines.sum_scores,
    relevance_feedback: baselines.rocchio(_ROCCHIO_WEIGHT),
}


def in_qdrant(shard: qdrant.EdgeShard, vectors: Vectors, request: Request) -> Method:
    rows = {item: row for row, item in enumerate(vectors.ids)}

    def search(query: Query, protocol: Protocol, depth: int) -> Search:
        yes, no = [rows[str(query.item)]], list[int]()
        while True:
            points = shard.query(
                qdrant.QueryRequest(
                    limit=depth,
                    query=request(vectors.embedding[yes], vectors.embedding[no]),
                    filter=qdrant.Filter(must_not=[qdrant.HasIdCondition({*yes, *no})]),
                    params=qdrant.SearchParams(exact=True),
                )
            )
            results = [vectors.ids[int(point.id)] for point in points]
            marks = yield Offer(results, results[: protocol.page_size])
            yes += [rows[item] for item in marks["relevant"]]
            no += [rows[item] for item in marks["irrelevant"]]

    return search


def main() -> None:
    arguments = make_parser(__doc__, queries=20).parse_args()
    with serving(arguments.work) as server:
        collection, truth = server.labelled(arguments.data / "corel5k")
        vectors = Vectors.fetch(server.client, collection)
    queries = truth.queries(arguments.queries, arguments.seed)
    space = baselines.Space(vectors.ids, vectors.embedding)

    rows, gaps = [], []
    with tempfile.TemporaryDirectory() as folder:
        layout = qdrant.EdgeVectorParams(collection.dimensions, qdrant.Distance.Cosine)
        shard = qdrant.EdgeShard.create(folder, qdrant.EdgeConfig(vectors=layout))
        points = [qdrant.Point(*pair) for pair in enumerate(vectors.embedding.tolist())]
        shard.update(qdrant.UpdateOperation.upsert_points(points))
        for request, strategy in _PAIRS.items():
            (theirs,) = simulate(in_qdrant(shard, vectors, request), truth, queries, Protocol())
            (ours,) = simulate(space.method(strategy), truth, queries, Protocol())
            gaps.append(np.abs((ours - theirs).mean(axis=0)).max())
            same = f"{np.count_nonzero(ours == theirs)} of {ours.size}"
            rows.append([request.__name__, theirs[:, -1].mean(), ours[:, -1].mean(), same])
        shard.close()
    print_table(
        f"R-precision on Corel5k over {len(queries)} queries, "
        f"beside qdrant-edge-py {version('qdrant-edge-py')}.",
        ["Strategy", "Qdrant, round 5", "Our form, round 5", "Pages that score the same"],
        rows,
    )
    if max(gaps) > _TOLERANCE:
        sys.exit(f"a mean differs by {max(gaps):.4f}")


if __name__ == "__main__":
    main()
