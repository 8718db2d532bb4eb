"""An inverted file of one-byte codes: a quarter of the vectors' size, and a few cells to a query.

Rows are stored in *slots*, cell after cell. Those added since it was built take the slots after
them. An index never changes: extending it gives another that shares its arrays.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices, Mask, Matrix, Vector
from pathwood_learning.cells import TRAINING_ROWS_PER_CELL, Cells
from pathwood_learning.cores import in_parallel
from pathwood_services.index.cells import probing
from pathwood_services.index.cells.calibration import Calibration, Calibrator
from pathwood_services.index.columns.growing import Growing
from pathwood_services.index.columns.selection import Selection

Reader = Callable[[Indices], Matrix]
"""Gives the vectors of some rows."""

_CELLS_PER_ROOT = 5
_ROWS_AT_ONCE = 16_384
# Above this share of the rows, passing over the others costs less than listing those allowed.
_DENSE_SHARE = 0.4
_PICKY_SHARE = 0.7
_FEW_ROWS = 1200
_HANDFUL = 16
_ROUGH_RECALL = 0.9
_COLUMNS = ("codes", "steps", "cells", "rows", "slots")


@dataclass(frozen=True, eq=False)
class CellIndex:
    """The last cell has no centroid, and is always scanned. It takes rows that fit no other."""

    coarse: probing.Centroids
    widest: float
    """The furthest that a row may lie from its centroid."""
    calibration: Calibration
    built: int
    """How many slots are in the order of their cells."""
    columns: Mapping[str, Growing[Any]]
    """By slot, but for `slots`, which is by row."""
    held: Mapping[str, NDArray[Any]]
    """As much of each column as is this index's."""
    lists: tuple[probing.Lists, probing.Lists]
    """Of the slots that it was built with, and of those added since."""
    partition: Cells
    centroids: Matrix
    """Exactly what their codes stand for."""

    @classmethod
    def build(cls, read: Reader, rows: Indices, length: int) -> Self:
        """Index some `rows` of a table that has `length`."""
        count = max(1, round(_CELLS_PER_ROOT * math.sqrt(len(rows))))
        sample = np.random.default_rng(0).permutation(rows)[: count * TRAINING_ROWS_PER_CELL]
        centroids = Cells.fit(read(np.sort(sample)), count).centroids
        centroids = np.vstack([centroids, np.zeros_like(centroids[:1])])
        centroid_codes, centroid_steps = probing.quantise(centroids)
        centroids = centroid_codes * centroid_steps[:, None]
        partition, calibrator = Cells.around(centroids[:-1]), Calibrator(read, rows)

        def assign(some: Indices) -> Indices:
            vectors = read(some)
            calibrator.observe(some, vectors)
            return partition.nearest(vectors, 1)[:, 0]

        cells = np.concatenate(list(in_parallel(assign, _runs(rows))))
        order = np.argsort(cells.astype(np.int16), kind="stable")
        slots = np.full(length, -1, np.int32)
        slots[rows[order]] = np.arange(len(rows))
        codes = Growing.blank(np.int8, len(rows), centroids.shape[1])
        steps, distances = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)

        def store(at: Indices) -> None:
            own = slots[rows[at]]
            codes.rows[own], steps[own], distances[at] = probing.encode(
                read(rows[at]), centroids, cells[at]
            )

        list(in_parallel(store, _runs(np.arange(len(rows)))))
        # A cell of a few rows would understate its spread, so each counts one ordinary row more.
        squares = np.bincount(cells, distances**2, len(centroids)) + np.mean(distances**2)
        radii = np.sqrt(squares / (np.bincount(cells, minlength=len(centroids)) + 1)).astype(
            np.float32
        )
        radii[-1] = 1e9
        arrays = {
            "steps": steps,
            "cells": cells[order].astype(np.int32),
            "rows": rows[order].astype(np.int32),
            "slots": slots,
        }
        cell_of_row = np.zeros(length, np.intp)
        cell_of_row[rows] = cells
        return cls._assemble(
            centroid_codes,
            centroid_steps,
            radii,
            float(np.quantile(distances, 0.999)),
            calibrator.finish(centroids[:-1], radii, cell_of_row),
            len(rows),
            {"codes": codes} | {name: Growing(each) for name, each in arrays.items()},
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls._assemble(
            arrays["centroid_codes"],
            arrays["centroid_steps"],
            arrays["radii"],
            float(arrays["widest"]),
            Calibration(arrays["cautions"]),
            int(arrays["built"]),
            {name: Growing(arrays[name]) for name in _COLUMNS},
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            **self.held,
            "centroid_codes": self.coarse.codes,
            "centroid_steps": self.coarse.steps,
            "radii": self.coarse.radii,
            "widest": np.array(self.widest),
            "built": np.array(self.built),
            "cautions": self.calibration.cautions,
        }

    @property
    def length(self) -> int:
        """Of its table."""
        return len(self.held["slots"])

    def __getitem__(self, rows: Indices) -> Matrix:
        """The rows as their codes have them."""
        decoded: Matrix = probing.decode(*self._coded(rows))
        return decoded

    def products(self, rows: Indices, query: Vector) -> Vector:
        """`self[rows] @ query`, without the copy."""
        products: Vector = probing.decode_products(*self._coded(rows), query)
        return products

    @property
    def added(self) -> int:
        return len(self.held["rows"]) - self.built

    @property
    def misfits(self) -> int:
        return int(np.diff(self.lists[1].offsets[-2:])[0])

    def extended(self, vectors: Matrix) -> Self:
        """With the table's next rows. Only the newest of a line of indexes may be extended."""
        cells = self.partition.nearest(vectors, 1)[:, 0]
        distances = np.linalg.norm(vectors - self.centroids[cells], axis=1)
        cells[distances > self.widest] = len(self.centroids) - 1
        codes, steps, _ = probing.encode(vectors, self.centroids, cells)
        new = np.arange(len(vectors))
        added = (codes, steps, cells, self.length + new, len(self.held["rows"]) + new)
        for name, values in zip(_COLUMNS, added, strict=True):
            self.columns[name].extend(values)
        held = {name: column.rows for name, column in self.columns.items()}
        later = _list(np.arange(self.built, len(held["rows"])), held["cells"], len(self.centroids))
        return replace(self, held=held, lists=(self.lists[0], later))

    def caught_up(self, read: Reader, length: int) -> Self:
        index = self
        for rows in _runs(np.arange(self.length, length)):
            index = index.extended(read(rows))
        return index

    def neighbourhoods(self, queries: Matrix, count: int, allowed: Mask) -> Matrix:
        """Each query's nearest rows, found roughly, as (queries, count, width)."""
        held, caution = self.held, self.calibration.caution(_ROUGH_RECALL, count, far=False)
        arguments = (
            tuple(self.coarse),
            (held["codes"], held["steps"], held["rows"]),
            self._plain_lists,
        )

        # A shortlist may be a little longer, or shorter where nearly all rows are dead.
        found = (
            probing.probe(query, count, caution, *arguments, allowed, False) for query in queries
        )
        rows = np.concatenate(
            [np.resize(each if len(each) else held["rows"][0], count) for each in found]
        )
        return self[rows].reshape(len(queries), count, -1)

    def shortlist(
        self, query: Vector, count: int, allowed: Selection, recall: float, *, far: bool
    ) -> Indices:
        """Rows among which, scored exactly, are the best `count` of the cells that were scanned.

        Hits that lie `far` from the query, as a filter's may, need more caution.
        """
        if recall >= 1 or allowed.count <= count + _HANDFUL:
            return allowed.rows
        held = self.held
        if allowed.count <= max(_FEW_ROWS, 2 * count):
            members = held["codes"], held["steps"], held["cells"], held["slots"]
            scanned: Indices = probing.scan(query, count, allowed.rows, self.coarse[:2], members)
            return scanned
        lists = self._lists_for(allowed)
        rows: Indices = probing.probe(
            query,
            count,
            self.calibration.caution(recall, count, far=far),
            tuple(self.coarse),
            (held["codes"], held["steps"], held["rows"]),
            lists,
            allowed.mask,
            lists is self._plain_lists and allowed.count < _PICKY_SHARE * self.length,
        )
        return rows

    def fits(self, query: Vector, rows: Indices) -> bool:
        """Whether a query could itself lie in the cell of any of these rows."""
        held = self.held
        return bool(
            probing.distance_to_cells(query, rows, held["slots"], held["cells"], self.centroids)
            <= self.widest
        )

    def _coded(self, rows: Indices) -> tuple[NDArray[Any], ...]:
        held = self.held
        return held["slots"][rows], held["codes"], held["steps"], held["cells"], self.centroids

    def _lists_for(self, allowed: Selection) -> object:
        """Lists of the allowed rows alone pay off when those are few, or are asked for again."""
        if allowed.count >= _DENSE_SHARE * self.length:
            return self._plain_lists
        lists = allowed.derived.get(self._key)
        if lists is None and not allowed.listed:
            lists = self._plain_lists
        elif lists is None or lists is self._plain_lists:
            slots = self.held["slots"][allowed.rows]
            own = _list(slots, self.held["cells"], len(self.centroids))
            lists = tuple(own), (np.zeros_like(own.offsets), slots[:0])
        allowed.derived[self._key] = lists
        return lists

    @cached_property
    def _plain_lists(self) -> object:
        return tuple(map(tuple, self.lists))

    @cached_property
    def _key(self) -> object:
        return object()

    @classmethod
    def _assemble(
        cls,
        centroid_codes: probing.Codes,
        centroid_steps: Vector,
        radii: Vector,
        widest: float,
        calibration: Calibration,
        built: int,
        columns: Mapping[str, Growing[Any]],
    ) -> Self:
        held = {name: column.rows for name, column in columns.items()}
        first, later = np.split(np.arange(len(held["rows"])), [built])
        lists = _list(first, held["cells"], len(radii)), _list(later, held["cells"], len(radii))
        centroids = np.asarray(centroid_codes * centroid_steps[:, None], np.float32)
        partition = Cells.around(centroids[:-1])
        return cls(
            probing.describe_centroids(centroid_codes, centroid_steps, radii),
            widest,
            calibration,
            built,
            columns,
            held,
            lists,
            partition,
            centroids,
        )


def _list(slots: NDArray[Any], cells: probing.Slots, count: int) -> probing.Lists:
    lists: probing.Lists = probing.make_lists(slots.astype(np.int32, copy=False), cells, count)
    return lists


def _runs(rows: Indices) -> Iterator[Indices]:
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
