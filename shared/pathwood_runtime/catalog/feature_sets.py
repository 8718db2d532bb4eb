"""Building a feature set beside the live one, and switching to it.

A collection has at most one pending set. Its row for an item always describes the item's current
image, because a write that replaces the image removes that row.
"""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from pathwood.wire import slices
from pathwood_runtime.catalog.collections import Collection, next_tags_version
from pathwood_runtime.catalog.schema import feature_sets, features, items

_PURGE_BATCH = 2000


def pending_of(connection: sa.Connection, collection: Collection) -> Collection | None:
    """The collection as it will be after the switch."""
    own = feature_sets.select().where(feature_sets.c.collection_id == collection.id)
    if (row := connection.execute(own.where(~feature_sets.c.live)).first()) is None:
        return None
    return replace(
        collection,
        feature_set_id=row.id,
        encoder=row.encoder,
        encoder_revision=row.encoder_revision,
        layout=dict(row.layout),
    )


def add_pending(connection: sa.Connection, wanted: Collection) -> Collection:
    new = feature_sets.insert().values(
        collection_id=wanted.id,
        live=False,
        encoder=wanted.encoder,
        encoder_revision=wanted.encoder_revision,
        layout=list(wanted.layout.items()),
    )
    added = connection.execute(new.returning(feature_sets.c.id)).scalar_one()
    return replace(wanted, feature_set_id=added)


def drop_pending(connection: sa.Connection, pending: Collection) -> None:
    """Its features stay until `purge_dropped` reaches them."""
    connection.execute(feature_sets.delete().where(feature_sets.c.id == pending.feature_set_id))


def forget_pending(
    connection: sa.Connection, collection: Collection, item_ids: Sequence[int]
) -> None:
    others = features.delete().where(features.c.feature_set_id != collection.feature_set_id)
    for some in slices(item_ids):
        connection.execute(others.where(features.c.item_id.in_(some)))


def lacking(pending: Collection, since: int = 0) -> sa.Select[str]:
    """The names of the items written after version `since` that the set has no features for."""
    encoded = sa.exists().where(
        features.c.item_id == items.c.id, features.c.feature_set_id == pending.feature_set_id
    )
    own = sa.select(items.c.name).where(items.c.collection_id == pending.id, ~encoded)
    return own.where(items.c.version > since) if since else own


def switch_to(connection: sa.Connection, pending: Collection) -> None:
    """Make the set live, and drop the one that was."""
    own = feature_sets.c.collection_id == pending.id
    connection.execute(feature_sets.delete().where(own, feature_sets.c.live))
    connection.execute(feature_sets.update().where(own).values(live=True))
    # This also makes every replica of the tags service look at its model again.
    next_tags_version(connection, pending)


def purge_dropped(connection: sa.Connection, collection_id: int, after: str) -> str | None:
    """Delete the dropped sets' features of the next items by name. Gives the last of those."""
    own = sa.select(items.c.id, items.c.name).where(items.c.collection_id == collection_id)
    batch = own.where(items.c.name > after).order_by(items.c.name).limit(_PURGE_BATCH)
    if not (rows := connection.execute(batch).all()):
        return None
    kept = sa.select(feature_sets.c.id).where(feature_sets.c.collection_id == collection_id)
    dropped = features.delete().where(features.c.feature_set_id.not_in(kept))
    connection.execute(dropped.where(features.c.item_id.in_([row.id for row in rows])))
    return str(rows[-1].name)
