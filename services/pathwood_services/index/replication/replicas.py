"""The collections that this process holds."""

import threading
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from pathwood_runtime.catalog.collections import (
    Collection,
    all_versions,
    collection_by_id,
    existing_ids,
)
from pathwood_runtime.database import Reply
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.replication import archive
from pathwood_services.index.replication.replica import Replica
from pathwood_services.index.replication.snapshot import Snapshot
from pathwood_services.index.replication.upkeep import Upkeep


class Replicas:
    """Each is loaded when it is first searched or given vectors, and kept up from then on."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._lock = runtime, threading.Lock()
        self._held: dict[int, Upkeep] = {}

    def __getitem__(self, collection: Collection) -> Replica:
        return self._upkeep(collection).replica

    def __contains__(self, collection: Collection) -> bool:
        """Whether it is loaded."""
        held = self._held.get(collection.id)
        return held is not None and held.replica.snapshot is not None

    def snapshot(self, collection: Collection) -> Snapshot:
        """With every acknowledged write up to the collection's version."""
        return self[collection].at_least(collection)

    def write(
        self, request: Any, reply_type: type[Reply], mutate: Callable[[sa.Connection], Reply]
    ) -> Reply:
        """Commit a request, and take it into its collection's replica before answering."""
        catalog, collection = self._runtime.catalog, self._runtime.collection(request.collection)
        if not collection.dimensions:
            return catalog.write_once(request, reply_type, mutate)
        with self[collection].writing() as announce:

            def commit(connection: sa.Connection) -> Reply:
                before = collection_by_id(connection, collection.id).version
                reply = mutate(connection)
                if (version := collection_by_id(connection, collection.id).version) > before:
                    announce(version)
                return reply

            return catalog.write_once(request, reply_type, commit)

    def settle(self, collection: Collection) -> None:
        self._upkeep(collection).settle(collection)

    def tick(self) -> None:
        with self._runtime.catalog.read() as connection:
            versions = all_versions(connection)
        for collection_id, upkeep in self._held.copy().items():
            if collection_id in versions:
                upkeep.tick(versions[collection_id])

    def forget_deleted(self) -> None:
        files = list((self._runtime.settings.data_dir / archive.FOLDER).glob("*.zip"))
        with self._lock, self._runtime.catalog.read() as connection:
            existing = existing_ids(connection)
            self._held = {key: each for key, each in self._held.items() if key in existing}
        for file in files:
            if file.stem.isdecimal() and int(file.stem) not in existing:
                file.unlink(missing_ok=True)

    def _upkeep(self, collection: Collection) -> Upkeep:
        with self._lock:
            if collection.id not in self._held:
                self._held[collection.id] = Upkeep(self._runtime, collection.id)
            return self._held[collection.id]
