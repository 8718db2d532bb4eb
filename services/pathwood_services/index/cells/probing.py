"""Scanning one-byte codes, cell by cell, for as long as a cell could still hold a better row.

A cell's *promise* is its centroid's score plus `caution` times its radius. Cells are scanned in
that order until the promise falls below the worst hit so far. So an easy query stops after a few
cells, and one that is far from all the rows that a filter allows goes on as long as it must.

Most centroids are never scored. Their leading principal components, and the length of the rest,
give a bound on the score that rules them out.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector

Codes = NDArray[np.int8]
Slots = NDArray[np.int32]

# Rounding moves a score by 0.29 steps on average. This is five times that.
_ERROR_IN_STEPS = 1.5
_FIRST_REACH = 0.05
_AHEAD = 4
_CACHE_LINE = 64
SKETCH_WIDTH = 64


class Lists(NamedTuple):
    """The slots in each cell."""

    offsets: Slots
    slots: Slots


class Centroids(NamedTuple):
    codes: Codes
    steps: Vector
    radii: Vector
    """The usual distance of a cell's rows from its centroid."""
    axes: Matrix
    """(SKETCH_WIDTH, width), orthonormal or zero."""
    sketches: Codes
    sketch_steps: Vector
    remainders: Vector
    """The length of what a sketch leaves out."""


def describe_centroids(codes: Codes, steps: Vector, radii: Vector) -> Centroids:
    centroids, axes = codes * steps[:, None], np.zeros((SKETCH_WIDTH, codes.shape[1]), np.float32)
    leading = np.linalg.eigh(centroids.T @ centroids)[1].T[::-1][:SKETCH_WIDTH]
    axes[: len(leading)] = leading
    along = centroids @ axes.T
    remainders = np.linalg.norm(centroids - along @ axes, axis=1)
    return Centroids(codes, steps, radii, axes, *quantise(along), remainders)


def quantise(rows: Matrix) -> tuple[Codes, Vector]:
    """Codes, and each row's step."""
    codes, steps, _ = encode(rows, np.zeros_like(rows[:1]), np.zeros(len(rows), np.intp))
    return codes, steps


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def make_lists(slots: Slots, cell_of_slot: Slots, cell_count: int) -> Lists:
    offsets = np.zeros(cell_count + 1, np.int32)
    for slot in slots:
        offsets[cell_of_slot[slot] + 1] += 1
    offsets = offsets.cumsum().astype(np.int32)
    free, ordered = offsets.copy(), np.empty(len(slots), np.int32)
    for slot in slots:
        ordered[free[cell_of_slot[slot]]] = slot
        free[cell_of_slot[slot]] += 1
    return Lists(offsets, ordered)


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def encode(rows: Matrix, centroids: Matrix, cells: Indices) -> tuple[Codes, Vector, Vector]:
    """Each row's difference from its centroid as codes, their step, and its length."""
    codes, difference = np.empty(rows.shape, np.int8), np.empty(rows.shape[1], np.float32)
    steps, lengths = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for row, cell in enumerate(cells):
        largest, square = np.float32(1e-20), np.float32(0)
        for column in range(len(difference)):
            value = difference[column] = rows[row, column] - centroids[cell, column]
            largest, square = max(largest, abs(value)), square + value * value
        steps[row], lengths[row], scale = largest / 127, np.sqrt(square), np.float32(127) / largest
        for column in range(len(difference)):
            codes[row, column] = np.int32(np.rint(difference[column] * scale))
    return codes, steps, lengths


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def decode(slots: Slots, codes: Codes, steps: Vector, cells: Slots, centroids: Matrix) -> Matrix:
    rows = np.empty((len(slots), codes.shape[1]), np.float32)
    for row, slot in enumerate(slots):
        step, cell = steps[slot], cells[slot]
        for column in range(rows.shape[1]):
            rows[row, column] = centroids[cell, column] + step * np.float32(codes[slot, column])
    return rows


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def decode_products(
    slots: Slots, codes: Codes, steps: Vector, cells: Slots, centroids: Matrix, query: Vector
) -> Vector:
    products = np.empty(len(slots), np.float32)
    for row, slot in enumerate(slots):
        step, cell, total = steps[slot], cells[slot], np.float32(0)
        for column in range(len(query)):
            value = centroids[cell, column] + step * np.float32(codes[slot, column])
            total += value * query[column]
        products[row] = total
    return products


@njit(cache=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def distance_to_cells(
    query: Vector, rows: Indices, slots: Slots, cells: Slots, centroids: Matrix
) -> float:
    """From a query to the nearest centroid of these rows."""
    least = np.inf
    for row in rows:
        cell, square = cells[slots[row]], np.float32(0)
        for column in range(len(query)):
            square += (centroids[cell, column] - query[column]) ** 2
        least = min(least, float(square))
    return float(np.sqrt(least))


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def probe(
    query: Vector,
    count: int,
    caution: float,
    centroid_arrays: tuple[Any, ...],
    members: tuple[Codes, Vector, Slots],
    lists: tuple[tuple[Slots, Slots], ...],
    allowed: Mask,
    picky: bool,
) -> Indices:
    """The allowed rows that may be among the best `count`, given the codes' rounding.

    `members` has each slot's codes, step and row. Plain tuples are far quicker to pass than named.
    A `picky` scan asks whether a row is allowed before it scores it, which pays if many are not.
    """
    codes, steps, row_of_slot = members
    length = np.sqrt((query * query).sum())
    whole, unit = _whole_numbers(query)
    centroids, leeway = Centroids(*centroid_arrays), np.float32(caution * length)
    promises = _bound_promises(query, leeway, centroids)
    _rule_out_empty(promises, lists[0][0], lists[1][0])
    scores = np.full(len(promises), np.nan, np.float32)
    # A heap of the lowest scores that the best rows can have.
    best = np.full(count, -np.inf, np.float32)
    rows, hopes = [np.intp(0) for _ in range(0)], [np.float32(0) for _ in range(0)]
    top, reach = min(_highest(promises), (1 + caution) * length), np.float32(_FIRST_REACH) * length
    while top > -np.inf and top >= best[0]:
        least = max(best[0], top - reach)
        cells = np.flatnonzero(promises >= least)
        for cell in cells:
            if np.isnan(scores[cell]):
                scores[cell] = centroids.steps[cell] * unit * _dot(centroids.codes, cell, whole)
                promises[cell] = scores[cell] + leeway * centroids.radii[cell]
        cells = cells[promises[cells] >= least]
        for cell in cells[np.argsort(-promises[cells])]:
            if promises[cell] < best[0]:
                break
            promises[cell], base, floor = -np.inf, scores[cell], best[0]
            for offsets, slots in lists:
                for at in range(offsets[cell], offsets[cell + 1]):
                    slot = np.uint32(slots[np.uint32(at)])
                    if picky and not allowed[np.uint32(row_of_slot[slot])]:
                        continue
                    score = base + steps[slot] * unit * _dot(codes, slot, whole)
                    error = _error(steps[slot], length, unit)
                    if score + error >= floor and allowed[row_of_slot[slot]]:
                        rows.append(np.intp(row_of_slot[slot]))
                        hopes.append(score + error)
                        floor = _admit(best, score - error)
        top, reach = _highest(promises), reach * np.float32(2)
    found: Indices = np.array(rows)[np.array(hopes) >= best[0]]
    return found


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def scan(
    query: Vector,
    count: int,
    rows: Indices,
    centroids: tuple[Codes, Vector],
    members: tuple[Codes, Vector, Slots, Slots],
) -> Indices:
    """Like `probe`, for so few rows that choosing cells would cost more than scoring them all."""
    (centroid_codes, centroid_steps), (codes, steps, cells, slots) = centroids, members
    (whole, unit), length = _whole_numbers(query), np.sqrt((query * query).sum())
    # One array at a time, so that the waits for memory overlap.
    own = slots[rows]
    own_cells, own_steps = cells[own], steps[own]
    best, hopes = np.full(count, -np.inf, np.float32), centroid_steps[own_cells] * unit
    for at in range(len(rows)):
        _fetch(centroid_codes, own_cells[min(at + _AHEAD, len(rows) - 1)])
        hopes[at] *= _dot(centroid_codes, own_cells[at], whole)
    for at in range(len(rows)):
        _fetch(codes, own[min(at + _AHEAD, len(rows) - 1)])
        hopes[at] += own_steps[at] * unit * _dot(codes, own[at], whole)
    for at in range(len(rows)):
        error = _error(own_steps[at], length, unit)
        _admit(best, hopes[at] - error)
        hopes[at] += error
    found: Indices = rows[hopes >= best[0]]
    return found


@njit(inline="always")  # type: ignore[untyped-decorator]
def _error(step: np.float32, length: np.float32, unit: np.float32) -> np.float32:
    return np.float32(_ERROR_IN_STEPS) * step * length + unit


@njit(fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _whole_numbers(query: Vector) -> tuple[NDArray[np.int16], np.float32]:
    """As fine as the 32-bit sums of its products with codes allow, and what 1 stands for."""
    largest, total = np.float32(1e-25), np.float32(0)
    for value in query:
        largest, total = max(largest, abs(value)), total + abs(value)
    unit, whole = (
        np.float32(max(largest / 32767, total * 128 / 2**31)),
        np.empty(len(query), np.int16),
    )
    for column, value in enumerate(query):
        whole[column] = np.int32(np.rint(value / unit))
    return whole, unit


@njit(fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _bound_promises(query: Vector, leeway: np.float32, centroids: Centroids) -> Vector:
    sketch, square = np.zeros(SKETCH_WIDTH, np.float32), (query * query).sum()
    for axis in range(SKETCH_WIDTH):
        total = np.float32(0)
        for column in range(len(query)):
            total += centroids.axes[axis, column] * query[column]
        sketch[axis] = total
    whole, unit = _whole_numbers(sketch)
    length, rest = np.sqrt(square), np.sqrt(max(square - (sketch * sketch).sum(), np.float32(0)))
    promises, sketches = np.empty(len(centroids.radii), np.float32), centroids.sketches
    for cell in range(len(promises)):
        product = np.int32(0)
        for axis in range(SKETCH_WIDTH):
            product = np.int32(product + np.int32(sketches[cell, axis]) * np.int32(whole[axis]))
        promises[cell] = product
    for cell in range(len(promises)):
        step = centroids.sketch_steps[cell]
        promises[cell] *= step * unit
        promises[cell] += (
            np.float32(_ERROR_IN_STEPS) * step * length
            + rest * centroids.remainders[cell]
            + leeway * centroids.radii[cell]
        )
    return promises


@njit  # type: ignore[untyped-decorator]
def _rule_out_empty(promises: Vector, offsets: Slots, later: Slots) -> None:
    for cell in range(len(promises)):
        empty = (offsets[cell] == offsets[cell + 1]) & (later[cell] == later[cell + 1])
        promises[cell] = np.float32(-np.inf) if empty else promises[cell]


@njit  # type: ignore[untyped-decorator]
def _highest(values: Vector) -> np.float32:
    highest = np.float32(-np.inf)
    for value in values:
        if value > highest:
            highest = value
    return highest


@njit(inline="always")  # type: ignore[untyped-decorator]
def _dot(codes: Codes, row: int, whole: NDArray[np.int16]) -> np.float32:
    total = np.int32(0)
    for column in range(len(whole)):
        total = np.int32(total + np.int32(codes[row, column]) * np.int32(whole[column]))
    return np.float32(total)


@njit(inline="always")  # type: ignore[untyped-decorator]
def _fetch(codes: Codes, row: int) -> None:
    """Scattered rows take far longer to arrive than to score, so they are asked for early."""
    for column in range(0, codes.shape[1], _CACHE_LINE):
        _prefetch(codes.ctypes.data + np.uintp(np.intp(row) * codes.shape[1] + column))


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_typing: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        pointer, word = builder.inttoptr(values[0], ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        # For reading, into every level of the cache, as data.
        builder.call(hint, [pointer, word(0), word(3), word(1)])

    return types.void(types.uintp), generate


@njit  # type: ignore[untyped-decorator]
def _admit(heap: Vector, score: np.float32) -> np.float32:
    """Put a score in the place of the lowest, if it is higher, and give the lowest."""
    at = 0
    if score > heap[0]:
        while 2 * at + 1 < len(heap):
            child = 2 * at + 1
            child += heap[min(child + 1, len(heap) - 1)] < heap[child]
            if heap[child] >= score:
                break
            heap[at], at = heap[child], child
        heap[at] = score
    return np.float32(heap[0])
