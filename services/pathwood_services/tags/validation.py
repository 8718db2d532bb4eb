"""Held-out images, on which experts are compared, blended and calibrated.

Each image is asked about several times, with a random part of its tags known. One list in ten is
left complete, so that a model also learns what a list that lacks nothing looks like. The fits see a
shortlist of each row: its hidden and best-scored tags, and a weighted sample of the others.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from pathwood_learning.arrays import Indices, Mask, Matrix, SparseMatrix, Vector
from pathwood_learning.tag_metrics import Split, hide, ranking_scores, row_batches, split_pairs
from pathwood_services.tags.blend import Experts, Signal, Situation
from pathwood_services.tags.calibration import (
    LEAST_EXPONENT,
    LEAST_SCORE,
    LONGEST_LIST,
    Calibration,
    least_confidences,
)
from pathwood_services.tags.experts import TagLists
from pathwood_services.tags.lessons import Report

_CELLS = 1 << 22
_QUESTIONS = 200, 4000
_MOST_DRAWS = 8
_COMPLETE_SHARE = 0.1
_SHORTLIST = 48
_LEAST_WEIGHT = 0.01
# As many images' worth of belief in the default of each parameter.
_PRIOR_STRENGTH = 0.5

Doubles: TypeAlias = NDArray[np.float64]


def questions_for(tags: int) -> int:
    """How many rows of scores a validation can afford."""
    return int(np.clip(_CELLS // tags, *_QUESTIONS))


class _Lists(NamedTuple):
    images: Indices
    split: Split


class _Questions(NamedTuple):
    split: Split
    signals: Callable[[Indices], NDArray[np.float32]]
    """Gives the (signals, rows, tags) of some rows."""
    draws: int
    """How often each image is asked about."""


class _Shortlist(NamedTuple):
    used: Indices
    """The signals that take part."""
    signals: NDArray[np.float32]
    """(used, rows, shortlisted tags)"""
    priors: Doubles
    right: Matrix
    counts: Matrix
    """How many tags each stands for; 0 for a known one."""
    sizes: Indices
    draws: int

    def softmax(self, weights: Doubles) -> tuple[Matrix, Matrix, Matrix]:
        """The logarithms and roots of the shares, and the (rows, 1) logarithms of the totals."""
        scores = np.tensordot(weights.astype(np.float32), self.signals, 1)
        scores[self.counts == 0] = LEAST_SCORE
        peaks = scores.max(axis=1, keepdims=True)
        scores -= peaks
        roots = np.exp(np.maximum(scores / 2, LEAST_EXPONENT))
        totals = np.maximum(np.vecdot(roots, roots * self.counts), 1)[:, None]
        return scores - np.log(totals), roots / np.sqrt(totals), np.log(totals) + peaks


class Validation:
    def __init__(
        self, tags: SparseMatrix, embeddings: Matrix | None, use_popularity: bool, seed: int
    ) -> None:
        """Popularity always ranks for a blank image; `use_popularity` lets it join the experts."""
        self._embeddings = embeddings
        self._use_popularity = use_popularity
        self._seed = seed
        self._tags = tags
        images = tags.shape[0]
        self._draws = min(_MOST_DRAWS, math.ceil(questions_for(tags.shape[1]) / max(images, 1)))
        random = np.random.default_rng(seed)
        asked = np.tile(np.arange(images), self._draws)
        complete = random.random(len(asked)) < _COMPLETE_SHARE
        kept = complete | (np.diff(tags.indptr)[asked] > 1)
        self._incomplete = _Lists(
            asked[kept], _random_parts(tags[asked[kept]], complete[kept], random)
        )
        known, hidden = split_pairs(tags[asked], seed)
        left = np.flatnonzero(np.diff(known.indptr))
        self._mostly_complete = _Lists(asked[left], Split(known[left], hidden[left]))

    def loss(self, experts: Experts) -> float:
        """The negative log-likelihood of hidden tags under the best blend, from tags alone."""
        return _fit_blend(self._shortlist(experts, Situation.TAGS))[1]

    def ndcg(self, experts: Experts, signal: Signal) -> float:
        """How well one regression ranks hidden tags by itself; 0 if there are none to find."""
        situation = Situation.PIXELS if signal is Signal.PIXELS else Situation.TAGS
        split, signals, _ = self._ask(experts, situation)
        if not split.hidden.nnz:
            return 0.0
        return ranking_scores(lambda rows: signals(rows)[signal], split).ndcg

    def calibrate(self, experts: Experts, untagged_share: float, report: Report) -> Calibration:
        """Thresholds are for a whole collection like this one, with its share of untagged images.

        Most lists of a collection lack little or nothing, so a promise of precision is measured on
        the 4:1 split, and not on the shorter lists that the confidences are fitted to.
        """
        served = Situation.PIXELS if experts.see_pixels else Situation.BLANK
        weights = np.zeros((served + 2, len(Signal)), np.float32)
        name_line = np.zeros(2, np.float32)
        curves, judged = [], []
        for situation in map(Situation, range(len(weights))):
            report(situation / len(weights))
            shortlist = self._shortlist(experts, situation)
            weights[situation, shortlist.used] = fitted = _fit_blend(shortlist)[0]
            curves.append(_fit_curve(shortlist, fitted))
            if experts.names and situation == Situation.PIXELS:
                name_line[:] = _fit_name_line(shortlist)
            if situation >= served:
                shortlist = self._shortlist(experts, situation, self._mostly_complete)
                confidences = _follow_curve(shortlist, fitted, curves[-1])
                share = 1 - untagged_share if situation & Situation.TAGS else untagged_share
                scale = max(share, 0.01) / max(len(shortlist.sizes), 1)
                candidates = shortlist.counts > 0
                weight = scale * shortlist.counts[candidates]
                judged.append(np.stack([confidences, shortlist.right[candidates], weight]))
        confidences, right, counts = np.concatenate(judged, axis=1)
        table = np.array(curves, np.float32)
        return Calibration(
            weights,
            table[:, :3].copy(),
            table[:, 3:].copy(),
            name_line,
            least_confidences(confidences, right, counts),
        )

    def _ask(
        self, experts: Experts, situation: Situation, lists: _Lists | None = None
    ) -> _Questions:
        if situation & Situation.TAGS:
            (asked, split), draws = lists or self._incomplete, self._draws
        else:
            asked, draws = np.arange(self._tags.shape[0]), 1
            split = hide(self._tags, np.ones(self._tags.nnz, np.bool_))
        embeddings = self._embeddings if situation & Situation.PIXELS else None
        if embeddings is not None:
            pictured = np.flatnonzero(np.any(embeddings[asked], axis=1))
            asked, split = asked[pictured], Split(split.known[pictured], split.hidden[pictured])

        def signals(rows: Indices) -> NDArray[np.float32]:
            sight = experts.look(None if embeddings is None else embeddings[asked[rows]], len(rows))
            return experts.signals(TagLists.of(split.known[rows]), sight)

        return _Questions(split, signals, draws)

    def _shortlist(
        self, experts: Experts, situation: Situation, lists: _Lists | None = None
    ) -> _Shortlist:
        (known, hidden), signals, draws = self._ask(experts, situation, lists)
        priors = experts.default_weights(situation)
        if not self._use_popularity and np.count_nonzero(priors) > 1:
            priors[Signal.POPULARITY] = 0
        used = np.flatnonzero(priors)
        rows, tags = known.shape
        random, shape = np.random.default_rng(self._seed), (rows, min(tags, 2 * _SHORTLIST))
        shortlist = _Shortlist(
            used,
            np.empty((len(used), *shape), np.float32),
            priors[used].astype(np.float64),
            np.empty(shape, np.float32),
            np.empty(shape, np.float32),
            np.diff(known.indptr).astype(np.intp),
            draws,
        )
        for batch in row_batches(np.arange(rows), len(Signal) * tags):
            values = signals(batch)[used]
            claims = np.tensordot(priors[used], values, 1)
            claims[hidden[batch].nonzero()], claims[known[batch].nonzero()] = np.inf, -np.inf
            columns, counts = _best_and_sample(claims, random)
            claims = np.take_along_axis(claims, columns, axis=1)
            shortlist.signals[:, batch] = np.take_along_axis(values, columns[None], axis=2)
            shortlist.right[batch] = claims == np.inf
            shortlist.counts[batch] = counts * (claims > -np.inf)
        return shortlist


def _random_parts(tags: SparseMatrix, complete: Mask, random: np.random.Generator) -> Split:
    """Keep known all of a `complete` row, and from one to all but one of the tags of another."""
    sizes = np.diff(tags.indptr)
    kept = np.where(complete, sizes, random.integers(1, np.maximum(sizes, 2)))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    places = np.argsort(owners + random.random(tags.nnz)) - tags.indptr[owners]
    return hide(tags, places >= kept[owners])


def _best_and_sample(claims: Matrix, random: np.random.Generator) -> tuple[Indices, Vector]:
    """Choose columns for each row, and say how many tags each of its places stands for."""
    rows, tags = claims.shape
    if tags <= 2 * _SHORTLIST:
        return np.tile(np.arange(tags), (rows, 1)), np.ones(tags, np.float32)
    order = np.argpartition(-claims, _SHORTLIST, axis=1)
    sample = np.take_along_axis(order, random.integers(_SHORTLIST, tags, (rows, _SHORTLIST)), 1)
    counts = np.repeat(np.array([1, tags / _SHORTLIST - 1], np.float32), _SHORTLIST)
    return np.hstack([order[:, :_SHORTLIST], sample]), counts


def _fit_blend(shortlist: _Shortlist) -> tuple[Doubles, float]:
    wanted = shortlist.right * shortlist.counts / shortlist.draws
    missing = wanted.sum(axis=1, keepdims=True)
    observed = np.tensordot(shortlist.signals, wanted, 2)

    def objective(weights: Doubles) -> tuple[float, Doubles]:
        _, roots, log_totals = shortlist.softmax(weights)
        expected = roots**2 * shortlist.counts * missing
        loss = np.sum(missing * log_totals, dtype=np.float64) - weights @ observed
        return float(loss), np.tensordot(shortlist.signals, expected, 2) - observed

    # Experts count popularity already, so beside them it may have to be taken away.
    corrects = (shortlist.used == Signal.POPULARITY) & (len(shortlist.used) > 1)
    lowest = [None if free else _LEAST_WEIGHT for free in corrects]
    return _minimise(objective, shortlist.priors, lowest, missing.sum())


def _fit_curve(shortlist: _Shortlist, weights: Doubles) -> Doubles:
    """Fit one situation's three slopes, and its intercept for each length of list."""
    logarithms, roots, log_totals = shortlist.softmax(weights)
    rows, places = np.nonzero(shortlist.counts)
    totals = log_totals[rows, 0]
    usual_total = totals.mean() if len(totals) else 0.0
    # Each length shifts all longer lists too, so one that was never seen copies its neighbour.
    lengths = np.arange(LONGEST_LIST + 1)[:, None] <= shortlist.sizes[rows]
    features = np.vstack(
        [
            logarithms[rows, places],
            roots[rows, places],
            totals - usual_total,
            lengths,
        ]
    )
    priors = np.zeros(len(features))
    priors[0] = 1
    lowest = [_LEAST_WEIGHT, 0.0] + [None] * (len(features) - 2)
    fitted = _fit_logistic(features, shortlist, priors, lowest)
    intercepts = fitted[3:].cumsum() - fitted[2] * usual_total
    return np.concatenate([fitted[:3], intercepts])


def _follow_curve(shortlist: _Shortlist, weights: Doubles, curve: Doubles) -> Doubles:
    """The confidence in each candidate."""
    terms = zip(curve, shortlist.softmax(weights), strict=False)
    intercepts = curve[3 + np.minimum(shortlist.sizes, LONGEST_LIST), None]
    odds = sum((slope * term for slope, term in terms), intercepts)
    confidences: Doubles = special.expit(odds[shortlist.counts > 0])
    return confidences


def _fit_name_line(shortlist: _Shortlist) -> Doubles:
    """Learn from the tags that images do carry how far a name alone can be trusted."""
    scores = shortlist.signals[-1][shortlist.counts > 0]
    features = np.vstack([scores, np.ones_like(scores)])
    return _fit_logistic(features, shortlist, np.array([1.5, -5.0]), [_LEAST_WEIGHT, None])


def _fit_logistic(
    features: Matrix, shortlist: _Shortlist, priors: Doubles, lowest: list[float | None]
) -> Doubles:
    """`features` has a column for each candidate of the shortlist."""
    candidates = shortlist.counts > 0
    right, counts = shortlist.right[candidates], shortlist.counts[candidates] / shortlist.draws

    def objective(coefficients: Doubles) -> tuple[float, Doubles]:
        odds = coefficients.astype(np.float32) @ features
        softplus = np.maximum(odds, 0) + np.log(1 + np.exp(-np.abs(odds)))
        loss = np.sum(counts * (softplus - right * odds), dtype=np.float64)
        return float(loss), features @ (counts * (np.exp(odds - softplus) - right))

    return _minimise(objective, priors, lowest, float(counts @ right))[0]


def _minimise(
    objective: Callable[[Doubles], tuple[float, Doubles]],
    priors: Doubles,
    lowest: Sequence[float | None],
    evidence: float,
) -> tuple[Doubles, float]:
    """Minimise a sum over `evidence` hidden tags, drawn towards `priors`; give its mean too."""
    scale = 1 / (1 + float(evidence))

    def penalised(parameters: Doubles) -> tuple[float, Doubles]:
        loss, gradient = objective(parameters)
        pull = _PRIOR_STRENGTH * (parameters - priors)
        return scale * (loss + float(pull @ (parameters - priors)) / 2), scale * (gradient + pull)

    bounds = [(low, None) for low in lowest]
    result = optimize.minimize(
        penalised, priors, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6
    )
    return result.x, float(result.fun)
