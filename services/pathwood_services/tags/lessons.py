"""What every learner is given: images to learn from, and a way to report how far it has come."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pathwood_learning.arrays import Indices, SparseMatrix, Vector

Report: TypeAlias = Callable[[float], None]
"""Takes the share of a task that is done. It may raise, which abandons the task."""


def part(report: Report, start: float, end: float) -> Report:
    """The report of a subtask that fills the span from `start` to `end` of its parent."""
    return lambda done: report(start + done * (end - start))


@dataclass(frozen=True)
class Lessons:
    """Tagged images, in random order."""

    rows: Indices
    """Where each image stands in the corpus."""
    given: SparseMatrix
    rejected: SparseMatrix

    @cached_property
    def carriers(self) -> Vector:
        """The number of images that carry each tag."""
        counts = np.zeros(self.given.shape[1], np.int64)
        np.add.at(counts, self.given.indices, 1)
        return counts.astype(np.float32)

    @property
    def popularity(self) -> Vector:
        return np.asarray(np.log(self.carriers + 0.3), np.float32)

    @property
    def has_pairs(self) -> bool:
        """Whether any image carries two tags, without which tags say nothing about each other."""
        return bool((np.diff(self.given.indptr) > 1).any())

    def first(self, count: int) -> "Lessons":
        return Lessons(self.rows[:count], self.given[:count], self.rejected[:count])

    def commonest(self, count: int) -> Indices:
        """The columns, in order, of at most `count` tags that are carried most."""
        ranked = np.argsort(-self.carriers, kind="stable")[:count]
        return np.sort(ranked[self.carriers[ranked] > 0])
