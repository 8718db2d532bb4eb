"""The one evaluator: it plays every method, ours or a peer's, against the same simulated user."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pathwood import Collection
from pathwood_services.evaluation.metrics import R_PRECISION, Metric
from pathwood_services.evaluation.truth import Query, Truth
from pathwood_services.evaluation.user import Marks, SimulatedUser

# Even an evaluation that is killed leaves no session for longer than this.
_SESSION_SECONDS = 600


@dataclass(frozen=True)
class Protocol:
    rounds: int = 5
    page_size: int = 10
    """Items that the user marks in a round."""
    keywords: int = 2
    """Tags that the user marks in a round, at most."""
    wrong: float = 0.0
    seed: int = 0


class Offer(NamedTuple):
    """A method's page: its best unmarked items, and what it asks about."""

    results: Sequence[str]
    to_judge: Sequence[str]
    tags_to_judge: Sequence[str] = ()


Search: TypeAlias = Generator[Offer, Marks, None]
"""Yields its first page, and then the next one for each round of marks that it is sent."""
Method: TypeAlias = Callable[[Query, Protocol, int], Search]
"""Starts a search whose pages have the given number of results."""
Scores: TypeAlias = NDArray[np.float64]


def served(collection: Collection, method: str, options: Mapping[str, Any] | None = None) -> Method:
    """One of Pathwood's methods, in a session that is deleted when the search is closed."""

    def search(query: Query, protocol: Protocol, depth: int) -> Search:
        session = collection.start_session(
            item=query.item,
            text=query.text,
            method=method,
            options=options,
            page_size=depth,
            to_judge=protocol.page_size,
            tags_to_judge=protocol.keywords,
            seed=protocol.seed,
            ttl=_SESSION_SECONDS,
        )
        try:
            while True:
                page = session.page
                marks = yield Offer(
                    [hit.id for hit in page.results],
                    [hit.id for hit in page.to_judge],
                    page.tags_to_judge,
                )
                if any(marks.values()):
                    session.mark(**marks)
        finally:
            session.delete()

    return search


def simulate(
    method: Method,
    truth: Truth,
    queries: Sequence[Query],
    protocol: Protocol,
    metrics: Sequence[Metric] = (R_PRECISION,),
) -> Scores:
    """(metrics, queries, 1 + rounds) scores, from before the first marks to after the last."""
    users = (SimulatedUser(truth, query, protocol.wrong, protocol.seed) for query in queries)
    return np.array([_play(method, user, protocol, metrics) for user in users]).transpose(2, 0, 1)


def _play(
    method: Method, user: SimulatedUser, protocol: Protocol, metrics: Sequence[Metric]
) -> list[list[float]]:
    query = user.query
    accepted = [] if query.item is None else [query.item]
    depth = max(metric.depth(query.wanted) for metric in metrics)

    def score(offer: Offer) -> list[float]:
        return [metric.score(accepted, offer.results, query.wanted) for metric in metrics]

    with closing(method(query, protocol, depth)) as search:
        offer = next(search)
        scores = [score(offer)]
        for _ in range(protocol.rounds):
            marks = user.judge(offer.to_judge, offer.tags_to_judge)
            accepted += marks["relevant"]
            offer = search.send(marks)
            scores.append(score(offer))
    return scores
