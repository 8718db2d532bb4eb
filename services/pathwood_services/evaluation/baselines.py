"""The peers' ways of ranking from marks, on exact cosines, so that no index's recall harms them.

`benchmarks/qdrant_check.py` compares these forms of Qdrant's strategies with Qdrant itself.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.svm import SVC

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector
from pathwood_learning.ordering import best_first
from pathwood_services.evaluation.simulation import Method, Offer, Protocol, Search
from pathwood_services.evaluation.truth import Query

_CACHED_COSINES = 1 << 25
_SVM_PENALTY = 100.0


class Marked(NamedTuple):
    """The example and the marks so far."""

    rows: Indices
    """Their positions among the items, the example's first."""
    relevant: Mask
    cosines: Matrix
    """(marks, items)"""


class Verdict(NamedTuple):
    scores: Vector
    usefulness: Vector | None = None
    """Which items to ask about. With None, it asks about its best results."""


Strategy: TypeAlias = Callable[[Marked], Verdict]


def no_feedback(marked: Marked) -> Verdict:
    return Verdict(marked.cosines[0])


def rocchio(weight: float) -> Strategy:
    """`mean P − weight · mean N`, which Qdrant's relevance-feedback query is for yes and no."""

    def strategy(marked: Marked) -> Verdict:
        yes, no = marked.relevant, ~marked.relevant
        shares = yes / yes.sum() - weight * no / max(no.sum(), 1)
        return Verdict(shares.astype(np.float32) @ marked.cosines)

    return strategy


average_vector = rocchio(0.5)
"""Qdrant searches for `2 · mean P − mean N`."""


def sum_scores(marked: Marked) -> Verdict:
    return Verdict(np.where(marked.relevant, 1, -1).astype(np.float32) @ marked.cosines)


def best_score(marked: Marked) -> Verdict:
    """The cosine to the nearest relevant mark. Items that are nearer an irrelevant one go last."""
    nearest_yes = marked.cosines[marked.relevant].max(axis=0)
    nearest_no = marked.cosines[~marked.relevant].max(axis=0, initial=-np.inf)
    return Verdict(np.where(nearest_yes > nearest_no, 1 + nearest_yes, -1 - nearest_no))


def svm_active(gamma: float) -> Strategy:
    """An SVM with a Gaussian kernel, which asks about the items nearest to its boundary."""

    def strategy(marked: Marked) -> Verdict:
        if marked.relevant.all():
            return average_vector(marked)
        kernel = np.exp(2 * gamma * (marked.cosines - 1))
        machine = SVC(C=_SVM_PENALTY, kernel="precomputed")
        machine.fit(kernel[:, marked.rows], marked.relevant)
        margins = machine.dual_coef_[0] @ kernel[machine.support_] + machine.intercept_[0]
        return Verdict(margins, -np.abs(margins))

    return strategy


class Space:
    """Items as unit vectors, on which strategies become methods."""

    def __init__(self, ids: Sequence[str], vectors: Matrix) -> None:
        self._ids = np.array(ids, object)
        self._rows = {item: row for row, item in enumerate(ids)}
        # Tuning replays the same searches many times, with much the same marks.
        cache = lru_cache(_CACHED_COSINES // len(ids))
        self._cosines = cache(lambda row: vectors @ vectors[row])

    def method(self, strategy: Strategy) -> Method:
        def search(query: Query, protocol: Protocol, depth: int) -> Search:
            if query.item is None:
                raise ValueError("a baseline needs an item as its example")
            relevant, irrelevant = [query.item], list[str]()
            while True:
                rows = np.array([self._rows[item] for item in relevant + irrelevant])
                cosines = np.array([self._cosines(row) for row in rows.tolist()])
                verdict = strategy(Marked(rows, np.arange(len(rows)) < len(relevant), cosines))
                useful = verdict.scores if verdict.usefulness is None else verdict.usefulness
                marks = yield Offer(
                    self._best(verdict.scores, rows, depth),
                    self._best(useful, rows, protocol.page_size),
                )
                relevant += marks["relevant"]
                irrelevant += marks["irrelevant"]

        return search

    def _best(self, scores: Vector, marked: Indices, count: int) -> list[str]:
        unmarked = scores.copy()
        unmarked[marked] = -np.inf
        best = best_first(unmarked, min(count, len(scores) - len(marked)), self._ids.__getitem__)
        return list(self._ids[best])
