"""How cautious a scan must be to reach a recall, measured on the collection's own rows.

For each true neighbour of a sample of queries, there is a least caution at which its cell is
scanned. The caution for a recall is that quantile of them. Filters are stood in for by a thin
random sample of the rows, and by one region of them, from which most queries lie far away.
"""

import functools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_learning.leaders import Leaders

_QUERIES = 400
_COUNTS = (1, 10, 100)
_MISSES = np.geomspace(0.5, 0.001, 28)
_THIN_SHARE = 50
_LEAST_CAUTION = 0.01
_REMEMBERED = 256


@dataclass(frozen=True, eq=False)
class Calibration:
    cautions: NDArray[np.float64]
    """(near and far hits, counts of hits, shares of misses)"""

    @cached_property
    def caution(self) -> Callable[..., float]:
        """Working it out takes a third as long as a search."""
        return functools.lru_cache(_REMEMBERED)(self._interpolate)

    def _interpolate(self, recall: float, count: int, *, far: bool) -> float:
        misses = -math.log(max(1 - recall, 1e-9))
        own = [np.interp(misses, -np.log(_MISSES), each) for each in self.cautions[int(far)]]
        return float(np.interp(math.log(count), np.log(_COUNTS), own))


class Calibrator:
    """Finds the true neighbours of its queries as the rows pass by."""

    def __init__(self, read: Callable[[Indices], Matrix], rows: Indices) -> None:
        self._read, self._rows, self._lock = read, rows, threading.Lock()
        self._own = np.sort(np.random.default_rng(1).permutation(rows)[:_QUERIES])
        self._queries = read(self._own)
        self._best = Leaders(len(self._own), _COUNTS[-1] + 1)

    def observe(self, rows: Indices, vectors: Matrix) -> None:
        self._offer(self._best, rows, vectors)

    def finish(self, centroids: Matrix, radii: Vector, cell_of_row: Indices) -> Calibration:
        cell_scores, rows = self._queries @ centroids.T, self._rows

        def cautions(best: Leaders) -> NDArray[np.float64]:
            scores, found = best.scores, best.rows
            # A query is not its own neighbour.
            others = np.argsort(found == self._own[:, None], axis=1, kind="stable")[:, :-1]
            scores, cells = (
                np.take_along_axis(scores, others, 1),
                cell_of_row[np.take_along_axis(found, others, 1)],
            )
            bases, spreads = np.take_along_axis(cell_scores, cells, 1), radii[cells].clip(1e-6)
            needs = (
                (scores[:, :count][:, -1:] - bases[:, :count]) / spreads[:, :count]
                for count in _COUNTS
            )
            return np.array([np.quantile(each, 1 - _MISSES) for each in needs])

        size = max(len(rows) // _THIN_SHARE, 4 * _COUNTS[-1])
        thin = np.random.default_rng(2).permutation(rows)[:size]
        region = rows[np.argsort(-cell_scores[0][cell_of_row[rows]], kind="stable")[:size]]
        whole = cautions(self._best)
        parts = (
            cautions(self._offer(Leaders(*self._best.rows.shape), each, self._read(each)))
            for each in map(np.sort, (thin, region))
        )
        return Calibration(np.array([whole, np.max([whole, *parts], axis=0)]).clip(_LEAST_CAUTION))

    def _offer(self, best: Leaders, rows: Indices, vectors: Matrix) -> Leaders:
        products, everyone = self._queries @ vectors.T, np.arange(len(self._queries))
        with self._lock:
            best.offer(everyone, rows, products, np.zeros(len(rows), np.float32))
        return best
