"""A collection in memory, following the catalog version by version.

Catching up costs as much as what changed. All that costs as much as the collection is built aside,
by `upkeep.py`, and swapped in here.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from pathwood_runtime.catalog.collections import Collection, collection_by_id
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.cells.cell_index import CellIndex
from pathwood_services.index.replication import archive
from pathwood_services.index.replication.snapshot import Snapshot
from pathwood_services.index.replication.views import ExactViews, ProvisionalViews, Views

# Up to this size, a refit costs no more than a user would notice.
_ALWAYS_REFIT_ROWS = 500
# Where a refit would be noticed, views in use outlast a load until others have been fitted aside.
_SLOW_REFIT_ROWS = 4000
_IN_USE_SECONDS = 5
_DRIFT_IN_USE = 8


class Replica:
    def __init__(self, runtime: Runtime, collection_id: int, *, from_archive: bool = True) -> None:
        self._runtime, self._id, self._from_archive = runtime, collection_id, from_archive
        self.archive_path = runtime.settings.data_dir / archive.FOLDER / f"{collection_id}.zip"
        self._lock, self._views_lock = threading.Lock(), threading.Lock()
        self._unacknowledged: set[int] = set()
        self.snapshot: Snapshot | None = None
        self.views: Views | None = None
        self.archived_version = 0
        self._views_read_at = -math.inf

    @property
    def views_in_use(self) -> bool:
        return time.monotonic() - self._views_read_at < _IN_USE_SECONDS

    def is_large(self, snapshot: Snapshot) -> bool:
        return bool(snapshot.families) and snapshot.living.count > self._runtime.settings.exact_rows

    def at_least(self, collection: Collection) -> Snapshot:
        """A snapshot with every acknowledged write up to the collection's version."""
        snapshot = self.snapshot
        if snapshot is not None and self._is_current(snapshot, collection):
            return snapshot
        return self.caught_up(collection.version)

    def caught_up(self, version: int) -> Snapshot:
        """A snapshot with every write up to this version, even those that are unacknowledged."""
        with self._lock:
            snapshot = self.snapshot
            if snapshot is not None and snapshot.collection.version >= version:
                return snapshot
            try:
                with self._runtime.catalog.read() as connection:
                    collection = collection_by_id(connection, self._id)
                    if (
                        snapshot is None
                        or snapshot.collection.feature_set_id != collection.feature_set_id
                    ):
                        snapshot = self._start(collection)
                    snapshot = snapshot.advanced(connection, collection)
                if snapshot.index is not None and not self.is_large(snapshot):
                    snapshot = replace(snapshot, index=None)
                self.snapshot = snapshot
            except BaseException:
                # The shared rows may be half written.
                self.snapshot = None
                raise
            return self.snapshot

    def views_at_least(self, collection: Collection) -> Views | None:
        """Likewise, or None if it has no vectors. A small collection's are fitted on first use."""
        views = self.views
        if views is None or not self._is_current(views.snapshot, collection):
            views = self._advance_views(collection.version, fit=True)
        self._views_read_at = time.monotonic()
        return views

    def follow(self, version: int) -> Snapshot:
        """Catch up ahead of any reader."""
        # Views that are being fitted must be followed too, or their next reader would have to.
        if self.views is not None or self._views_lock.locked():
            self._advance_views(version, fit=False)
        return self.caught_up(version)

    @contextmanager
    def writing(self) -> Iterator[Callable[[int], None]]:
        """For a write that names its version before it commits, and is followed before its reply.

        Nobody can expect to read it until then, so searches need not wait for it.
        """
        versions: list[int] = []

        def announce(version: int) -> None:
            versions.append(version)
            self._unacknowledged.add(version)

        try:
            yield announce
            if not versions and self._unacknowledged:
                # A repeat, or a write that changed nothing, vouches for the one that it found.
                self.follow(max(self._unacknowledged.copy(), default=0))
            elif versions and self.snapshot is not None:
                self.follow(max(versions))
        finally:
            self._unacknowledged.difference_update(versions)

    def install_index(self, index: CellIndex, built_from: Snapshot) -> None:
        vectors = built_from.families["embedding"]
        index = index.caught_up(vectors.__getitem__, len(vectors))
        with self._lock:
            snapshot = self.snapshot
            if snapshot and _same_rows(snapshot, built_from) and self.is_large(snapshot):
                index = index.caught_up(vectors.__getitem__, len(snapshot))
                self.snapshot = replace(snapshot, index=index)

    def install_views(self, views: Views) -> None:
        """They catch up before they take the lock, which holds up writes."""

        def fitting_snapshot() -> Snapshot | None:
            snapshot = self.snapshot
            if snapshot is None or not _same_rows(snapshot, views.snapshot):
                return None
            outgrown = isinstance(views, ExactViews) and self.is_large(snapshot)
            return None if outgrown else snapshot

        if (snapshot := fitting_snapshot()) is not None:
            views = views.advanced(snapshot)
        with self._views_lock:
            if (snapshot := fitting_snapshot()) is not None:
                self.views = views.advanced(snapshot)

    def adopt(self, other: "Replica") -> None:
        """Take the place of what this holds with another replica's, which is then not used."""
        other.follow(self.snapshot.collection.version if self.snapshot is not None else 0)
        with self._views_lock, self._lock:
            self.snapshot, self.views = other.snapshot, other.views

    def _is_current(self, snapshot: Snapshot, collection: Collection) -> bool:
        missing = range(snapshot.collection.version + 1, collection.version + 1)
        return all(version in self._unacknowledged for version in missing)

    def _start(self, collection: Collection) -> Snapshot:
        def empty() -> Snapshot:
            return Snapshot.empty(
                collection, self._runtime.settings.exact_rows, self._runtime.scratch.root
            )

        self.views = (
            archive.load(self.archive_path, empty(), collection) if self._from_archive else None
        )
        if self.views is None:
            self.archived_version = 0
            return empty()
        self.archived_version = self.views.snapshot.collection.version
        return self.views.snapshot

    def _advance_views(self, version: int, *, fit: bool) -> Views | None:
        with self._views_lock:
            snapshot, views = self.caught_up(version), self.views
            if views is not None and views.snapshot is snapshot:
                return views
            if not snapshot.families or not snapshot.living.count:
                self.views = None
            elif views is not None and self._still_serve(views, snapshot):
                try:
                    self.views = views.advanced(snapshot)
                except BaseException:
                    self.views = None
                    raise
            else:
                kind = ProvisionalViews if self.is_large(snapshot) else ExactViews
                self.views = kind.fit(snapshot) if fit else None
            return self.views

    def _still_serve(self, views: Views, snapshot: Snapshot) -> bool:
        if not _same_rows(views.snapshot, snapshot):
            return False
        if self.is_large(snapshot) and not isinstance(views, ExactViews):
            return True
        drift = views.drift(snapshot)
        rows = snapshot.living.count
        slow = rows > _SLOW_REFIT_ROWS or self.is_large(snapshot)
        limit = _DRIFT_IN_USE if slow and self.views_in_use else 1
        return not drift or (drift < limit and rows > _ALWAYS_REFIT_ROWS)


def _same_rows(snapshot: Snapshot, other: Snapshot) -> bool:
    return snapshot.fields is other.fields
