"""Merging one change of tags and metadata into many items, inside the caller's transaction."""

import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pathwood import rules
from pathwood.errors import InvalidArgument, quote
from pathwood.rules import tag_key
from pathwood.v1 import index_pb2
from pathwood_runtime.catalog.collections import Collection, next_version
from pathwood_runtime.catalog.items import check_found
from pathwood_runtime.catalog.schema import items, tag_assignments, tags
from pathwood_runtime.catalog.tags import (
    BY_PEOPLE,
    CARRIED,
    Assignment,
    TagState,
    assignments_of,
    ensure_tags,
    read_aliases,
    resolve_alias,
)
from pathwood_runtime.catalog.writes import stamp_items
from pathwood_runtime.database import insert_rows, listed

_NAMED = sa.select(*items.c["name", "id", "metadata_json"]).where(
    items.c.collection_id == sa.bindparam("collection"), items.c.name.in_(listed("names"))
)
_OF_ITEMS = tag_assignments.c.item_id.in_(listed("items"))


@dataclass(frozen=True)
class Edit:
    """Applying it twice does no more than applying it once."""

    set_metadata: Mapping[str, Any]
    remove_metadata: Set[str]
    add_tags: Sequence[str]
    remove_tags: Sequence[str]


def edit_items(
    connection: sa.Connection,
    collection: Collection,
    names: Sequence[str],
    edit: Edit,
    limits: index_pb2.ItemLimits,
    *,
    validate_only: bool = False,
) -> int:
    """Apply an edit to items that must exist, and count those that it changed."""
    added, removed = _meant_tags(edit, read_aliases(connection, collection))
    rows = connection.execute(
        _NAMED, {"collection": collection.id, "names": json.dumps(names)}
    ).all()
    check_found(collection, names, {row.name for row in rows})
    assigned = assignments_of(connection, [row.id for row in rows]) if added or removed else {}
    metadata: dict[int, str] = {}
    gains: dict[int, list[str]] = {}
    losers: list[int] = []
    for name, item_id, stored in rows:
        subject, own = f"item {quote(name)}", assigned.get(item_id, ())
        if (merged := _merged(stored, edit, subject, limits)) != stored:
            metadata[item_id] = merged
        if any(each.state in CARRIED and tag_key(each.tag) in removed for each in own):
            losers.append(item_id)
        if added and (new := _gained(own, added, removed, subject, limits)):
            gains[item_id] = new
    changed = sorted({*metadata, *gains, *losers})
    if changed and not validate_only:
        stamp_items(connection, changed, next_version(connection, collection))
        _set_metadata(connection, metadata)
        _take_tags(connection, collection, losers, removed)
        _give_tags(connection, collection, gains)
    return len(changed)


def _meant_tags(edit: Edit, aliases: Mapping[str, str]) -> tuple[dict[str, str], set[str]]:
    """The tags to add, by key, and the keys of those to remove."""
    meant = [resolve_alias(tag, aliases) for tag in edit.add_tags]
    added = {tag_key(tag): tag for tag in meant}
    removed = {tag_key(resolve_alias(tag, aliases)) for tag in edit.remove_tags}
    if both := added.keys() & removed:
        raise InvalidArgument(f"tag {quote(added[min(both)])} is both added and removed; keep one")
    return added, removed


def _merged(stored: str, edit: Edit, subject: str, limits: index_pb2.ItemLimits) -> str:
    if not edit.set_metadata and not edit.remove_metadata:
        return stored
    fields = json.loads(stored) | edit.set_metadata
    for key in edit.remove_metadata:
        fields.pop(key, None)
    return rules.metadata_json(fields, subject, limits)


def _gained(
    own: Sequence[Assignment],
    added: Mapping[str, str],
    removed: Set[str],
    subject: str,
    limits: index_pb2.ItemLimits,
) -> list[str]:
    held = {tag_key(each.tag) for each in own if each.state in BY_PEOPLE} - removed
    if new := [tag for key, tag in added.items() if key not in held]:
        rules.check_tag_count(len(held) + len(new), subject, limits)
    return new


def _set_metadata(connection: sa.Connection, texts: Mapping[int, str]) -> None:
    if texts:
        given = sa.func.json_each(json.dumps(texts)).table_valued("key", "value")
        own = items.update().where(items.c.id == sa.cast(given.c.key, sa.Integer))
        connection.execute(own.values(metadata_json=given.c.value))


def _take_tags(
    connection: sa.Connection, collection: Collection, item_ids: Sequence[int], keys: Set[str]
) -> None:
    if item_ids:
        named = sa.select(tags.c.id).where(tags.c.collection_id == collection.id)
        carried = tag_assignments.delete().where(
            _OF_ITEMS,
            # Adding 0 keeps SQLite from walking every carrier of the tag for each batch.
            (tag_assignments.c.tag_id + 0).in_(named.where(tags.c.key.in_(keys))),
            tag_assignments.c.state.in_(CARRIED),
        )
        connection.execute(carried, {"items": json.dumps(item_ids)})


def _give_tags(
    connection: sa.Connection, collection: Collection, gains: Mapping[int, Sequence[str]]
) -> None:
    if not gains:
        return
    ids = ensure_tags(connection, collection, (tag for own in gains.values() for tag in own))
    ends = sa.select(tag_assignments.c.item_id, sa.func.max(tag_assignments.c.position) + 1)
    ends = ends.where(_OF_ITEMS).group_by(tag_assignments.c.item_id)
    starts = dict(connection.execute(ends, {"items": json.dumps(list(gains))}).all())
    alike = {"state": TagState.GIVEN.value, "confidence": 1.0}
    rows = [
        {"item_id": item_id, "tag_id": ids[tag], "position": position, **alike}
        for item_id, own in gains.items()
        for position, tag in enumerate(own, starts.get(item_id, 0))
    ]
    insert_rows(connection, tag_assignments, rows, replace=True)
