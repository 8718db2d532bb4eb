"""A collection in memory, following the catalog version by version.

Rows are only appended: a changed item gets a new row, and its old row dies. A `Snapshot` is a
length and a mask over those rows, so searches run without a lock while writes go on.
"""

import json
import threading
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from scipy import sparse

from pathwood.rules import LEVELS, ancestors, tag_key
from pathwood_learning.arrays import Indices, Mask, Matrix, SparseMatrix
from pathwood_runtime.catalog.collections import Collection, collection_by_id
from pathwood_runtime.catalog.features import unpack_features
from pathwood_runtime.catalog.items import StoredItem, items_written_since, names_deleted_since
from pathwood_runtime.catalog.tags import CARRIED, read_aliases, resolve_alias
from pathwood_runtime.database import Database
from pathwood_services.index.columns import Fields, Growing

_TOLERATED_DEAD_ROWS = 1000


class Rows:
    """Everything that the snapshots of one replica share."""

    def __init__(self, layout: Mapping[str, int]) -> None:
        self.layout = layout
        self.names: list[str] = []
        self.name_hashes = Growing.empty(np.uint32)
        self.latest: dict[str, int] = {}
        self.earlier: list[int] = []
        """For each row, the row that its name had before, or -1."""
        self.families = {name: Growing.empty(np.float32, width) for name, width in layout.items()}
        self.fields = Fields()
        self.tag_names: list[str] = []
        self.tag_columns: dict[str, int] = {}
        """By each tag's key."""
        self._tag_offsets = Growing(np.zeros(1, np.int32))
        self._tag_entries = Growing.empty(np.int32)
        self._tag_confidences = Growing.empty(np.float32)

    def append(self, items: Sequence[StoredItem]) -> None:
        first = len(self.names)
        for name, rows in unpack_features(self.layout, [item.features for item in items]).items():
            self.families[name].extend(rows)
        self.fields.extend(first, json.loads(f"[{','.join(item.metadata_json for item in items)}]"))
        carried = [self._carried(item) for item in items]
        self._tag_offsets.extend(len(self._tag_entries.rows) + np.cumsum(list(map(len, carried))))
        self._tag_entries.extend([column for own in carried for column in own])
        self._tag_confidences.extend([confidence for own in carried for confidence in own.values()])
        self.name_hashes.extend([zlib.crc32(item.name.encode()) for item in items])
        for row, item in enumerate(items, first):
            self.names.append(item.name)
            self.earlier.append(self.latest.get(item.name, -1))
            self.latest[item.name] = row

    def tag_matrix(self) -> SparseMatrix:
        parts = self._tag_confidences.rows, self._tag_entries.rows, self._tag_offsets.rows
        return sparse.csr_array(parts, shape=(len(self.names), len(self.tag_names)))

    def _carried(self, item: StoredItem) -> dict[int, float]:
        """The confidence in each of an item's tags, and in the levels above them, by column."""
        own: dict[int, float] = {}
        for tag, state, confidence in item.tags:
            if state in CARRIED:
                for name in (tag, *ancestors(tag)) if LEVELS in tag else (tag,):
                    column = self._column(name)
                    own[column] = max(confidence, own.get(column, 0))
        return own

    def _column(self, tag: str) -> int:
        column = self.tag_columns.setdefault(tag_key(tag), len(self.tag_names))
        # Setting the name each time also picks up a new spelling.
        self.tag_names[column : column + 1] = [tag]
        return column


@dataclass(frozen=True)
class Snapshot:
    """A collection at one version. Its arrays have a row for each entry of `alive`."""

    collection: Collection
    rows: Rows
    alive: Mask
    families: Mapping[str, Matrix]
    tags: SparseMatrix
    aliases: Mapping[str, str]

    @cached_property
    def living(self) -> Indices:
        return np.flatnonzero(self.alive)

    @cached_property
    def by_name(self) -> Indices:
        return np.array(sorted(self.living.tolist(), key=self.rows.names.__getitem__), np.intp)

    @cached_property
    def tag_rows(self) -> Indices:
        """The row of each entry of `tags`."""
        return np.repeat(np.arange(len(self.alive)), np.diff(self.tags.indptr))

    @cached_property
    def tag_counts(self) -> Indices:
        living = self.tags.indices[self.alive[self.tag_rows]]
        return np.bincount(living, minlength=self.tags.shape[1])

    @cached_property
    def tags_by_last_level(self) -> dict[str, int]:
        """The column of the most used hierarchical tag that ends in each key."""
        used = np.argsort(self.tag_counts, kind="stable")[-np.count_nonzero(self.tag_counts) :]
        keys = ((tag_key(self.rows.tag_names[column]), column) for column in used.tolist())
        return {
            key.rpartition(LEVELS)[2]: column
            for key, column in keys
            if LEVELS in key and self.tag_counts[column]
        }

    def find(self, name: str) -> int | None:
        row = self.rows.latest.get(name, -1)
        while row >= len(self.alive):
            row = self.rows.earlier[row]
        return row if row >= 0 and self.alive[row] else None

    def find_tag(self, tag: str) -> int | None:
        """The tag's column, if any item carries it."""
        key = tag_key(resolve_alias(tag, self.aliases))
        column = self.rows.tag_columns.get(key, self.tags.shape[1])
        return column if column < self.tags.shape[1] and self.tag_counts[column] else None

    def carried(self, columns: Sequence[int] | Indices) -> Indices:
        """How many of these tags each row carries."""
        carriers = self.tag_rows[np.isin(self.tags.indices, columns)]
        return np.bincount(carriers, minlength=len(self.alive))

    def names_of(self, rows: Indices) -> list[str]:
        return [self.rows.names[row] for row in rows.tolist()]

    def name_hashes(self, rows: Indices) -> NDArray[np.uint32]:
        hashes: NDArray[np.uint32] = self.rows.name_hashes.rows[rows]
        return hashes


class Replica:
    def __init__(self, catalog: Database) -> None:
        self._catalog = catalog
        self._lock = threading.Lock()
        self._snapshot: Snapshot | None = None

    def at_least(self, collection: Collection) -> Snapshot:
        """A snapshot with every write up to the collection's version."""
        snapshot = self._snapshot
        if snapshot is not None and snapshot.collection.version >= collection.version:
            return snapshot
        with self._lock:
            snapshot = self._snapshot
            if snapshot is None or snapshot.collection.version < collection.version:
                # If catching up fails halfway, the rows are in no state to go on from.
                self._snapshot = None
                with self._catalog.read() as connection:
                    latest = collection_by_id(connection, collection.id)
                    snapshot = self._snapshot = _catch_up(connection, latest, snapshot)
            return snapshot


def _catch_up(connection: sa.Connection, collection: Collection, old: Snapshot | None) -> Snapshot:
    if (
        old is None
        or old.collection.feature_set_id != collection.feature_set_id
        or _is_mostly_dead(old)
    ):
        rows, was_alive, since = Rows(collection.layout), np.empty(0, np.bool_), 0
    else:
        rows, was_alive, since = old.rows, old.alive, old.collection.version
    for items in items_written_since(connection, collection, since):
        rows.append(items)
    alive = np.concatenate([was_alive, np.ones(len(rows.names) - len(was_alive), np.bool_)])
    if len(was_alive):
        deleted = names_deleted_since(connection, collection, since)
        dead = rows.earlier[len(was_alive) :] + [rows.latest.get(name, -1) for name in deleted]
        alive[[row for row in dead if row >= 0]] = False
    families = {name: column.rows for name, column in rows.families.items()}
    aliases = read_aliases(connection, collection)
    return Snapshot(collection, rows, alive, families, rows.tag_matrix(), aliases)


def _is_mostly_dead(snapshot: Snapshot) -> bool:
    living = int(np.count_nonzero(snapshot.alive))
    return len(snapshot.alive) - living > max(living, _TOLERATED_DEAD_ROWS)
