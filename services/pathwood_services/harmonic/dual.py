"""Dual learning on a graph of images, keywords and visual words (Li, Li and Fu).

Images are joined to their keywords and their visual words, and to nothing else:
`W = [[0, X], [Xᵀ, 0]]`. Marks on images and on keywords are clamped, the harmonic function fills in
the rest, and the same function chooses which images and keywords to ask about.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from pathwood_learning.arrays import Indices, Mask, SparseMatrix, Vector
from pathwood_learning.pool import LEADING_CANDIDATES, Asking, Pool, Ranking
from pathwood_services.harmonic import pseudo_marks
from pathwood_services.harmonic.pseudo_marks import PseudoMarks
from pathwood_services.harmonic.sampling import Mode, Sampling
from pathwood_services.harmonic.solver import solve_harmonic
from pathwood_services.harmonic.visual_words import describe

__all__ = ["BACKGROUND", "FAMILIES", "Mode", "Options", "PseudoMarks", "Sampling", "rank"]

BACKGROUND = 384
"""The background's images are the anchors of the visual words."""
FAMILIES = ("views", "colour", "texture", "shape")

# Weights are in units of one image's visual links, which add up to 1.
_LEAST_PULL = 1e-4
_KEYWORD_WEIGHT = 1.0
# Many relevant images carry a keyword that does not describe the search, so a no is weak evidence.
_REJECTED_KEYWORD_WEIGHT = 0.1
_DESCRIPTOR_WEIGHT = 0.2
# A mark's links count this many times, or the unjudged images around a word would drown it.
_MARK_WEIGHT = 10.0
_PSEUDO_MARK_VOTES = 0.2
_AGREEMENT_GAIN = 4.0
# The prior is a logistic curve on a scale from a usual item, 0, to the mean of the best, 1.
_BEST = 30
_PRIOR_SLOPE = 4.0
_PRIOR_MIDDLE = 0.5


@dataclass(frozen=True)
class Options:
    mode: Mode = Mode.INTERLEAVED
    keyword_share: float | None = None
    """In the interleaved mode, the part of a page's questions that are keywords. With None, the
    page has as many of each kind as were asked for."""
    keyword_share_from_counts: bool = False
    """Take that share to be the collection's ratio of keywords to images."""
    image_sampling: Sampling = Sampling.UNCERTAINTY
    keyword_sampling: Sampling = Sampling.CERTAINTY
    pseudo_marks: PseudoMarks = PseudoMarks.FAMILY_AGREEMENT
    prior_weight: float = 1.0
    """λ: an image's pull towards the plain query's score, where its visual words together pull
    with 1. At 0 the prior only settles what the pure harmonic function leaves open."""
    keywords_only: bool = False
    """Ask about keywords and never about images: the paper's baseline."""

    def __post_init__(self) -> None:
        if self.keyword_share is not None:
            if not 0 <= self.keyword_share <= 1:
                raise ValueError(f"keyword_share is {self.keyword_share}; give a value from 0 to 1")
            if self.keyword_share_from_counts:
                raise ValueError(
                    "keyword_share and keyword_share_from_counts are both set; set one"
                )
        if not 0 <= self.prior_weight <= 1000:
            raise ValueError(f"prior_weight is {self.prior_weight}; give a value from 0 to 1000")


def rank(pool: Pool, asking: Asking, options: Options, state: bytes) -> Ranking:
    """Score the pool's candidates and choose which images and keywords to judge next.

    `state` is that of the last round's ranking, or empty.
    """
    codebooks = {name: rows[pool.background] for name, rows in sorted(pool.features.items())}
    carried = pseudo_marks.unpack(state, list(codebooks.values()))
    images = slice(0, pool.candidates.stop)
    words = {name: describe(pool.features[name][images], codebooks[name]) for name in codebooks}
    weights, trusted = _weigh_families(pool, options.pseudo_marks)
    if options.pseudo_marks is PseudoMarks.GRAPH_SCORE:
        pseudo_marked = carried & np.concatenate([_net_votes(pool, w) >= 0 for w in words.values()])
    else:
        pseudo_marked = np.concatenate(
            [
                (_net_votes(pool, words[name]) > _PSEUDO_MARK_VOTES) & (name in trusted)
                for name in words
            ]
        )
    links = sparse.hstack(
        [_keyword_links(pool)[images], *(weights[name] * words[name] for name in words)],
        format="csr",
        dtype=np.float32,
    )
    prior, pull = _prior(pool), max(options.prior_weight, _LEAST_PULL)
    features = _solve_features(pool, links, pseudo_marked, prior, pull)
    # The harmonic equation itself, which holds for images outside the graph as well.
    edges = links[pool.candidates]
    means = (edges @ features + pull * prior[pool.candidates]) / (edges.sum(axis=1) + pull)
    scores = np.clip(means, 0, 1).astype(np.float32)

    keywords, visual = np.split(features, [len(pool.tag_grades)])
    questions, tag_questions = _ask(pool, asking, options, scores[:LEADING_CANDIDATES], keywords)
    if options.pseudo_marks is PseudoMarks.GRAPH_SCORE:
        state = pseudo_marks.pack(visual > pseudo_marks.THRESHOLD, codebooks.values())
        return Ranking(scores, questions, tag_questions, weights, state)
    return Ranking(scores, questions, tag_questions, weights)


def _nodes(pool: Pool) -> slice:
    return slice(0, len(pool.grades) + min(pool.candidate_count, LEADING_CANDIDATES))


def _weigh_families(pool: Pool, method: PseudoMarks) -> tuple[dict[str, float], set[str]]:
    """Each family's part in an image's visual links, and the families that earn pseudo-marks."""
    weights = {name: pool.view_weights.get(name, _DESCRIPTOR_WEIGHT) for name in pool.features}
    trusted = set()
    # Leaving one relevant mark out needs another, and sorting needs something to sort against.
    testable = (pool.grades > 0).sum() > 1 and (pool.grades < 0).any()
    if method is PseudoMarks.FAMILY_AGREEMENT and testable:
        for name, rows in pool.features.items():
            agreement = pseudo_marks.family_agreement(rows[pool.marks], pool.grades)
            weights[name] *= math.exp(_AGREEMENT_GAIN * agreement)
            if agreement > pseudo_marks.THRESHOLD:
                trusted.add(name)
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}, trusted


def _net_votes(pool: Pool, words: SparseMatrix) -> Vector:
    """How much more each word is used by the relevant marks than by the irrelevant."""
    return pool.grades @ words[pool.marks]


def _keyword_links(pool: Pool) -> SparseMatrix:
    """Confidences, scaled so that a rare keyword binds its images more tightly."""
    rarity = 1 - np.log1p(pool.tag_counts) / np.log(pool.collection_size + 2)
    weights = np.where(pool.tag_grades < 0, _REJECTED_KEYWORD_WEIGHT, _KEYWORD_WEIGHT)
    return sparse.csr_array(pool.tags.multiply(weights * np.maximum(rarity, 0.01)))


def _prior(pool: Pool) -> Vector:
    """(rows,) the plain query's score, as a rough chance of being relevant."""
    background = pool.affinity[pool.background]
    usual = np.median(background) if len(background) else 0
    best = np.sort(pool.affinity[_nodes(pool)])[-_BEST:].mean()
    place = (pool.affinity - usual) / max(best - usual, 1e-3)
    chances = special.expit(_PRIOR_SLOPE * (place - _PRIOR_MIDDLE))
    # Being unlike the irrelevant marks is no proof of relevance.
    return np.asarray(chances if (pool.grades > 0).any() else chances / 2, np.float32)


def _solve_features(
    pool: Pool, links: SparseMatrix, pseudo_marked: Mask, prior: Vector, pull: float
) -> Vector:
    """The harmonic function on the keywords and then the visual words."""
    nodes = _nodes(pool)
    strengths = np.ones(nodes.stop, np.float32)
    strengths[pool.marks] = _MARK_WEIGHT * np.abs(pool.grades)
    edges = sparse.diags_array(strengths) @ links[nodes]
    graph = sparse.block_array([[None, edges], [edges.T, None]], format="csr")
    marked = np.arange(nodes.stop) < len(pool.grades)
    clamped = np.concatenate([marked, pool.tag_grades != 0, pseudo_marked])
    keyword_marks = (1 + pool.tag_grades) / 2 * (pool.tag_grades != 0)
    values = np.concatenate(
        [pool.grades > 0, prior[nodes][~marked], keyword_marks, pseudo_marked], dtype=np.float32
    )
    pulls = np.full(len(values), _LEAST_PULL, np.float32)
    pulls[nodes] = pull
    return solve_harmonic(graph, clamped, values, pulls)[nodes.stop :]


def _ask(
    pool: Pool, asking: Asking, options: Options, images: Vector, keywords: Vector
) -> tuple[Indices, Indices]:
    # The count of marks is part of the seed, so that each round of a search draws afresh.
    random = np.random.default_rng(
        [abs(asking.seed), len(pool.grades), int(np.count_nonzero(pool.tag_grades))]
    )
    open_keywords = np.flatnonzero(
        (pool.tag_grades == 0) & (pool.tags[_nodes(pool)].sum(axis=0) > 0)
    )
    image_count, keyword_count = _split_page(pool, asking, options, len(open_keywords), random)
    chosen = options.keyword_sampling.choose(keywords[open_keywords], keyword_count, random)
    return options.image_sampling.choose(images, image_count, random), open_keywords[chosen]


def _split_page(
    pool: Pool, asking: Asking, options: Options, open_keywords: int, random: np.random.Generator
) -> tuple[int, int]:
    """How many images and how many keywords to ask about."""
    if asking.items == 0:
        return 0, 0
    if options.keywords_only:
        return 0, asking.tags
    room = asking.items + asking.tags
    vocabulary = pool.vocabulary_size
    if options.mode is Mode.KEYWORDS_FIRST:
        wanted = room
    elif options.mode is Mode.IMAGES_FIRST:
        images_due = min(vocabulary - int(np.count_nonzero(pool.rounds)), pool.candidate_count)
        wanted = room - int(np.clip(images_due, 0, room))
    elif options.keyword_share_from_counts or options.keyword_share is not None:
        share = options.keyword_share
        if share is None:
            share = min(vocabulary / max(pool.collection_size, 1), 1)
        # Rounding at random keeps the share right even at one question a round.
        wanted = int(room * share + random.random())
    else:
        return asking.items, asking.tags
    keywords = min(wanted, open_keywords)
    return room - keywords, keywords
