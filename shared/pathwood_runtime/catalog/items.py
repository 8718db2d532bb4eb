"""Reading items."""

import json
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pathwood.errors import FailedPrecondition, NotFound, quote
from pathwood.wire import slices
from pathwood_runtime.blobs import BlobKind, blob_key
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.features import PackedFeatures
from pathwood_runtime.catalog.schema import features, items, tombstones
from pathwood_runtime.catalog.tags import Assignment, assignments_of
from pathwood_runtime.database import Lookup, listed

_BATCH = 2000

# Built once: building a statement takes longer than running it.
_ITEMS = (
    sa.select(
        *items.c[
            "id", "name", "as_of", "metadata_json", "source", "checksum", "width", "height", "blob"
        ],
        *features.c["embedding", "descriptors"],
    )
    .outerjoin(
        features,
        (features.c.item_id == items.c.id)
        & (features.c.feature_set_id == sa.bindparam("feature_set")),
    )
    .where(items.c.collection_id == sa.bindparam("collection"))
)
_NAMED = Lookup(_ITEMS.where(items.c.name.in_(listed("names"))))
_DELETED_SINCE = Lookup(
    sa.select(tombstones.c.name).where(
        tombstones.c.collection_id == sa.bindparam("collection"),
        tombstones.c.version > sa.bindparam("version"),
    )
)
_WRITTEN_SINCE = Lookup(
    _ITEMS.where(items.c.version > sa.bindparam("version")).order_by(items.c.version, items.c.id)
)


@dataclass(slots=True)
class StoredItem:
    id: int
    name: str
    as_of: int
    metadata_json: str
    source: str | None
    checksum: str | None
    width: int | None
    height: int | None
    blob: str | None
    features: PackedFeatures
    """Empty bytes in a collection of tags alone."""
    tags: Sequence[Assignment]


def missing_item(collection: Collection, name: str) -> NotFound:
    return NotFound(
        f"item {quote(name)} is not in collection {quote(collection.name)}; "
        "check the id, or add the item first"
    )


def check_found(collection: Collection, names: Iterable[str], found: Container[str]) -> None:
    for name in names:
        if name not in found:
            raise missing_item(collection, name)


def read_items(
    connection: sa.Connection, collection: Collection, names: Sequence[str]
) -> dict[str, StoredItem]:
    """Those of `names` that exist."""
    rows = _NAMED.rows(connection, **_parameters(collection, names=json.dumps(names)))
    return {item.name: item for item in _with_tags(connection, rows)}


def read_item(connection: sa.Connection, collection: Collection, name: str) -> StoredItem:
    if (item := read_items(connection, collection, [name]).get(name)) is None:
        raise missing_item(collection, name)
    return item


def item_ids(
    connection: sa.Connection, collection: Collection, names: Sequence[str]
) -> dict[str, int]:
    """The internal id of each of `names` that exists."""
    query = sa.select(items.c.name, items.c.id).where(items.c.collection_id == collection.id)
    return {
        name: item_id
        for some in slices(names)
        for name, item_id in connection.execute(query.where(items.c.name.in_(some))).all()
    }


def all_names(
    connection: sa.Connection,
    collection: Collection,
    after: str = "",
    limit: int | None = None,
    skip: int = 0,
) -> Sequence[str]:
    query = sa.select(items.c.name).where(
        items.c.collection_id == collection.id, items.c.name > after
    )
    return connection.scalars(query.order_by(items.c.name).offset(skip).limit(limit)).all()


def count_items(connection: sa.Connection, collection: Collection) -> int:
    counted = sa.select(sa.func.count()).where(items.c.collection_id == collection.id)
    return connection.execute(counted).scalar_one()


def count_unwritten(connection: sa.Connection, collection: Collection, names: Sequence[str]) -> int:
    """How many of `names` exist and have not been written after `collection.version`."""
    counted = sa.select(sa.func.count()).where(
        items.c.collection_id == collection.id,
        items.c.name.in_(listed("names")),
        # Adding 0 keeps SQLite from walking the index of versions.
        items.c.version + 0 <= collection.version,
    )
    return connection.execute(counted, {"names": json.dumps(names)}).scalar_one()


def check_ever_existed(
    connection: sa.Connection, collection: Collection, names: Sequence[str]
) -> None:
    """Naming an item that never existed is a mistake. Naming a deleted one need not be."""
    known = item_ids(connection, collection, names) | deleted_as_of(connection, collection, names)
    check_found(collection, names, known)


def items_written_since(
    connection: sa.Connection, collection: Collection, version: int
) -> Iterator[list[StoredItem]]:
    """Every item written after `version`, in batches, oldest write first. From 0, that is all."""
    parameters = _parameters(collection, version=version)
    with closing(_WRITTEN_SINCE.cursor(connection, **parameters)) as cursor:
        while rows := cursor.fetchmany(_BATCH):
            yield _with_tags(connection, rows)


def names_deleted_since(
    connection: sa.Connection, collection: Collection, version: int
) -> Sequence[str]:
    """The ids deleted after `version` and not used again."""
    rows = _DELETED_SINCE.rows(connection, collection=collection.id, version=version)
    return [name for [name] in rows]


def deleted_as_of(
    connection: sa.Connection, collection: Collection, names: Sequence[str]
) -> dict[str, int]:
    """For each of `names` that has been deleted, the version at which that was asked for."""
    query = sa.select(tombstones.c.name, tombstones.c.as_of).where(
        tombstones.c.collection_id == collection.id
    )
    return {
        name: as_of
        for some in slices(names)
        for name, as_of in connection.execute(query.where(tombstones.c.name.in_(some)))
    }


def _parameters(collection: Collection, **more: object) -> dict[str, object]:
    return {"collection": collection.id, "feature_set": collection.feature_set_id, **more}


def _with_tags(connection: sa.Connection, rows: Sequence[Sequence[Any]]) -> list[StoredItem]:
    if not rows:
        return []
    ids, *own, embeddings, descriptors = zip(*rows, strict=True)
    tags = assignments_of(connection, ids)
    packed = map(PackedFeatures, [each or b"" for each in embeddings], descriptors)
    return list(map(StoredItem, ids, *own, packed, [tags.get(each, ()) for each in ids]))


def kept_image(collection: Collection, item: StoredItem, *, original: bool) -> str:
    """The key of an item's original or its preview."""
    if item.blob is None:
        raise FailedPrecondition(f"item {quote(item.name)} was stored without an image")
    if original:
        check_keeps_originals(collection)
    return blob_key(collection.id, BlobKind.ORIGINAL if original else BlobKind.PREVIEW, item.blob)


def check_keeps_originals(collection: Collection) -> None:
    if not collection.keeps_originals:
        raise FailedPrecondition(
            f"collection {quote(collection.name)} keeps only previews; ask for those, "
            'or create one with keep="original" to store the files too'
        )
