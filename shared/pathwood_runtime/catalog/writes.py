"""Writing items. Each function runs inside its caller's transaction.

A write has two versions: the one at which it commits, which replicas follow, and the one at which
it was asked for (`as_of`). They differ for a job's chunk, which may run long after it was queued
and must not undo what was asked for since.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa

from pathwood.rules import tag_key
from pathwood.v1 import index_pb2, jobs_pb2
from pathwood.wire import slices
from pathwood_runtime.catalog.collections import Collection, check_same_features, next_version
from pathwood_runtime.catalog.feature_sets import forget_pending
from pathwood_runtime.catalog.features import PackedFeatures
from pathwood_runtime.catalog.items import StoredItem, deleted_as_of, item_ids, read_items
from pathwood_runtime.catalog.schema import features, items, tombstones
from pathwood_runtime.catalog.tags import (
    SUPPLIED,
    TagState,
    read_aliases,
    replace_given_tags,
    resolve_alias,
)
from pathwood_runtime.database import Lookup, insert_columns, listed

Status: TypeAlias = jobs_pb2.OutcomeStatus.ValueType

_LAST_ID = Lookup(sa.select(sa.func.max(items.c.id)))
_UNBURY = Lookup(
    tombstones.delete().where(
        tombstones.c.collection_id == sa.bindparam("collection"),
        tombstones.c.name.in_(listed("names")),
    )
)


class Writer(Enum):
    """Who gives an item its tags, which decides what else about its tags may change."""

    UPSERT = auto()
    """Names one item's tags on purpose, and so also overrules a rejection."""
    INGEST = auto()
    """Reads a table again and again, and must not undo what reviewers have decided since."""
    IMPORT = auto()
    """Like an ingest, but it can say that a tag is absent, and so also replaces those."""


class StoredImage(NamedTuple):
    checksum: str | None = None
    width: int | None = None
    height: int | None = None
    blob: str | None = None


@dataclass(slots=True)
class Change:
    """What to store under one id. None keeps the value that is there."""

    name: str
    features: PackedFeatures | None = None
    image: StoredImage | None = None
    tags: Mapping[str, float] | None = None
    """The given tags in order, each with its confidence."""
    metadata_json: str | None = None
    source: str | None = None


def write_items(
    connection: sa.Connection,
    collection: Collection,
    changes: Sequence[Change],
    writer: Writer,
    as_of: int | None = None,
) -> list[Status]:
    """Apply changes with distinct names, and say for each: added, updated or unchanged."""
    if not collection.dimensions or any(change.features for change in changes):
        check_same_features(connection, collection)
    stored = read_items(connection, collection, [change.name for change in changes])
    aliases = read_aliases(connection, collection)
    needed: Sequence[Change | None] = changes
    if stored or aliases:
        settled = (_settle_tags(each, stored.get(each.name), aliases, writer) for each in changes)
        needed = [_difference(change, stored.get(change.name)) for change in settled]
    if differences := [each for each in needed if each is not None]:
        _apply(connection, collection, differences, stored, as_of)
    added, updated = jobs_pb2.OUTCOME_STATUS_ADDED, jobs_pb2.OUTCOME_STATUS_UPDATED
    written = {each.name: updated if each.name in stored else added for each in differences}
    return [written.get(change.name, jobs_pb2.OUTCOME_STATUS_UNCHANGED) for change in changes]


def tally(statuses: list[Status]) -> index_pb2.UpsertItemsResponse:
    return index_pb2.UpsertItemsResponse(
        added=statuses.count(jobs_pb2.OUTCOME_STATUS_ADDED),
        updated=statuses.count(jobs_pb2.OUTCOME_STATUS_UPDATED),
        unchanged=statuses.count(jobs_pb2.OUTCOME_STATUS_UNCHANGED),
    )


def delete_items(
    connection: sa.Connection,
    collection: Collection,
    names: Sequence[str],
    as_of: int | None = None,
) -> int:
    """Delete those of `names` that exist, and count them."""
    ids = item_ids(connection, collection, names)
    if ids:
        version = next_version(connection, collection)
        for some in slices(list(ids.values())):
            connection.execute(items.delete().where(items.c.id.in_(some)))
        _bury(connection, collection, list(ids), version, as_of or version)
    return len(ids)


def rename_item(
    connection: sa.Connection, collection: Collection, item: StoredItem, name: str, as_of: int
) -> None:
    """Move an item, with all that it has, to an id that is free."""
    version = next_version(connection, collection)
    renamed = items.update().where(items.c.id == item.id)
    connection.execute(renamed.values(name=name, version=version, as_of=as_of))
    _unbury(connection, collection, [name])
    _bury(connection, collection, [item.name], version, as_of)


def stamp_items(connection: sa.Connection, ids: Sequence[int], version: int) -> None:
    """Record that these items, by internal id, were written on request at `version`."""
    stamped = items.update().where(items.c.id.in_(listed("ids")))
    connection.execute(stamped.values(version=version, as_of=version), {"ids": json.dumps(ids)})


def superseded(
    connection: sa.Connection, collection: Collection, names: Sequence[str], as_of: int
) -> set[str]:
    """Those of `names` that have been written or deleted on a request later than `as_of`."""
    later = sa.select(items.c.name).where(
        items.c.collection_id == collection.id, items.c.as_of > as_of
    )
    written = {
        name
        for some in slices(names)
        for name in connection.scalars(later.where(items.c.name.in_(some)))
    }
    deleted = deleted_as_of(connection, collection, names)
    return written | {name for name, version in deleted.items() if version > as_of}


def _settle_tags(
    change: Change, stored: StoredItem | None, aliases: Mapping[str, str], writer: Writer
) -> Change:
    """Put tags in place of their aliases, and keep what this writer has no say on."""
    assigned = stored.tags if stored else ()
    if change.tags is None or (
        not aliases and all(each.state == TagState.GIVEN for each in assigned)
    ):
        return change
    standing = [TagState.ACCEPTED] + [TagState.REJECTED] * (writer is not Writer.UPSERT)
    judged = {tag_key(each.tag) for each in assigned if each.state in standing}
    absent = [(each.tag, 0.0) for each in assigned if each.state == TagState.ABSENT]
    by_key: dict[str, tuple[str, float]] = {}
    for name, confidence in [*change.tags.items(), *(() if writer is Writer.IMPORT else absent)]:
        if (key := tag_key(tag := resolve_alias(name, aliases))) not in judged:
            by_key.setdefault(key, (tag, confidence))
    return replace(change, tags=dict(by_key.values()))


def _difference(change: Change, stored: StoredItem | None) -> Change | None:
    """The part of a change that is not stored already, if there is any."""
    if stored is None:
        return change
    part = Change(change.name)
    if change.features is not None:
        # A bare vector leaves the image's other descriptors as they are.
        descriptors = change.features.descriptors or stored.features.descriptors
        if (wanted := PackedFeatures(change.features.embedding, descriptors)) != stored.features:
            part.features = wanted
    if change.image is not None and change.image.checksum != stored.checksum:
        part.image = change.image
    given = [
        (tag_key(tag), confidence) for tag, state, confidence in stored.tags if state in SUPPLIED
    ]
    if (
        change.tags is not None
        and list(zip(map(tag_key, change.tags), change.tags.values(), strict=True)) != given
    ):
        part.tags = change.tags
    if change.metadata_json != stored.metadata_json:
        part.metadata_json = change.metadata_json
    if change.source != stored.source:
        part.source = change.source
    return None if part == Change(change.name) else part


def _apply(
    connection: sa.Connection,
    collection: Collection,
    changes: Sequence[Change],
    stored: dict[str, StoredItem],
    as_of: int | None,
) -> None:
    version = next_version(connection, collection)
    stamps = {"version": version, "as_of": as_of or version}
    ids = {name: item.id for name, item in stored.items()}
    if new := [change for change in changes if change.name not in stored]:
        names = [change.name for change in new]
        ids.update(zip(names, _insert(connection, collection, new, stamps), strict=True))
        _unbury(connection, collection, names)
    if old := [(change, stored[change.name]) for change in changes if change.name in stored]:
        update = items.update().where(items.c.id == sa.bindparam("item_id")).values(**stamps)
        rows = [{"item_id": item.id, **_columns(change, item)} for change, item in old]
        connection.execute(update, rows)
        forget_pending(connection, collection, [item.id for change, item in old if change.image])
    if encoded := {ids[each.name]: each.features for each in changes if each.features}:
        columns: dict[str, Sequence[object]] = {
            "item_id": list(encoded),
            "embedding": [each.embedding for each in encoded.values()],
        }
        if any(descriptors := [each.descriptors for each in encoded.values()]):
            columns["descriptors"] = descriptors
        live = {"feature_set_id": collection.feature_set_id}
        insert_columns(connection, features, columns, live, replace=True)
    given = {ids[change.name]: change.tags for change in changes if change.tags is not None}
    replace_given_tags(connection, collection, given)


def _insert(
    connection: sa.Connection, collection: Collection, new: Sequence[Change], stamps: dict[str, int]
) -> range:
    """Store new items, and return their internal ids."""
    columns: dict[str, Sequence[object]] = {
        "name": [change.name for change in new],
        "metadata_json": [change.metadata_json or "{}" for change in new],
    }
    if any(change.source or change.image for change in new):
        columns["source"] = [change.source or None for change in new]
        images = zip(*(change.image or StoredImage() for change in new), strict=True)
        columns.update(zip(StoredImage._fields, images, strict=True))
    insert_columns(connection, items, columns, {"collection_id": collection.id, **stamps})
    # With one writer at a time, each new row's id is one more than the last.
    [[last]] = _LAST_ID.rows(connection)
    return range(last + 1 - len(new), last + 1)


def _columns(change: Change, stored: StoredItem) -> dict[str, Any]:
    image = StoredImage(stored.checksum, stored.width, stored.height, stored.blob)
    return {
        "metadata_json": change.metadata_json or stored.metadata_json,
        "source": change.source or stored.source,
        **(change.image or image)._asdict(),
    }


def _bury(
    connection: sa.Connection,
    collection: Collection,
    names: Sequence[str],
    version: int,
    as_of: int,
) -> None:
    alike = {"collection_id": collection.id, "version": version, "as_of": as_of}
    insert_columns(connection, tombstones, {"name": names}, alike)


def _unbury(connection: sa.Connection, collection: Collection, names: Sequence[str]) -> None:
    _UNBURY.rows(connection, collection=collection.id, names=json.dumps(names))
