"""A collection at one version, and the step from one version to a later one.

Rows are only appended: a changed item gets a new row, and its old row dies. A snapshot is a length
and a mask over those rows, so searches run without a lock while writes go on.
"""

import json
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import sqlalchemy as sa

from pathwood.rules import LEVELS, tag_key
from pathwood_learning.arrays import Indices, Mask, SparseMatrix, Vector
from pathwood_learning.ordering import best_first
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.features import unpack_features
from pathwood_runtime.catalog.items import items_written_since, names_deleted_since
from pathwood_runtime.catalog.tags import read_aliases, resolve_alias
from pathwood_services.index.cells.cell_index import CellIndex
from pathwood_services.index.columns.fields import Fields
from pathwood_services.index.columns.names import Names, hashes
from pathwood_services.index.columns.postings import Postings
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.columns.tag_table import TagTable
from pathwood_services.index.columns.vectors import Vectors

_SAMPLE_ROWS = 10_000
_REMEMBERED_SELECTIONS = 16
# The index is calibrated for up to about this many.
_USUAL_HITS = 128
_STRANGERS_MISSES = 0.1


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its vectors, fields and tag table are shared with later snapshots, and may be longer."""

    collection: Collection
    alive: Mask
    names: Names
    families: Mapping[str, Vectors]
    fields: Fields
    tag_table: TagTable
    tags: SparseMatrix
    tag_counts: Indices
    """Of the living rows."""
    aliases: Mapping[str, str]
    index: CellIndex | None = None
    """Of the embeddings, once they are many."""

    @classmethod
    def empty(cls, collection: Collection, rows_in_memory: int, folder: Path) -> Self:
        families = {
            name: Vectors(width, rows_in_memory, folder)
            for name, width in collection.layout.items()
        }
        table, before = TagTable(), replace(collection, version=0)
        return cls(
            before,
            np.empty(0, bool),
            Names.empty(),
            families,
            Fields(),
            table,
            table.matrix(),
            np.empty(0, np.intp),
            {},
        )

    def advanced(self, connection: sa.Connection, collection: Collection) -> Self:
        """Only the newest of a line of snapshots may advance, and none after this has failed."""
        names, index, since = self.names, self.index, self.collection.version
        replaced = [np.empty(0, np.intp)]
        for items in items_written_since(connection, collection, since):
            families = unpack_features(collection.layout, [item.features for item in items])
            for family, rows in families.items():
                self.families[family].extend(rows)
            index = index and index.extended(families["embedding"])
            self.fields.extend(
                len(names), json.loads(f"[{','.join(item.metadata_json for item in items)}]")
            )
            self.tag_table.extend(len(names), items)
            ids = [item.name for item in items]
            replaced.append(self.rows_of(ids))
            names = names.extended(ids)
        replaced.append(
            self.rows_of(names_deleted_since(connection, collection, since) if len(self) else [])
        )
        dead = np.unique(np.concatenate(replaced))
        dead, tags = dead[dead >= 0], self.tag_table.matrix()
        alive = np.concatenate([self.alive, np.ones(len(names) - len(self), bool)])
        alive[dead] = False
        counts = np.bincount(tags.indices[self.tags.nnz :], minlength=tags.shape[1])
        counts[: len(self.tag_counts)] += self.tag_counts
        counts -= np.bincount(tags[dead].indices, minlength=len(counts))
        aliases = read_aliases(connection, collection)
        return replace(
            self,
            collection=collection,
            alive=alive,
            names=names,
            tags=tags,
            tag_counts=counts,
            aliases=aliases,
            index=index,
        )

    def __len__(self) -> int:
        """Dead rows count."""
        return len(self.alive)

    @cached_property
    def living(self) -> Selection:
        return Selection(len(self), self.alive)

    def living_among(self, rows: Selection) -> Selection:
        return rows if self.living.count == len(self) else rows & self.living

    @cached_property
    def sample(self) -> Indices:
        """All the living rows, or some ten thousand, in an order that only their ids decide."""
        rows = self.names.by_luck(_SAMPLE_ROWS / max(self.living.count, 1))
        return rows[self.alive[rows]]

    @cached_property
    def tags_by_last_level(self) -> dict[str, int]:
        """The column of the most used hierarchical tag that ends in each key."""
        used = np.argsort(self.tag_counts, kind="stable")[-np.count_nonzero(self.tag_counts) :]
        keys = ((tag_key(self.tag_table.names[column]), column) for column in used.tolist())
        return {
            key.rpartition(LEVELS)[2]: column
            for key, column in keys
            if LEVELS in key and self.tag_counts[column]
        }

    def rows_of(self, names: Sequence[str]) -> Indices:
        """-1 for an id that no living row has."""
        if not len(self):
            return np.full(len(names), -1)
        rows = self.names.latest(names)
        return np.where(self.alive[rows], rows, -1)

    def find(self, name: str) -> int | None:
        return None if (row := int(self.rows_of([name])[0])) < 0 else row

    def names_of(self, rows: Indices) -> list[str]:
        return self.names.of(rows)

    def by_name(self, rows: Indices) -> Indices:
        names = self.names.of(rows)
        return rows[sorted(range(len(rows)), key=names.__getitem__)]

    def draw(self, rows: Indices, count: int, seed: int) -> Indices:
        """Draw by a hash of the id, so that the draw barely changes as the collection does."""
        names = self.names.of(rows)
        mixed = (hashes(names) ^ np.uint32(seed * 0x9E3779B9 % 2**32)) * np.uint32(0x85EBCA6B)
        mixed = (mixed ^ (mixed >> 15)) * np.uint32(0xC2B2AE35)
        return rows[best_first((mixed >> 8).astype(np.float32), count, names.__getitem__)]

    def find_tag(self, tag: str) -> int | None:
        """The tag's column, if any item carries it."""
        key = tag_key(resolve_alias(tag, self.aliases))
        column = self.tag_table.columns.get(key, self.tags.shape[1])
        return column if column < self.tags.shape[1] and self.tag_counts[column] else None

    def carriers(self, columns: Sequence[int]) -> Selection:
        """The living rows with any of these tags."""
        return self.remembered(
            tuple(columns),
            lambda: self.living_among(self.tag_table.postings.any_of(columns, len(self))),
        )

    def carried(self, columns: Sequence[int], rows: Indices) -> Indices:
        """How many of these tags each of these rows carries."""
        owners, held = self.tag_table.postings.of(rows, len(self))
        return np.bincount(owners[np.isin(held, columns)], minlength=len(rows))

    def all_postings(self) -> list[Postings]:
        return [self.tag_table.postings, *self.fields.all_postings()]

    def remembered(self, key: Hashable, make: Callable[[], Selection]) -> Selection:
        """The last few are kept. Threads that race may each make one, which does no harm."""
        recent = self._selections
        if (selection := recent.pop(key, None)) is None:
            selection = make()
        recent[key] = selection
        if len(recent) > _REMEMBERED_SELECTIONS:
            recent.popitem(last=False)
        return selection

    def nearest(self, query: Vector, count: int, allowed: Selection, recall: float) -> Indices:
        """Allowed rows among which are the nearest embeddings: all of them, for an exact scan."""
        if (index := self.index) is None:
            return allowed.rows
        far = allowed is not self.living or count > _USUAL_HITS
        rows = index.shortlist(query, count, allowed, recall, far=far)
        if allowed is self.living and len(rows) < allowed.count and not index.fits(query, rows):
            # The items that calibrate the index say little of a query that is unlike them all.
            return index.shortlist(
                query, count, allowed, 1 - (1 - recall) * _STRANGERS_MISSES, far=True
            )
        return rows

    @cached_property
    def _selections(self) -> OrderedDict[Hashable, Selection]:
        return OrderedDict()
