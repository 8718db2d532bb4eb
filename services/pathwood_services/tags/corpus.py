"""Reading what people have said about a collection's tags, as matrices."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from scipy import sparse

from pathwood_learning.arrays import Indices, SparseMatrix
from pathwood_runtime.catalog.arrays import ItemOrder
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.schema import items, tag_assignments, tags

_BATCH = 100_000


class Judgements(NamedTuple):
    """Columns are the tags that a person has used or listed, in the order of their keys."""

    tag_ids: Indices
    tag_names: Sequence[str]
    given: SparseMatrix
    rejected: SparseMatrix


def read_judgements(
    connection: sa.Connection, collection: Collection, order: ItemOrder
) -> Judgements:
    """Machine tags are left out: a model that learned from them would only hear itself."""
    query = (
        sa.select(*tag_assignments.c["item_id", "tag_id", "confidence"])
        .join(items)
        .where(items.c.collection_id == collection.id, tag_assignments.c.origin.is_(None))
    )
    blocks = [
        np.fromiter(itertools.chain.from_iterable(rows), np.float64)
        for rows in connection.execute(query).partitions(_BATCH)
    ]
    item_ids, tag_ids, confidences = np.concatenate([np.empty(0), *blocks]).reshape(-1, 3).T
    used, entries = np.unique(tag_ids.astype(np.intp), return_inverse=True)
    in_use = set(used.tolist())
    own = tags.select().where(tags.c.collection_id == collection.id).order_by(tags.c.key)
    vocabulary = [tag for tag in connection.execute(own) if tag.listed or tag.id in in_use]
    column_of = {tag.id: column for column, tag in enumerate(vocabulary)}
    columns = np.array([column_of[tag_id] for tag_id in used.tolist()], np.int32)[entries]
    rows = order.rows_of(item_ids.astype(np.intp)).astype(np.int32)

    def matrix(values: np.typing.NDArray[np.float64]) -> SparseMatrix:
        kept = values > 0
        shape = len(order.names), len(vocabulary)
        return sparse.csr_array(
            (values[kept].astype(np.float32), (rows[kept], columns[kept])), shape=shape
        )

    # A rejected or absent tag is stored with a confidence of 0.
    absent = (confidences == 0).astype(np.float64)
    return Judgements(
        np.array(list(column_of), np.intp),
        [tag.name for tag in vocabulary],
        matrix(confidences),
        matrix(absent),
    )
