"""The paper's two factorisations, `score = w_image · h_tag`, by stochastic gradient steps.

BPR (Rendle et al., 2009) raises ln σ(score of a known tag − score of a sampled one). FunkSVD lowers
the squared error on the known pairs. Images are cut into shards whose number depends on the data
alone. Each shard steps a private copy of the tag vectors, and the copies are averaged after every
block, so threads share nothing and their number cannot change the result.
"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_services.tags.experts import Factors
from pathwood_services.tags.lessons import Lessons, Report

_MOST_SHARDS = 8
_SHARD_PAIRS = 1 << 20
_BLOCK_PAIRS = 1 << 17
_START_SPREAD = 0.1
_AVERAGED_IMAGES = 250_000
_FIRST_CHECK_PAIRS = 100_000


@dataclass(frozen=True)
class Descent:
    """The settings of a model that is trained by gradient steps."""

    factors: int
    epochs: int
    learning_rate: float
    regularisation: float

    def diverged(self, epoch: int) -> ValueError:
        return ValueError(
            f"training diverged in epoch {epoch}: lower learning_rate from {self.learning_rate:g}"
        )


class Factorisation:
    """BPR if `pairwise_loss`, else FunkSVD."""

    # The vectors lengthen as they train, so many more epochs would outgrow their calibration.
    growth = 1.25

    def __init__(
        self, lessons: Lessons, descent: Descent, seed: int, threads: Executor, pairwise_loss: bool
    ) -> None:
        self.epochs = 0
        self.first_check = max(4, math.ceil(_FIRST_CHECK_PAIRS / lessons.given.nnz))
        self._descent = descent
        self._threads = threads
        self._pairwise_loss = pairwise_loss
        self._random = np.random.default_rng(seed)
        images, tags = lessons.given.shape
        # An image's vector leaves zero at its first step, since the tags' vectors are random.
        self._images = np.zeros((images, descent.factors), np.float32)
        self._tags = _START_SPREAD * self._random.standard_normal(
            (tags, descent.factors), np.float32
        )
        self.study(lessons)

    def study(self, lessons: Lessons) -> None:
        """Take later epochs from these images: all that it was made with, or the first of them."""
        self._lessons = lessons
        self._aliases = alias_table(lessons.carriers.astype(np.float64))

    def run_epoch(self, report: Report) -> None:
        self.epochs += 1
        given = self._lessons.given
        shards = min(_MOST_SHARDS, 2 ** int(math.log2(max(given.nnz / _SHARD_PAIRS, 1))))
        block = max(_BLOCK_PAIRS, 4 * len(self._tags))
        rounds = math.ceil(given.nnz / (shards * block))
        marks = np.linspace(0, given.nnz, rounds * shards + 1).astype(given.indptr.dtype)
        blocks = list(pairwise(np.searchsorted(given.indptr, marks)))
        copies = np.empty((shards, *self._tags.shape), np.float32)
        for done in range(rounds):
            report(done / rounds)
            seeds = self._random.integers(1, 2**63, shards)
            list(self._threads.map(self._step, copies, blocks[done * shards :], seeds))
            with np.errstate(over="ignore", invalid="ignore"):
                copies.mean(axis=0, out=self._tags)
            if not np.abs(self._tags).max() < 1e4:
                raise self._descent.diverged(self.epochs)

    def expert(self) -> Factors:
        """Drop the images' vectors. A list gets one from the mean vector of each tag's carriers."""
        outputs = self._tags * (self._lessons.carriers > 0)[:, None]
        given = self._lessons.given[:_AVERAGED_IMAGES]
        # The tag's own vector counts as one more carrier, for a tag that the sample misses.
        inputs = given.T @ self._images[: given.shape[0]] + outputs
        inputs /= (given.sum(axis=0) + 1)[:, None]
        return Factors(
            inputs,
            outputs,
            np.zeros(len(inputs), np.float32),
            np.full(inputs.shape[1], -np.inf, np.float32),
        )

    def _step(self, tags: Matrix, block: tuple[int, int], seed: int) -> None:
        tags[:] = self._tags
        given, rejected = self._lessons.given, self._lessons.rejected
        kernel = partial(_bpr, *self._aliases, seed) if self._pairwise_loss else _funksvd
        kernel(
            *block,
            given.indptr,
            given.indices,
            given.data,
            rejected.indptr,
            rejected.indices,
            self._images,
            tags,
            np.float32(self._descent.learning_rate),
            np.float32(self._descent.regularisation),
        )


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def alias_table(weights: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Walker's table: a slot yields itself if 32 random bits are under its bar, else its alias."""
    fill = weights * (len(weights) / weights.sum())
    aliases = np.arange(len(weights)).astype(np.int32)
    light, heavy = list(np.flatnonzero(fill < 1)), list(np.flatnonzero(fill >= 1))
    while light and heavy:
        slot, donor = light.pop(), heavy[-1]
        aliases[slot] = donor
        fill[donor] -= 1 - fill[slot]
        if fill[donor] < 1:
            light.append(heavy.pop())
    return (fill * 2.0**32).astype(np.int64), aliases


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _bpr(
    bars: NDArray[np.int64],
    aliases: NDArray[np.int32],
    seed: int,
    first: int,
    last: int,
    starts: Indices,
    columns: Indices,
    confidences: Vector,
    rejected_starts: Indices,
    rejected_columns: Indices,
    images: Matrix,
    tags: Matrix,
    rate: np.float32,
    regularisation: np.float32,
) -> None:
    """All of an image's margins are taken before any step, so the processor can overlap them."""
    state = np.uint64(seed)
    carrier = np.full(len(tags), -1)
    wrongs, steps = np.empty(len(tags), np.uint32), np.empty(len(tags), np.float32)
    one, factors = np.float32(1), images.shape[1]
    keep = one - rate * regularisation
    gain = np.empty(factors, np.float32)
    for row in range(first, last):
        start, count = starts[row], starts[row + 1] - starts[row]
        for at in range(count):
            carrier[columns[start + at]] = row
        rejections = rejected_starts[row + 1] - rejected_starts[row]
        for at in range(count):
            state ^= state << np.uint64(13)
            state ^= state >> np.uint64(7)
            state ^= state << np.uint64(17)
            high, low = np.int64(state >> np.uint64(32)), np.int64(state & np.uint64(2**32 - 1))
            slot = (high * len(bars)) >> 32
            wrongs[at] = slot + (low >= bars[slot]) * (aliases[slot] - slot)
            if rejections and high & 1:
                wrongs[at] = rejected_columns[rejected_starts[row] + low % rejections]
        for at in range(count):
            right, wrong, margin = np.uint32(columns[start + at]), wrongs[at], np.float32(0)
            for k in range(factors):
                margin += images[row, k] * (tags[right, k] - tags[wrong, k])
            steps[at] = min(margin, np.float32(30))
        for at in range(count):
            size = rate * confidences[start + at] * np.float32(carrier[wrongs[at]] != row)
            steps[at] = size / (one + np.exp(steps[at]))
        gain[:] = 0
        for at in range(count):
            right, wrong, step = np.uint32(columns[start + at]), wrongs[at], steps[at]
            for k in range(factors):
                w, i, j = images[row, k], tags[right, k], tags[wrong, k]
                gain[k] += step * (i - j)
                tags[right, k] = keep * i + step * w
                tags[wrong, k] = keep * j - step * w
        decay = keep**count
        for k in range(factors):
            images[row, k] = decay * images[row, k] + gain[k]


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _funksvd(
    first: int,
    last: int,
    starts: Indices,
    columns: Indices,
    confidences: Vector,
    rejected_starts: Indices,
    rejected_columns: Indices,
    images: Matrix,
    tags: Matrix,
    rate: np.float32,
    regularisation: np.float32,
) -> None:
    keep = np.float32(1) - rate * regularisation

    def fit(row: int, column: int, error: np.float32) -> None:
        for k in range(images.shape[1]):
            error -= images[row, k] * tags[column, k]
        for k in range(images.shape[1]):
            w, h = images[row, k], tags[column, k]
            images[row, k] = keep * w + rate * error * h
            tags[column, k] = keep * h + rate * error * w

    for row in range(first, last):
        for at in range(starts[row], starts[row + 1]):
            fit(row, columns[at], confidences[at])
        for at in range(rejected_starts[row], rejected_starts[row + 1]):
            fit(row, rejected_columns[at], np.float32(0))
