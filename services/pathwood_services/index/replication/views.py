"""A snapshot's views, in whichever form suits its size. New rows are placed among the old."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector
from pathwood_learning.views import NEIGHBOURS, Basis, blend, fit_basis, fit_views
from pathwood_services.index.cells.cell_index import CellIndex
from pathwood_services.index.columns.growing import Growing
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.columns.vectors import inner_products
from pathwood_services.index.replication.snapshot import Snapshot

Features = Mapping[str, Matrix]

# The last of a pool hardly matter, so it is found with little caution.
POOL_RECALL = 0.8
_PLACED_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Views(abc.ABC):
    """Only the newest of a line of views may advance."""

    snapshot: Snapshot
    basis: Basis
    tag_columns: Indices
    """The snapshot's column for each of the basis's."""
    fitted_length: int
    fitted_count: int
    """The snapshot's rows, and the living ones among them, when the basis was fitted."""

    @abc.abstractmethod
    def take(self, rows: Indices) -> dict[str, Matrix]: ...

    @abc.abstractmethod
    def nearest(self, query: Mapping[str, Vector], count: int, allowed: Selection) -> Indices:
        """Allowed rows among which are those of the highest affinity."""

    def affinity(self, rows: Indices, query: Mapping[str, Vector]) -> Vector:
        return affinity(self.take(rows), np.arange(len(rows)), query)

    def place(self, families: Features, tags: SparseMatrix | None = None) -> dict[str, Matrix]:
        """Views for rows that are not among these."""
        if tags is None:
            untagged = np.zeros((len(families["embedding"]), len(self.tag_columns)), np.float32)
            return self._place(families, sparse.csr_array(untagged))
        return self._place(families, tags[:, self.tag_columns])

    def drift(self, snapshot: Snapshot) -> float:
        """What a later snapshot has lost or gained, whichever is more, per fitted row."""
        kept = int(np.count_nonzero(snapshot.alive[: self.fitted_length]))
        return max(self.fitted_count - kept, snapshot.living.count - kept) / self.fitted_count

    def advanced(self, snapshot: Snapshot) -> Self:
        views = replace(self, snapshot=snapshot)
        for start in range(len(self.snapshot), len(snapshot), _PLACED_AT_ONCE):
            rows = np.arange(start, min(start + _PLACED_AT_ONCE, len(snapshot)))
            families = {name: each[rows] for name, each in snapshot.families.items()}
            views = views._extended(views.place(families, snapshot.tags[rows]))
        return views

    @abc.abstractmethod
    def _place(self, families: Features, tags: SparseMatrix) -> dict[str, Matrix]: ...

    @abc.abstractmethod
    def _extended(self, placed: Features) -> Self: ...


@dataclass(frozen=True, eq=False)
class ExactViews(Views):
    columns: Mapping[str, Growing[np.float32]]
    vectors: Features

    @classmethod
    def fit(cls, snapshot: Snapshot) -> Self:
        # Taking rows and tags by name makes the views independent of the order of writes.
        rows, tag_columns = snapshot.by_name(snapshot.living.rows), _used_tags(snapshot)
        basis, fitted = fit_views(snapshot.families, _tags(snapshot, tag_columns), rows)
        vectors = {}
        for name, own in fitted.items():
            vectors[name] = np.zeros((len(snapshot), own.shape[1]), np.float32)
            vectors[name][rows] = own
        columns = {name: Growing(own) for name, own in vectors.items()}
        return cls(snapshot, basis, tag_columns, len(snapshot), len(rows), columns, vectors)

    def take(self, rows: Indices) -> dict[str, Matrix]:
        return {name: own[rows] for name, own in self.vectors.items()}

    def nearest(self, query: Mapping[str, Vector], count: int, allowed: Selection) -> Indices:
        return allowed.rows

    def affinity(self, rows: Indices, query: Mapping[str, Vector]) -> Vector:
        return affinity(self.vectors, rows, query)

    def _place(self, families: Features, tags: SparseMatrix) -> dict[str, Matrix]:
        return self.basis.place(families, tags, self.vectors)

    def _extended(self, placed: Features) -> Self:
        for name, column in self.columns.items():
            column.extend(placed[name])
        return replace(self, vectors={name: column.rows for name, column in self.columns.items()})


@dataclass(frozen=True, eq=False)
class IndexedViews(Views):
    """Side by side in one index, whose codes are all that is kept of them."""

    index: CellIndex

    @classmethod
    def fit(cls, snapshot: Snapshot) -> Self:
        rows, tag_columns = snapshot.living.rows, _used_tags(snapshot)
        basis, fitted = fit_views(snapshot.families, _tags(snapshot, tag_columns), rows)
        positions = np.cumsum(snapshot.alive) - 1
        index = CellIndex.build(
            lambda some: np.hstack([own[positions[some]] for own in fitted.values()]),
            rows,
            len(snapshot),
        )
        return cls(snapshot, basis, tag_columns, len(snapshot), len(rows), index)

    def take(self, rows: Indices) -> dict[str, Matrix]:
        joined = self.index[rows]
        return {name: joined[:, part] for name, part in self._parts.items()}

    def nearest(self, query: Mapping[str, Vector], count: int, allowed: Selection) -> Indices:
        far = allowed is not self.snapshot.living
        return self.index.shortlist(self._joined_query(query), count, allowed, POOL_RECALL, far=far)

    def affinity(self, rows: Indices, query: Mapping[str, Vector]) -> Vector:
        return self.index.products(rows, self._joined_query(query))

    def _place(self, families: Features, tags: SparseMatrix) -> dict[str, Matrix]:
        views = self.basis.project(families, tags)
        for name, rows in views.items():
            around = self.index.neighbourhoods(
                self._joined({name: rows}), NEIGHBOURS, self.snapshot.alive
            )
            views[name] = blend(rows, around[..., self._parts[name]])
        return views

    def _extended(self, placed: Features) -> Self:
        return replace(self, index=self.index.extended(self._joined(placed)))

    def _joined_query(self, query: Mapping[str, Vector]) -> Vector:
        joined: Vector = self._joined({name: each[None] for name, each in query.items()})[0]
        return joined

    def _joined(self, views: Features) -> Matrix:
        joined = np.zeros(
            (len(next(iter(views.values()))), self.index.centroids.shape[1]), np.float32
        )
        for name, rows in views.items():
            joined[:, self._parts[name]] = rows
        return joined

    @cached_property
    def _parts(self) -> dict[str, slice]:
        widths = self.basis.widths
        ends = np.cumsum(list(widths.values())).tolist()
        return {
            name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)
        }


@dataclass(frozen=True, eq=False)
class ProvisionalViews(Views):
    """Stand in while a large collection's are fitted: unsmoothed, and projected when needed."""

    @classmethod
    def fit(cls, snapshot: Snapshot) -> Self:
        tag_columns, rows = _used_tags(snapshot), snapshot.sample
        families = {name: each[rows] for name, each in snapshot.families.items()}
        basis, _ = fit_basis(families, snapshot.tags[rows][:, tag_columns])
        return cls(snapshot, basis, tag_columns, len(snapshot), snapshot.living.count)

    def take(self, rows: Indices) -> dict[str, Matrix]:
        families = {name: each[rows] for name, each in self.snapshot.families.items()}
        return self.place(families, self.snapshot.tags[rows])

    def nearest(self, query: Mapping[str, Vector], count: int, allowed: Selection) -> Indices:
        snapshot, direction = self.snapshot, self.basis.embedding_direction(query)
        rows = snapshot.nearest(direction, count, allowed, POOL_RECALL)
        scores = snapshot.families["embedding"].products(rows, direction)
        return rows[np.argsort(-scores, kind="stable")[:count]]

    def advanced(self, snapshot: Snapshot) -> Self:
        return replace(self, snapshot=snapshot)

    def _place(self, families: Features, tags: SparseMatrix) -> dict[str, Matrix]:
        return self.basis.project(families, tags)

    def _extended(self, placed: Features) -> Self:
        return self


def affinity(features: Features, rows: Indices, query: Mapping[str, Vector]) -> Vector:
    parts = [inner_products(features[name], rows, query[name]) for name in query]
    return sum(parts[1:], parts[0])


def _used_tags(snapshot: Snapshot) -> Indices:
    used = np.flatnonzero(snapshot.tag_counts).tolist()
    return np.array(sorted(used, key=snapshot.tag_table.names.__getitem__), np.intp)


def _tags(snapshot: Snapshot, columns: Indices) -> SparseMatrix:
    return snapshot.tags[:, columns].sorted_indices()
