"""The one evaluator of tag completion: a seeded split, ranking measures and annotation F1."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from pathwood_learning.arrays import Indices, Mask, Matrix, SparseMatrix

CUTOFF = 10
_BATCH_CELLS = 1 << 21

Scorer: TypeAlias = Callable[[Indices], Matrix]
"""Gives the (rows, tags) scores of the rows that it is asked for. Higher is better."""


class Split(NamedTuple):
    known: SparseMatrix
    hidden: SparseMatrix


class RankingScores(NamedTuple):
    """Means over the images that have a hidden tag. All but `auc` look at the first ten places."""

    precision: float
    recall: float
    auc: float
    ndcg: float
    images: int


class AnnotationScores(NamedTuple):
    precision: float
    recall: float
    f1: float


def split_pairs(tags: SparseMatrix, seed: int) -> Split:
    """Hide each (image, tag) pair with probability 0.2."""
    return hide(tags, np.random.default_rng(seed).random(tags.nnz) < 0.2)


def hide(tags: SparseMatrix, hidden: Mask) -> Split:
    """Split `tags` by a mask over its stored entries."""
    split = Split(tags.copy(), tags.copy())
    split.known.data[hidden] = 0
    split.hidden.data[~hidden] = 0
    for part in split:
        part.eliminate_zeros()
    return split


def ranking_scores(scorer: Scorer, split: Split) -> RankingScores:
    """Rank the tags that each image is not known to have, and look for its hidden ones.

    Precision always divides by ten. Tied tags share their places evenly, so that no model gains
    from the order of the columns. AUC leaves out images for which every candidate is right.
    """
    judged = np.flatnonzero(np.diff(split.hidden.indptr))
    if not len(judged):
        raise ValueError(
            "no tag was held out, so there is nothing to score; use more tagged images"
        )
    places = np.arange(split.hidden.shape[1] + 1)
    gain_through = np.cumsum(np.where(places < CUTOFF, 1 / np.log2(places + 2), 0))
    gain_before = np.concatenate([[0], gain_through])
    sums = []
    for rows in row_batches(judged, split.hidden.shape[1]):
        hidden, known = split.hidden[rows], split.known[rows]
        counts = np.diff(hidden.indptr)
        owner = np.repeat(np.arange(len(rows)), counts)
        above, through = _places(scorer(rows), known, owner, hidden.indices.astype(np.intp))
        tied = through - above
        hits = np.bincount(owner, (through.clip(max=CUTOFF) - above.clip(max=CUTOFF)) / tied)
        gain = np.bincount(owner, (gain_before[through] - gain_before[above]) / tied)
        # Mann and Whitney: places lost, less those that hidden tags lose to one another.
        lost = np.bincount(owner, above + (tied - 1) / 2) - counts * (counts - 1) / 2
        pairs = counts * (hidden.shape[1] - np.diff(known.indptr) - counts)
        auc = 1 - lost / np.maximum(pairs, 1)
        sums.append([hits / CUTOFF, hits / counts, auc, gain / gain_before[counts], pairs > 0])
    precision, recall, auc, ndcg, has_wrong = np.concatenate(sums, axis=1)
    return RankingScores(
        float(precision.mean()),
        float(recall.mean()),
        float(np.average(auc, weights=has_wrong)) if has_wrong.any() else 1.0,
        float(ndcg.mean()),
        len(judged),
    )


def annotation_scores(scores: Matrix, truth: SparseMatrix, per_image: int = 5) -> AnnotationScores:
    """Give each image its best tags; F1 joins the mean precision and the mean recall of a tag.

    Tags that no image of `truth` carries are left out of the means.
    """
    chosen = np.zeros(scores.shape, np.bool_)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :per_image]
    np.put_along_axis(chosen, best, True, axis=1)
    actual = truth.toarray() > 0
    carried = actual.any(axis=0)
    right = (chosen & actual).sum(axis=0)[carried]
    precision = float(np.mean(right / np.maximum(chosen.sum(axis=0)[carried], 1)))
    recall = float(np.mean(right / actual.sum(axis=0)[carried]))
    f1 = 2 * precision * recall / (precision + recall) if right.any() else 0.0
    return AnnotationScores(precision, recall, f1)


def row_batches(rows: Indices, width: int) -> Iterator[Indices]:
    """Cut `rows` into batches whose dense scores, `width` a row, take a few megabytes."""
    size = max(1, _BATCH_CELLS // max(width, 1))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _places(
    scores: Matrix, known: SparseMatrix, rows: Indices, columns: Indices
) -> tuple[Indices, Indices]:
    """For each (row, column), count the candidates that score higher, and at least as high."""
    if np.isnan(scores).any():
        raise ValueError("a model gave NaN as a score")
    candidates = scores.copy()
    candidates[known.nonzero()] = np.nan  # It compares false with everything.
    above, through = np.empty((2, len(rows)), np.intp)
    for at in row_batches(np.arange(len(rows)), scores.shape[1]):
        rivals, own = candidates[rows[at]], scores[rows[at], columns[at], None]
        above[at] = (rivals > own).sum(axis=1, dtype=np.int32)
        through[at] = (rivals >= own).sum(axis=1, dtype=np.int32)
    return above, through
