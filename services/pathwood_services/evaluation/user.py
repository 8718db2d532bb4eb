"""A user who wants one class of items, and marks whatever a page asks about.

user = SimulatedUser(truth, query)
session = collection.start_session(item=query.item)
session.mark(**user.judge(session.page.to_judge, session.page.tags_to_judge))
user.precision(session.ranking(limit=len(query.wanted)))
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from pathwood import Hit
from pathwood.inputs import as_id
from pathwood_services.evaluation.truth import Query, Truth


class Marks(TypedDict):
    """The keyword arguments of `Session.mark`."""

    relevant: list[str]
    irrelevant: list[str]
    relevant_tags: list[str]
    irrelevant_tags: list[str]


@dataclass(frozen=True)
class SimulatedUser:
    truth: Truth
    query: Query
    wrong: float = 0.0
    """The share of marks that are given the wrong way round."""
    seed: int = 0

    def judge(self, items: Iterable[str | Hit], tags: Iterable[str] = ()) -> Marks:
        """A tag is relevant when most of the items that carry it are."""
        marks = Marks(relevant=[], irrelevant=[], relevant_tags=[], irrelevant_tags=[])
        wanted = self.query.wanted
        for item in map(as_id, items):
            says_yes = (item in wanted) != self._errs_on("item", item)
            (marks["relevant"] if says_yes else marks["irrelevant"]).append(item)
        for tag in tags:
            carriers = self.truth.carriers[tag]
            says_yes = (2 * len(carriers & wanted) > len(carriers)) != self._errs_on("tag", tag)
            (marks["relevant_tags"] if says_yes else marks["irrelevant_tags"]).append(tag)
        return marks

    def precision(self, hits: Sequence[Hit]) -> float:
        """The share of these hits that the user wants."""
        return sum(hit.id in self.query.wanted for hit in hits) / max(len(hits), 1)

    def _errs_on(self, kind: str, name: str) -> bool:
        if not self.wrong:
            return False
        # Drawn from the names, so that every method meets the same mistakes.
        key = repr((self.seed, self.query.item, self.query.text, kind, name))
        return random.Random(key).random() < self.wrong
