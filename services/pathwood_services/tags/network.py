"""A network of one hidden layer that learns to name the tags hidden from a list.

It sees what a linear model cannot: that two tags together mean something that neither means alone.
Each step hides some tags of each image and takes a softmax over the tags not known. In a large
vocabulary the softmax is over a sample, so a step's cost does not grow with it.
"""

import math

import numpy as np
from numba import njit
from scipy import sparse

from pathwood_learning.arrays import Indices, Mask, Matrix, SparseMatrix, Vector
from pathwood_services.tags.experts import Factors, pool
from pathwood_services.tags.factorisation import Descent
from pathwood_services.tags.lessons import Lessons, Report

_BATCH = 256
_EPOCH_STEPS = 4, 100
_SAMPLED_TAGS = 512
_HIDDEN_SHARE = 0.2
_DROPOUT = 0.25
_REJECTION_WEIGHT = 5
_RECENCY = 5


class Network:
    first_check = 5
    growth = 2.0

    def __init__(self, lessons: Lessons, descent: Descent, seed: int) -> None:
        self.epochs = self._next = 0
        self._descent = descent
        self._random = np.random.default_rng(seed)
        shape = lessons.given.shape[1], descent.factors
        self._inputs = 0.1 * self._random.standard_normal(shape, np.float32)
        self._outputs = np.zeros(shape, np.float32)
        self._bias = lessons.popularity[:, None]
        self._floor = np.zeros(descent.factors, np.float32)
        self._squares = np.zeros((3, shape[0]), np.float32)
        self._means = [np.zeros_like(table) for table in (self._inputs, self._outputs, self._bias)]
        self.study(lessons)

    def study(self, lessons: Lessons) -> None:
        """Take later epochs from these images."""
        self._lessons = lessons
        self._rows = np.flatnonzero(np.diff(lessons.given.indptr) > 1)
        weights = np.sqrt(lessons.carriers + 0.01)
        if len(weights) <= _SAMPLED_TAGS:
            self._chances = np.ones_like(weights)
        else:
            self._chances = np.minimum(_SAMPLED_TAGS * weights / weights.sum(), 1)

    def run_epoch(self, report: Report) -> None:
        """Visit each image once; but few images several times, and of very many only a part."""
        self.epochs += 1
        steps = int(np.clip(math.ceil(len(self._rows) / _BATCH), *_EPOCH_STEPS))
        size = min(_BATCH, len(self._rows))
        for step in range(steps):
            report(step / steps)
            rows = self._rows.take(self._next + np.arange(size), mode="wrap")
            self._next = (self._next + size) % len(self._rows)
            with np.errstate(over="ignore", invalid="ignore"):
                self._step(self._lessons.given[rows], self._lessons.rejected[rows])
        if not np.abs(self._outputs).max() < 1e3:
            raise self._descent.diverged(self.epochs)
        for mean, table in zip(self._means, (self._inputs, self._outputs, self._bias), strict=True):
            mean += (table - mean) * (_RECENCY / (self.epochs + _RECENCY - 1))

    def expert(self) -> Factors:
        """The mean of the epochs so far, mostly the latest, which evens out the steps' noise."""
        inputs, outputs, bias = (mean.copy() for mean in self._means)
        return Factors(inputs, outputs, bias[:, 0], self._floor)

    def _step(self, given: SparseMatrix, rejected: SparseMatrix) -> None:
        images = np.arange(given.shape[0])
        owners, tags = images.repeat(np.diff(given.indptr)), given.indices.astype(np.intp)
        hidden = self._choose_hidden(given)
        known = tags[~hidden]
        sizes = np.bincount(owners[~hidden])
        starts = np.concatenate([[0], sizes.cumsum()])

        # A sampled tag stands for those like it that were left out; a judged one, for itself.
        stands_for = (self._random.random(len(self._chances)) < self._chances) / self._chances
        stands_for[tags[hidden]] = stands_for[rejected.indices] = 1
        columns = np.flatnonzero(stands_for)
        places = np.searchsorted(columns, tags)

        units = pool(starts, known, self._inputs, self._floor)
        gate = (self._random.random(units.shape, np.float32) >= _DROPOUT) & (units > 0)
        gain = gate / np.float32(1 - _DROPOUT)
        units *= gain
        outputs = self._outputs[columns]
        errors = units @ outputs.T
        errors += self._bias[columns, 0] + np.log(stands_for[columns], dtype=np.float32)
        sampled_known = ~hidden & (stands_for[tags] > 0)
        errors[owners[sampled_known], places[sampled_known]] = -np.inf
        refused = images.repeat(np.diff(rejected.indptr)), columns.searchsorted(rejected.indices)
        errors[refused] += math.log(_REJECTION_WEIGHT)
        errors -= errors.max(axis=1, keepdims=True)
        np.exp(errors, out=errors)
        missing = np.bincount(owners[hidden], given.data[hidden]).astype(np.float32)
        errors *= (missing / errors.sum(axis=1))[:, None]
        errors[owners[hidden], places[hidden]] -= given.data[hidden]

        used, used_at = np.unique(known, return_inverse=True)
        shares = np.repeat(sizes.astype(np.float32) ** -0.5, sizes)
        spread = sparse.csc_array((shares, used_at, starts), shape=(len(used), len(sizes)))
        rate, decay = self._descent.learning_rate, float(self._descent.regularisation)
        of_inputs, of_outputs, of_bias = self._squares
        _adagrad(self._inputs, of_inputs, used, spread @ (errors @ outputs * gain), rate, decay)
        _adagrad(self._outputs, of_outputs, columns, errors.T @ units, rate, decay)
        _adagrad(self._bias, of_bias, columns, errors.sum(axis=0)[:, None], rate, 0.0)

    def _choose_hidden(self, given: SparseMatrix) -> Mask:
        """Mark entries at random, so that each image has one hidden tag and one known, or more."""
        hidden = self._random.random(given.nnz) < _HIDDEN_SHARE
        sizes = np.diff(given.indptr)
        first = self._random.integers(sizes)
        hidden[given.indptr[:-1] + first] = True
        hidden[given.indptr[:-1] + (first + self._random.integers(1, sizes)) % sizes] = False
        return hidden


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _adagrad(
    table: Matrix, squares: Vector, rows: Indices, gradients: Matrix, rate: float, decay: float
) -> None:
    """Step each of `rows` by its gradient over the root of all its past squared gradients."""
    for at, row in enumerate(rows):
        square = np.float32(0)
        for k in range(table.shape[1]):
            square += gradients[at, k] * gradients[at, k]
        squares[row] += square / table.shape[1]
        step = np.float32(rate / math.sqrt(squares[row] + 0.1))
        keep = np.float32(1 / (1 + step * decay))
        for k in range(table.shape[1]):
            table[row, k] = keep * (table[row, k] - step * gradients[at, k])
