"""A whole collection as arrays, for a job to learn on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from pathwood_learning.arrays import Indices, Matrix, unit
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.schema import features, items

_BATCH = 5000


class ItemOrder(NamedTuple):
    """Items by name, so that what is learned does not depend on the order of writes."""

    names: Sequence[str]
    ids: Indices
    by_id: Indices

    def rows_of(self, item_ids: Indices) -> Indices:
        return self.by_id[np.searchsorted(self.ids, item_ids, sorter=self.by_id)]


def read_order(connection: sa.Connection, collection: Collection) -> ItemOrder:
    own = sa.select(items.c.name, items.c.id).where(items.c.collection_id == collection.id)
    ids_by_name = dict(connection.execute(own.order_by(items.c.name)).all())
    ids = np.fromiter(ids_by_name.values(), np.intp)
    return ItemOrder(list(ids_by_name), ids, np.argsort(ids))


def read_embeddings(connection: sa.Connection, collection: Collection, order: ItemOrder) -> Matrix:
    """A unit row for each item."""
    query = (
        sa.select(features.c.item_id, features.c.embedding)
        .join(items)
        .where(items.c.collection_id == collection.id)
        .where(features.c.feature_set_id == collection.feature_set_id)
    )
    embeddings = np.zeros((len(order.names), collection.dimensions), np.float32)
    for rows in connection.execute(query).partitions(_BATCH):
        ids, stored = zip(*rows, strict=True)
        block = np.frombuffer(b"".join(stored), "<f4").reshape(len(ids), -1)
        embeddings[order.rows_of(np.array(ids))] = unit(block)
    return embeddings
