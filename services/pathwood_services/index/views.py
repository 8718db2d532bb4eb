"""Keeping a replica's views current: new rows are placed at once, and refits run behind them."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix
from pathwood_learning.views import Basis, fit_views
from pathwood_runtime.catalog.collections import Collection
from pathwood_services.index.columns import Growing
from pathwood_services.index.replica import Replica, Snapshot

logger = logging.getLogger(__name__)

# Up to this size, a refit costs no more than a user would notice.
_ALWAYS_REFIT_ROWS = 500
# Shares of the fitted rows that have changed since.
_REFIT_BEHIND = 0.1
_REFIT_FIRST = 1.0


@dataclass(frozen=True)
class Views:
    """The views of every row of a snapshot."""

    snapshot: Snapshot
    vectors: Mapping[str, Matrix]
    basis: Basis
    tag_columns: Indices
    """The snapshot's column for each of the basis's."""

    @property
    def space(self) -> dict[str, Matrix]:
        """The rows in each descriptor family and in each view."""
        return {**self.snapshot.families, **self.vectors}

    def place(
        self, families: Mapping[str, Matrix], tags: SparseMatrix | None = None
    ) -> dict[str, Matrix]:
        """Views for rows that are not among these."""
        if tags is None:
            untagged = np.zeros((len(families["embedding"]), len(self.tag_columns)), np.float32)
            return self.basis.place(families, sparse.csr_array(untagged), self.vectors)
        return self.basis.place(families, tags[:, self.tag_columns], self.vectors)


class _Fit:
    """One basis, and the rows fitted with it or placed by it since."""

    def __init__(self, snapshot: Snapshot) -> None:
        # Taking rows and tags by name makes the views independent of the order of writes.
        rows = snapshot.by_name
        used = np.flatnonzero(snapshot.tag_counts).tolist()
        columns = np.array(sorted(used, key=snapshot.rows.tag_names.__getitem__), np.intp)
        tags = snapshot.tags[rows][:, columns].sorted_indices()
        basis, fitted = fit_views(
            {name: all_[rows] for name, all_ in snapshot.families.items()}, tags
        )
        self._columns = {}
        for name, vectors in fitted.items():
            self._columns[name] = Growing(
                np.zeros((len(snapshot.alive), vectors.shape[1]), np.float32)
            )
            self._columns[name].rows[rows] = vectors
        self._fitted = snapshot.alive
        self._size = len(rows)
        self.views = Views(snapshot, self._vectors(), basis, columns)

    def drift(self, snapshot: Snapshot) -> float:
        if snapshot.rows is not self.views.snapshot.rows:
            return np.inf
        kept = np.count_nonzero(snapshot.alive[: len(self._fitted)])
        return max(self._size - kept, len(snapshot.living) - kept) / self._size

    def advance(self, snapshot: Snapshot) -> Views:
        new = slice(len(self.views.snapshot.alive), len(snapshot.alive))
        if new.start < new.stop:
            families = {name: rows[new] for name, rows in snapshot.families.items()}
            for name, placed in self.views.place(families, snapshot.tags[new]).items():
                self._columns[name].extend(placed)
        self.views = replace(self.views, snapshot=snapshot, vectors=self._vectors())
        return self.views

    def _vectors(self) -> dict[str, Matrix]:
        return {name: column.rows for name, column in self._columns.items()}


class ViewKeeper:
    """Views are first fitted when they are first asked for, so plain search never pays for them."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._lock = threading.Lock()
        self._fit: _Fit | None = None
        self._refit: threading.Thread | None = None

    def at_least(self, collection: Collection) -> Views | None:
        """Views with every write up to the collection's version, or None if it has no vectors."""
        with self._lock:
            snapshot = self._replica.at_least(collection)
            if not snapshot.families or not len(snapshot.living):
                return None
            fit = self._fit
            if fit is not None and fit.views.snapshot is snapshot:
                return fit.views
            drift = np.inf if fit is None else fit.drift(snapshot)
            small = len(snapshot.living) <= _ALWAYS_REFIT_ROWS
            if fit is None or drift >= _REFIT_FIRST or (small and drift):
                fit = self._fit = _Fit(snapshot)
            elif drift > _REFIT_BEHIND and self._refit is None:
                refit = threading.Thread(target=self._refit_to, args=(snapshot, fit), daemon=True)
                refit.start()  # before `settle` can see it and join it
                self._refit = refit
            return fit.advance(snapshot)

    def settle(self, collection: Collection) -> None:
        """Fit the views to the collection as it stands, so that they depend on nothing else."""
        self.at_least(collection)
        if (refit := self._refit) is not None:
            refit.join()
        stale, snapshot = self._fit, self._replica.at_least(collection)
        if stale is not None and len(snapshot.living) and stale.drift(snapshot):
            fresh = _Fit(snapshot)
            with self._lock:
                self._fit = fresh

    def _refit_to(self, snapshot: Snapshot, stale: _Fit) -> None:
        fresh = stale
        try:
            fresh = _Fit(snapshot)
        except Exception:
            logger.exception("could not refit the views of %s", snapshot.collection.name)
        with self._lock:
            self._refit = None
            if self._fit is stale:
                self._fit = fresh
