"""A whole collection as arrays, for a job to learn on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from scipy import sparse

from pathwood_learning.arrays import Matrix, SparseMatrix
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.features import unpack_features
from pathwood_runtime.catalog.items import all_names, items_written_since
from pathwood_runtime.catalog.tags import TagState


@dataclass(frozen=True)
class CollectionArrays:
    """Rows and columns are in the order of their names, whatever the order of writes was."""

    names: Sequence[str]
    families: Mapping[str, Matrix]
    tags: SparseMatrix
    """What people gave or accepted. A job that learned from machine tags would hear itself."""
    tag_names: Sequence[str]


def read_arrays(connection: sa.Connection, collection: Collection) -> CollectionArrays:
    names = all_names(connection, collection)
    row_of = {name: row for row, name in enumerate(names)}
    families = {
        name: np.empty((len(names), width), np.float32) for name, width in collection.layout.items()
    }
    carriers, carried = [], []
    for items in items_written_since(connection, collection, 0):
        rows = [row_of[item.name] for item in items]
        for name, block in unpack_features(
            collection.layout, [item.features for item in items]
        ).items():
            families[name][rows] = block
        for row, item in zip(rows, items, strict=True):
            own = [
                each.tag for each in item.tags if each.state in (TagState.GIVEN, TagState.ACCEPTED)
            ]
            carriers += [row] * len(own)
            carried += own
    column_of = {tag: column for column, tag in enumerate(sorted(set(carried)))}
    entries = np.array(carriers, np.int32), np.array([column_of[tag] for tag in carried], np.int32)
    tags = sparse.csr_array(
        (np.ones(len(carried), np.float32), entries), shape=(len(names), len(column_of))
    )
    return CollectionArrays(names, families, tags, list(column_of))
