"""What a ranker is given and what it answers, as arrays."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector

LEADING_CANDIDATES = 1500
"""Every round asks for at least this many. Rankers learn on, and ask about, these first ones alone,
so the further candidates of a long ranking change nothing."""


@functools.lru_cache(1024)
def no_tags(rows: int) -> SparseMatrix:
    """Making even an empty sparse matrix takes a noticeable part of a round."""
    return sparse.csr_array(np.empty((rows, 0), np.float32))


@dataclass(frozen=True)
class Pool:
    """The part of a collection that one round learns on.

    Rows come in three runs. *Marks* are the query's examples and everything judged so far; there
    is at least one. *Candidates* are the unjudged items to rank, by falling `affinity`; there may
    be none. The *background* is a seeded sample of the whole collection, the same in every round,
    which may repeat other rows.
    """

    features: Mapping[str, Matrix]
    """(rows, width) for each view or descriptor family asked for that the collection has.
    Rows have unit length, or are zero where an item lacks the family."""
    grades: Vector
    """(marks,) from -1, irrelevant, to 1, relevant. Never 0."""
    rounds: Indices
    """(marks,) the round in which each mark was given; 0 for the query's examples."""
    candidate_count: int
    affinity: Vector
    """(rows,) each row's score under the plain query that chose the candidates."""
    view_weights: Mapping[str, float]
    """How far the marks favour each view. The weights add up to 1."""
    tags: SparseMatrix
    """(rows, tags) each row's confidence in each tag; 1 for a tag that a person gave."""
    tag_grades: Vector
    """(tags,) like `grades`, with 0 for a tag that nobody has judged."""
    tag_counts: Indices
    """(tags,) how many items of the whole collection carry each tag."""
    collection_size: int
    vocabulary_size: int
    """How many distinct tags the whole collection has."""
    wording: Vector | None = None
    """(rows,) how well each row matches the query's words, from 0 to 1; None without words.
    Words also add one example, the mean of their best matches."""
    wording_share: float = 1.0
    """The share of the query's examples that are words."""
    wording_round: int = 0
    """The round in which words last joined the query."""

    @property
    def marks(self) -> slice:
        return slice(0, len(self.grades))

    @property
    def candidates(self) -> slice:
        return slice(len(self.grades), len(self.grades) + self.candidate_count)

    @property
    def background(self) -> slice:
        return slice(len(self.grades) + self.candidate_count, len(self.affinity))

    def mixed_views(self) -> Matrix:
        """Rows whose inner products are the weighted sum of the views' cosines."""
        if len(weights := self.view_weights.items()) == 1:
            return self.features[next(iter(self.view_weights))]
        return np.hstack([self.features[name] * np.float32(share**0.5) for name, share in weights])


@dataclass(frozen=True)
class Asking:
    """How many questions a page has room for, and the seed for any random choice among them."""

    items: int
    tags: int
    seed: int = 0


@dataclass(frozen=True)
class Ranking:
    """A ranker's answer to one pool."""

    scores: Vector
    """(candidates,) from 0 to 1, higher for more relevant, with 0.5 as the dividing line."""
    questions: Indices
    """Positions among the candidates to judge next, most useful first."""
    tag_questions: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """Columns of `Pool.tags` to judge next, most useful first."""
    feature_weights: Mapping[str, float] = field(default_factory=dict)
    """The views or descriptor families that the ranking leans on; they add up to 1."""
    state: bytes = b""
    """Whatever the ranker wants back in the next round."""
