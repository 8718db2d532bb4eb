"""What a replica does aside, one at a time: indexing, fitting views, compacting and saving."""

import logging
import threading
import time
from contextlib import suppress

from pathwood.errors import NotFound
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.cells.cell_index import CellIndex
from pathwood_services.index.replication import archive
from pathwood_services.index.replication.replica import Replica
from pathwood_services.index.replication.snapshot import Snapshot
from pathwood_services.index.replication.views import ExactViews, IndexedViews, ProvisionalViews

logger = logging.getLogger(__name__)

_TOLERATED_DEAD_ROWS = 1000
_TOLERATED_MISFITS = 2000
_QUIET_SECONDS = 3
_RETRY_SECONDS = 60
# The share of the rows that must have changed before something is built again: when it is waited
# for, when writes have paused, and while they go on.
_SETTLING, _QUIET, _BUSY = 0.02, 0.1, 2.0


class Upkeep:
    def __init__(self, runtime: Runtime, collection_id: int, *, compacting: bool = False) -> None:
        self._runtime, self._id, self._compacting = runtime, collection_id, compacting
        self.replica = Replica(runtime, collection_id, from_archive=not compacting)
        self._working = threading.Lock()
        self._version, self._changed_at, self._resume_at = -1, 0.0, 0.0
        self._looked_at: object = None

    def tick(self, version: int) -> None:
        """Look for work on another thread, unless one is at it or nothing has happened."""
        now = time.monotonic()
        if version != self._version:
            self._version, self._changed_at = version, now
        quiet = now - self._changed_at > _QUIET_SECONDS
        snapshot = self.replica.snapshot
        searched = snapshot is not None and any(
            each.sort_is_due() for each in snapshot.all_postings()
        )
        unindexed = snapshot is None or snapshot.index is None
        state = (version, quiet, unindexed, type(self.replica.views))
        if (
            (state != self._looked_at or searched)
            and now >= self._resume_at
            and self._working.acquire(blocking=False)
        ):
            self._looked_at, arguments = state, (version, _QUIET if quiet else _BUSY)
            threading.Thread(
                target=self._in_background, args=arguments, name="upkeep", daemon=True
            ).start()

    def settle(self, collection: Collection) -> None:
        """Do all that is due. A small collection's views then depend on nothing but its items."""
        with self._working:
            self._work(self.replica.follow(collection.version), _SETTLING)

    def _in_background(self, version: int, tolerance: float) -> None:
        try:
            with suppress(NotFound):
                self._work(self.replica.follow(version), tolerance)
        except Exception:
            self._looked_at, self._resume_at = None, time.monotonic() + _RETRY_SECONDS
            if not self._runtime.stopping.is_set():
                logger.exception("could not index collection %d, and will try again", self._id)
        finally:
            self._working.release()

    def _work(self, snapshot: Snapshot, tolerance: float) -> None:
        living = snapshot.living.count
        if len(snapshot) - living > max(living, _TOLERATED_DEAD_ROWS) and not self._compacting:
            fresh = Upkeep(self._runtime, self._id, compacting=True)
            wanted = _SETTLING if self.replica.views is not None else _QUIET
            fresh._work(fresh.replica.follow(snapshot.collection.version), wanted)
            self.replica.adopt(fresh.replica)
            self.replica.archived_version = fresh.replica.archived_version
            snapshot = self.replica.follow(snapshot.collection.version)
        for postings in snapshot.all_postings():
            if postings.sort_is_due(even_unsearched=tolerance == _SETTLING):
                postings.sort(len(snapshot))
        if not self.replica.is_large(snapshot):
            self.replica.archived_version = 0
            self.replica.archive_path.unlink(missing_ok=True)
            self._fit_small(snapshot, tolerance)
            return
        rebuilt = self._index(snapshot, tolerance)
        rebuilt |= self._fit_large(self.replica.follow(0), tolerance)
        self._save(rebuilt=rebuilt)

    def _fit_small(self, snapshot: Snapshot, tolerance: float) -> None:
        """Plain search never pays for views, so they are fitted here only once they are wanted."""
        views, settling = self.replica.views, tolerance == _SETTLING
        if snapshot.families and snapshot.living.count and (views is not None or settling):
            drift = views.drift(snapshot) if isinstance(views, ExactViews) else 1
            if drift > (0 if settling else _QUIET):
                self.replica.install_views(ExactViews.fit(snapshot))

    def _index(self, snapshot: Snapshot, tolerance: float) -> bool:
        index, count = snapshot.index, snapshot.living.count
        if index is not None:
            changed = max(index.added, index.built + index.added - count) / index.built
            strays = index.misfits > max(_TOLERATED_MISFITS, tolerance * index.built / 10)
            if changed <= tolerance and not strays:
                return False
        read = snapshot.families["embedding"].__getitem__
        self.replica.install_index(
            CellIndex.build(read, snapshot.living.rows, len(snapshot)), snapshot
        )
        return True

    def _fit_large(self, snapshot: Snapshot, tolerance: float) -> bool:
        views = self.replica.views
        if isinstance(views, IndexedViews):
            due = views.drift(snapshot) > tolerance
        else:
            # During a load, they are fitted only for someone who is waiting for them.
            due = (
                tolerance < _BUSY
                or isinstance(views, ProvisionalViews)
                or self.replica.views_in_use
            )
        if due and self.replica.is_large(snapshot):
            self.replica.install_views(IndexedViews.fit(snapshot))
        return due

    def _save(self, *, rebuilt: bool) -> None:
        """Between rebuilds, a restart catches up on what has changed since."""
        self.replica.follow(0)
        if rebuilt:
            # Should the save fail, it is then still due.
            self.replica.archived_version = 0
        views, due = self.replica.views, not self.replica.archived_version
        if due and isinstance(views, IndexedViews) and views.snapshot.index is not None:
            with self._runtime.scratch.folder() as folder:
                archive.save(self.replica.archive_path, views, folder)
            self.replica.archived_version = views.snapshot.collection.version
