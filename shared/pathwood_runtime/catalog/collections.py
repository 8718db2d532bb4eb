"""Collections and their live feature sets."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pathwood.errors import AlreadyExists, Conflict, InvalidArgument, NotFound, quote
from pathwood_runtime.catalog.schema import collection_aliases, collections, feature_sets, items
from pathwood_runtime.database import NOW, Lookup

_NAME = re.compile(r"[^\W_](?:[\w .-]{0,126}[^\W_])?")
_PURGE_BATCH = 2000

EXISTING = (
    sa.select(
        collections,
        feature_sets.c.id.label("feature_set_id"),
        feature_sets.c.encoder,
        feature_sets.c.encoder_revision,
        sa.type_coerce(feature_sets.c.layout, sa.Text),
    )
    .join(feature_sets)
    .where(feature_sets.c.live, collections.c.name.is_not(None))
)
_BY_NAME = Lookup(EXISTING.where(collections.c.name == sa.bindparam("name")))
_BY_ALIAS = Lookup(
    EXISTING.join(collection_aliases, collection_aliases.c.collection_id == collections.c.id).where(
        collection_aliases.c.name == sa.bindparam("name")
    )
)
_BY_ID = Lookup(EXISTING.where(collections.c.id == sa.bindparam("id")))
_RAISE_VERSION = Lookup(
    collections.update()
    .where(collections.c.id == sa.bindparam("collection"), collections.c.name.is_not(None))
    .values(version=collections.c.version + 1)
    .returning(collections.c.version)
)
_VERSIONS = Lookup(
    sa.select(*collections.c["id", "version"]).where(collections.c.name.is_not(None))
)


@dataclass(frozen=True)
class Collection:
    id: int
    name: str
    keeps_originals: bool
    version: int
    created_at: float
    tags_version: int
    feature_set_id: int
    encoder: str
    encoder_revision: int
    layout: Mapping[str, int]
    """The width of each descriptor family, the embedding first. Empty for tags alone."""

    @property
    def dimensions(self) -> int:
        return self.layout.get("embedding", 0)

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Collection":
        """From a row of `EXISTING`."""
        number, name, keeps_originals, *others, layout = row
        return cls(number, name, bool(keeps_originals), *others, dict(json.loads(layout)))  # type: ignore[call-arg]


def check_name(name: str, kind: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidArgument(
            f"{kind} name {quote(name)} is not allowed; use up to 128 letters, digits, spaces "
            'and "_-.", starting and ending with a letter or a digit'
        )


def create_collection(
    connection: sa.Connection,
    name: str,
    *,
    layout: Mapping[str, int],
    encoder: str = "",
    encoder_revision: int = 0,
    keeps_originals: bool = False,
) -> Collection:
    if _BY_NAME.rows(connection, name=name):
        raise AlreadyExists(
            f"collection {quote(name)} already exists; open it, or choose another name"
        )
    if _BY_ALIAS.rows(connection, name=name):
        raise AlreadyExists(f"{quote(name)} is an alias; delete the alias, or choose another name")
    new = collections.insert().values(
        name=name, keeps_originals=keeps_originals, version=0, created_at=NOW
    )
    connection.execute(
        feature_sets.insert().values(
            collection_id=connection.scalar(new.returning(collections.c.id)),
            live=True,
            encoder=encoder,
            encoder_revision=encoder_revision,
            layout=list(layout.items()),
        )
    )
    return find_collection(connection, name)


def find_collection(connection: sa.Connection, name: str) -> Collection:
    """By its own name or by an alias. The result has its own name."""
    if not (rows := _BY_NAME.rows(connection, name=name) or _BY_ALIAS.rows(connection, name=name)):
        raise NotFound(f"collection {quote(name)} does not exist; check the name, or create it")
    return Collection.from_row(rows[0])


def collection_by_id(connection: sa.Connection, collection_id: int) -> Collection:
    if not (rows := _BY_ID.rows(connection, id=collection_id)):
        raise NotFound("the collection has been deleted")
    return Collection.from_row(rows[0])


def check_same_features(connection: sa.Connection, collection: Collection) -> None:
    """For a write that was prepared before its transaction began."""
    if collection_by_id(connection, collection.id).feature_set_id != collection.feature_set_id:
        raise Conflict(
            f"the encoder of collection {quote(collection.name)} changed during the call; "
            "try again, with any vectors made by the new encoder"
        )


def existing_ids(connection: sa.Connection) -> set[int]:
    query = sa.select(collections.c.id).where(collections.c.name.is_not(None))
    return set(connection.scalars(query))


def all_versions(connection: sa.Connection) -> dict[int, int]:
    """By id."""
    return dict(_VERSIONS.rows(connection))


def next_version(connection: sa.Connection, collection: Collection) -> int:
    """Raise the version. The row stays locked to the commit, so versions commit in order."""
    if not (rows := _RAISE_VERSION.rows(connection, collection=collection.id)):
        raise NotFound(f"collection {quote(collection.name)} has been deleted")
    return int(rows[0][0])


def next_tags_version(connection: sa.Connection, collection: Collection) -> int:
    """Raise the version, and tell every replica that the vocabulary or the tag model changed."""
    version = next_version(connection, collection)
    own = collections.update().where(collections.c.id == collection.id)
    connection.execute(own.values(tags_version=version))
    return version


def hide_collection(connection: sa.Connection, collection: Collection) -> None:
    hidden = collections.update().where(collections.c.id == collection.id).values(name=None)
    connection.execute(hidden)


def purge_some(connection: sa.Connection, collection_id: int) -> bool:
    """Delete a batch of a hidden collection's items, or else all the rest, its jobs included.

    Says whether anything is left.
    """
    batch = sa.select(items.c.id).where(items.c.collection_id == collection_id).limit(_PURGE_BATCH)
    if connection.execute(items.delete().where(items.c.id.in_(batch))).rowcount:
        return True
    connection.execute(collections.delete().where(collections.c.id == collection_id))
    return False
