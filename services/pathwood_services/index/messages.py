"""Catalog records as the contract describes them."""

import json
from collections.abc import Iterator, Sequence

from pathwood import wire
from pathwood.v1 import index_pb2, types_pb2
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.features import stored_vectors
from pathwood_runtime.catalog.items import StoredItem, read_items
from pathwood_runtime.catalog.tags import CARRIED, TagState
from pathwood_runtime.database import Database
from pathwood_runtime.settings import Settings


def describe_collection(collection: Collection, settings: Settings) -> index_pb2.Collection:
    return index_pb2.Collection(
        name=collection.name,
        id=collection.id,
        encoder=collection.encoder,
        dimensions=collection.dimensions,
        keep=index_pb2.KEEP_ORIGINAL if collection.keeps_originals else index_pb2.KEEP_PREVIEW,
        version=collection.version,
        feature_set=collection.feature_set_id,
        limits=settings.item_limits,
        create_time=wire.pack_time(collection.created_at),
    )


def describe_items(
    collection: Collection, items: Sequence[StoredItem], *, with_vectors: bool
) -> Iterator[index_pb2.Items]:
    """The items in order, in as few messages as will fit."""
    vector_bytes = 4 * collection.dimensions if with_vectors else 0
    message, size, start = index_pb2.Items(), 0, 0
    for end, item in enumerate(items, 1):
        message.items.append(described := _describe_item(item))
        size += described.ByteSize() + vector_bytes
        if size >= wire.MESSAGE_BYTES or end == len(items):
            if vector_bytes:
                packed = [each.features for each in items[start:end]]
                wire.fill_matrix(message.vectors, stored_vectors(collection.layout, packed))
            yield message
            message, size, start = index_pb2.Items(), 0, end


def add_details(catalog: Database, collection: Collection, hits: Sequence[types_pb2.Hit]) -> None:
    with catalog.read() as connection:
        found = read_items(connection, collection, [hit.id for hit in hits])
    for hit in hits:
        if stored := found.get(hit.id):
            item = _describe_item(stored)
            hit.details.CopyFrom(
                types_pb2.Details(
                    tags=item.tags, metadata=item.metadata, width=item.width, height=item.height
                )
            )


def _describe_item(item: StoredItem) -> index_pb2.Item:
    return index_pb2.Item(
        id=item.name,
        tags=[each.tag for each in item.tags if each.state in CARRIED],
        machine_tags={
            each.tag: each.confidence for each in item.tags if each.state == TagState.MACHINE
        },
        metadata=json.loads(item.metadata_json),
        checksum=item.checksum or "",
        source=item.source or "",
        width=item.width or 0,
        height=item.height or 0,
    )
