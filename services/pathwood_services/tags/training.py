"""Trains a completer: choose settings on held-out images, calibrate there, then learn from all."""

import math
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix
from pathwood_learning.tag_metrics import ranking_scores, split_pairs
from pathwood_services.tags.blend import Experts, Signal
from pathwood_services.tags.completer import Completer
from pathwood_services.tags.ease import Cooccurrence
from pathwood_services.tags.experts import Factors, Names
from pathwood_services.tags.factorisation import Descent, Factorisation
from pathwood_services.tags.lessons import Lessons, Report, part
from pathwood_services.tags.network import Network
from pathwood_services.tags.pixels import PixelRegression, standardised_names
from pathwood_services.tags.validation import Validation, questions_for

_PROGRESS_STEPS = 1000
_VALIDATION_SHARE = 0.15
_LINK_RIDGE = 10.0
_PIXEL_RIDGE = 0.3
_RIDGE_FACTOR = 3
_MOST_RIDGE_STEPS = 5
_CHECK_SPACING = 1.4
_LEAST_GAIN = 0.002
_NAMED_SAMPLE = 2000


class ModelKind(StrEnum):
    AUTO = "auto"
    BPR = "bpr"
    FUNKSVD = "funksvd"
    EASE = "ease"


_DESCENTS = {
    ModelKind.AUTO: Descent(factors=128, epochs=100, learning_rate=0.1, regularisation=0.005),
    ModelKind.BPR: Descent(factors=64, epochs=300, learning_rate=0.1, regularisation=0.005),
    ModelKind.FUNKSVD: Descent(factors=64, epochs=100, learning_rate=0.02, regularisation=0.05),
}


@dataclass(frozen=True)
class Corpus:
    given: SparseMatrix
    """(images, tags): confidences in (0, 1]. Rows and columns may be empty."""
    rejected: SparseMatrix
    """The pairs that people checked and found absent."""
    embeddings: Matrix | None = None
    """A unit row for each image, or zeros for one that has no pixels."""
    name_vectors: Matrix | None = None
    """A unit row for each tag, in the embeddings' space."""


@dataclass(frozen=True)
class Options:
    """None takes the model's default. For `auto` the settings are those of its network."""

    model: ModelKind = ModelKind.AUTO
    seed: int = 0
    factors: int | None = None
    epochs: int | None = None
    """The most to run; training stops sooner once validation stops improving."""
    learning_rate: float | None = None
    regularisation: float | None = None
    """For `ease` this is the ridge, which is otherwise chosen on validation."""

    def __post_init__(self) -> None:
        if self.model not in list(ModelKind):
            raise ValueError(f"model must be one of {', '.join(ModelKind)}, not {self.model!r}")
        for name, least, most in (
            ("seed", 0, 2**64 - 1),
            ("factors", 1, 512),
            ("epochs", 1, 10_000),
            ("learning_rate", 1e-9, 1e9),
            ("regularisation", 0, 1e9),
        ):
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise ValueError(f"{name} must be from {least} to {most}, not {value}")
        for name in "factors", "epochs", "learning_rate":
            if self.model == ModelKind.EASE and getattr(self, name) is not None:
                raise ValueError(f"{name} does not apply to ease, which is solved in one step")


def train(
    corpus: Corpus, options: Options, progress: Callable[[int, int], None], threads: int
) -> Completer:
    """Train on `threads` threads, whose number does not change the result.

    `progress(done, total)` is called often and from this thread; it may raise to cancel.
    """
    if options.model != ModelKind.AUTO or corpus.embeddings is None or not corpus.embeddings.any():
        corpus = replace(corpus, embeddings=None, name_vectors=None)

    def report(done: float) -> None:
        progress(int(done * _PROGRESS_STEPS), _PROGRESS_STEPS)

    report(0)
    # BLAS splits its sums by the number of its threads, which would change the last bits.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        completer = _Training(corpus, options, pool).run(report)
    report(1)
    return completer


class _Stepwise(Protocol):
    epochs: int
    first_check: int
    """The epochs that it needs before validation can tell anything."""
    growth: float
    """The epochs in all, as a multiple of those run before the held-out images are let in."""

    def study(self, lessons: Lessons) -> None: ...
    def run_epoch(self, report: Report) -> None: ...
    def expert(self) -> Factors: ...


class _Training:
    def __init__(self, corpus: Corpus, options: Options, threads: Executor) -> None:
        self._corpus = corpus
        self._options = options
        self._threads = threads
        self._all = _shuffled(corpus, options.seed)
        _check_learnable(self._all, corpus)
        images, tags = self._all.given.shape
        held_out = min(int(_VALIDATION_SHARE * images + 0.5), questions_for(tags))
        self._part = self._all.first(images - held_out)
        if not self._part.has_pairs and self._all.has_pairs:
            self._part = self._all
        held = self._all.rows[len(self._part.rows) :]
        self._held = held[np.diff(corpus.given.indptr)[held] > 0]
        self._held_embeddings = None if corpus.embeddings is None else corpus.embeddings[self._held]
        self._validation = Validation(
            corpus.given[self._held].sign(),
            self._held_embeddings,
            options.model in (ModelKind.AUTO, ModelKind.BPR),
            options.seed,
        )
        self._metrics = {"validation_images": float(len(self._held))}

    def run(self, report: Report) -> Completer:
        trial = Experts(self._part.popularity, names=self._names())
        final = replace(trial, popularity=self._all.popularity)
        model = self._options.model
        stages = {
            self._add_links: model in (ModelKind.AUTO, ModelKind.EASE) and self._all.has_pairs,
            self._add_pixels: self._learns_from_pixels(),
            self._add_factors: model != ModelKind.EASE and self._all.has_pairs,
        }
        wanted = [stage for stage in stages if stages[stage]]
        for at, stage in enumerate(wanted):
            span = part(report, 0.9 * at / len(wanted), 0.9 * (at + 1) / len(wanted))
            trial, final = stage(trial, final, span)

        untagged = float(np.mean(np.diff(self._corpus.given.indptr) == 0))
        calibration = self._validation.calibrate(trial, untagged, part(report, 0.9, 1))
        uncarried = np.flatnonzero(self._all.carriers == 0)
        self._score(Completer(trial, calibration, uncarried, {}))
        return Completer(final, calibration, uncarried, self._metrics)

    def _names(self) -> Names | None:
        embeddings, names = self._corpus.embeddings, self._corpus.name_vectors
        if embeddings is None or names is None:
            return None
        pictured = np.flatnonzero(embeddings.any(axis=1))
        sample = pictured[:: math.ceil(len(pictured) / _NAMED_SAMPLE)]
        return standardised_names(names, embeddings[sample])

    def _learns_from_pixels(self) -> bool:
        embeddings = self._corpus.embeddings
        if embeddings is None or not self._part.given.nnz:
            return False
        return bool(np.any(embeddings, axis=1)[self._part.rows].any())

    def _add_links(self, trial: Experts, final: Experts, report: Report) -> tuple[Experts, Experts]:
        ridge = self._options.regularisation if self._options.model == ModelKind.EASE else None
        counts = Cooccurrence(self._part, part(report, 0, 0.2))
        if ridge is None:
            ridge, trial = self._choose_ridge(
                lambda ridge: replace(trial, links=counts.solve(ridge)),
                Signal.LINKS,
                _LINK_RIDGE,
                part(report, 0.2, 0.7),
            )
        else:
            trial = replace(trial, links=counts.solve(ridge))
        self._metrics["ridge"] = ridge
        links = Cooccurrence(self._all, part(report, 0.7, 0.9)).solve(ridge)
        return trial, replace(final, links=links)

    def _add_pixels(
        self, trial: Experts, final: Experts, report: Report
    ) -> tuple[Experts, Experts]:
        embeddings = self._corpus.embeddings
        assert embeddings is not None
        regression = PixelRegression(self._part, embeddings, part(report, 0, 0.2))
        ridge, trial = self._choose_ridge(
            lambda ridge: replace(
                trial, landmarks=regression.landmarks, pixels=regression.solve(ridge)
            ),
            Signal.PIXELS,
            _PIXEL_RIDGE,
            part(report, 0.2, 0.7),
        )
        self._metrics["pixel_ridge"] = ridge
        regression = PixelRegression(self._all, embeddings, part(report, 0.7, 0.8))
        pixels = regression.solve_with_leverages(ridge, part(report, 0.8, 1))
        return trial, replace(final, landmarks=regression.landmarks, pixels=pixels)

    def _choose_ridge(
        self, solve: Callable[[float], Experts], signal: Signal, ridge: float, report: Report
    ) -> tuple[float, Experts]:
        """Walk up from `ridge`, or failing that down, for as long as validation improves."""
        best = solve(ridge)
        highest, factor = self._validation.ndcg(best, signal), float(_RIDGE_FACTOR)
        for step in range(_MOST_RIDGE_STEPS):
            report(step / _MOST_RIDGE_STEPS)
            experts = solve(ridge * factor)
            if (ndcg := self._validation.ndcg(experts, signal)) > highest + _LEAST_GAIN:
                ridge, best, highest = ridge * factor, experts, ndcg
            elif step == 0:
                factor = 1 / factor
            else:
                break
        return ridge, best

    def _add_factors(
        self, trial: Experts, final: Experts, report: Report
    ) -> tuple[Experts, Experts]:
        """Run epochs until validation stops improving, and then more on all images."""
        options = self._options
        settings = {field.name: getattr(options, field.name) for field in fields(Descent)}
        descent = replace(
            _DESCENTS[options.model], **{k: v for k, v in settings.items() if v is not None}
        )
        learner: _Stepwise
        if options.model == ModelKind.AUTO:
            learner = Network(self._part, descent, options.seed)
        else:
            pairwise = options.model == ModelKind.BPR
            learner = Factorisation(self._all, descent, options.seed, self._threads, pairwise)
            learner.study(self._part)

        def run_until(epochs: int) -> None:
            while (done := learner.epochs) < epochs:
                learner.run_epoch(part(report, done / descent.epochs, (done + 1) / descent.epochs))

        most = max(1, int(descent.epochs / learner.growth))
        check, least, misses = learner.first_check, math.inf, 0
        while check < most and misses < 2:
            run_until(check)
            loss = self._validation.loss(Experts(trial.popularity, factors=learner.expert()))
            misses = misses + 1 if loss > least - _LEAST_GAIN else 0
            check, least = math.ceil(check * _CHECK_SPACING), min(least, loss)
        if misses < 2:
            run_until(most)
        trial = replace(trial, factors=learner.expert())
        learner.study(self._all)
        run_until(min(descent.epochs, math.ceil(learner.epochs * learner.growth)))
        self._metrics["epochs"] = learner.epochs
        return trial, replace(final, factors=learner.expert())

    def _score(self, completer: Completer) -> None:
        """Record how a model that never saw the held-out images does on their 4:1 split."""
        split = split_pairs(self._corpus.given[self._held], self._options.seed)
        embeddings = self._held_embeddings

        def scorer(rows: Indices) -> Matrix:
            seen = None if embeddings is None else embeddings[rows]
            return completer.confidences(split.known[rows], seen)

        if split.hidden.nnz:
            scores = ranking_scores(scorer, split)
            self._metrics |= {
                "ndcg": scores.ndcg,
                "precision": scores.precision,
                "recall": scores.recall,
                "auc": scores.auc,
            }


def _shuffled(corpus: Corpus, seed: int) -> Lessons:
    judged = np.diff(corpus.given.indptr) + np.diff(corpus.rejected.indptr) > 0
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(judged))
    return Lessons(rows, corpus.given[rows], corpus.rejected[rows])


def _check_learnable(lessons: Lessons, corpus: Corpus) -> None:
    if corpus.name_vectors is not None and len(corpus.name_vectors):
        return
    if not lessons.given.nnz:
        raise ValueError("no image has a tag; add or import tags, then train")
    if np.count_nonzero(lessons.carriers) < 2:
        raise ValueError("only one tag is in use, so there is no other to suggest; add more tags")
    if not lessons.has_pairs and corpus.embeddings is None:
        raise ValueError(
            "no image has two tags, so tags say nothing about each other; add more tags, or train "
            "the auto model on a collection with images or vectors"
        )
