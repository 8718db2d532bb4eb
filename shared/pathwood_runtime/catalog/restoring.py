"""Putting back a vocabulary and tag assignments from an export, inside the caller's transaction."""

import json
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from pathwood.errors import FailedPrecondition, quote
from pathwood.rules import clean_tag, tag_key
from pathwood.v1 import managing_pb2
from pathwood_runtime.catalog.collections import Collection, next_tags_version, next_version
from pathwood_runtime.catalog.items import item_ids
from pathwood_runtime.catalog.schema import tag_assignments, tags
from pathwood_runtime.catalog.tags import (
    Assignment,
    TagState,
    assignments_of,
    ensure_tags,
)
from pathwood_runtime.catalog.writes import stamp_items
from pathwood_runtime.database import insert_rows, listed

# Having an origin is what keeps a machine tag in the review queue and out of training.
_NO_JOB = 0


def restore_vocabulary(
    connection: sa.Connection, collection: Collection, entries: Sequence[managing_pb2.ArchivedTag]
) -> None:
    """Add tags, aliases and flags. Those that the collection has already stay."""
    if not entries:
        return
    next_tags_version(connection, collection)
    names = [clean_tag(entry.name, "the vocabulary") for entry in entries]
    ids = ensure_tags(connection, collection, names)
    for name, entry in zip(names, entries, strict=True):
        if entry.alias_of:
            _make_alias(connection, collection, name, clean_tag(entry.alias_of, "the vocabulary"))
        elif flags := {flag: True for flag in ("blocked", "listed") if getattr(entry, flag)}:
            connection.execute(tags.update().where(tags.c.id == ids[name]).values(flags))


def _make_alias(connection: sa.Connection, collection: Collection, name: str, tag: str) -> None:
    ids = ensure_tags(connection, collection, [name, tag])
    if ids[name] == ids[tag]:
        return
    own = tags.c.collection_id == collection.id
    assigned = sa.exists().where(tag_assignments.c.tag_id == ids[name])
    aliased = sa.exists().where(own, tags.c.alias_of == ids[name])
    if connection.scalar(sa.select(assigned | aliased)):
        raise FailedPrecondition(
            f"the export has {quote(name)} as an alias of {quote(tag)}, but collection "
            f"{quote(collection.name)} uses it otherwise; make it that alias first, "
            "or import into a new collection"
        )
    named = tags.update().where(own, tags.c.key == tag_key(name))
    connection.execute(named.values(alias_of=ids[tag]))


def restore_assignments(
    connection: sa.Connection, collection: Collection, wanted: Mapping[str, list[Assignment]]
) -> set[str]:
    """Replace all that is known of these items' tags, and name the items that this changed."""
    ids = item_ids(connection, collection, list(wanted))
    stored = assignments_of(connection, list(ids.values()))
    changed = {name: own for name, own in wanted.items() if own != stored.get(ids[name], [])}
    if not changed:
        return set()
    owners = [ids[name] for name in changed]
    stamp_items(connection, owners, next_version(connection, collection))
    cleared = tag_assignments.delete().where(tag_assignments.c.item_id.in_(listed("items")))
    connection.execute(cleared, {"items": json.dumps(owners)})
    tag_ids = ensure_tags(
        connection, collection, (each.tag for own in changed.values() for each in own)
    )
    rows = [
        {
            "item_id": ids[name],
            "tag_id": tag_ids[tag],
            "state": state,
            "confidence": confidence,
            "position": position,
            "origin": _NO_JOB if state == TagState.MACHINE else None,
        }
        for name, own in changed.items()
        for position, (tag, state, confidence) in enumerate(own)
    ]
    insert_rows(connection, tag_assignments, rows, replace=True)
    return set(changed)
