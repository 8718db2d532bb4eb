"""The best rows for each of many queries, gathered from one matrix product after another."""

import numpy as np
from numba import njit

from pathwood_learning.arrays import Indices, Matrix, Vector


class Leaders:
    """The best come first. Where too few rows were offered, the score is -inf and the row -1."""

    def __init__(self, queries: int, count: int) -> None:
        self.scores: Matrix = np.full((queries, count), -np.inf, np.float32)
        self.rows: Indices = np.full((queries, count), -1, np.intp)

    def offer(self, queries: Indices, rows: Indices, products: Matrix, penalties: Vector) -> None:
        """`products` is (queries, rows), and a row's score is its product less its penalty."""
        arguments = (queries, rows, products, penalties)
        _offer(self.scores, self.rows, *map(np.ascontiguousarray, arguments))


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _offer(
    scores: Matrix,
    leaders: Indices,
    queries: Indices,
    rows: Indices,
    products: Matrix,
    penalties: Vector,
) -> None:
    last = scores.shape[1] - 1
    for at, query in enumerate(queries):
        floor = scores[query, last]
        for column in range(len(rows)):
            score = products[at, column] - penalties[column]
            if score > floor:
                place = last
                while place and scores[query, place - 1] < score:
                    scores[query, place] = scores[query, place - 1]
                    leaders[query, place] = leaders[query, place - 1]
                    place -= 1
                scores[query, place], leaders[query, place] = score, rows[column]
                floor = scores[query, last]
