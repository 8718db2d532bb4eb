"""The tags of each row, as a sparse matrix and as postings."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pathwood.rules import LEVELS, ancestors, tag_key
from pathwood_learning.arrays import SparseMatrix
from pathwood_runtime.catalog.items import StoredItem
from pathwood_runtime.catalog.tags import CARRIED
from pathwood_services.index.columns.growing import Growing
from pathwood_services.index.columns.postings import Postings


class TagTable:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.columns: dict[str, int] = {}
        """By each tag's key."""
        self.postings = Postings.empty(np.int32)
        self._offsets = Growing(np.zeros(1, np.int32))
        self._confidences = Growing.empty(np.float32)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        table, offsets = cls(), arrays["offsets"]
        table.names = json.loads(arrays["names"].tobytes())
        table.columns = {tag_key(name): column for column, name in enumerate(table.names)}
        rows = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        table.postings = Postings(rows, arrays["columns"])
        table._offsets, table._confidences = Growing(offsets), Growing(arrays["confidences"])
        return table

    def to_arrays(self, matrix: SparseMatrix) -> dict[str, NDArray[Any]]:
        """As of an earlier `matrix`."""
        names = np.frombuffer(json.dumps(self.names[: matrix.shape[1]]).encode(), np.uint8)
        return {
            "names": names,
            "offsets": matrix.indptr,
            "columns": matrix.indices,
            "confidences": matrix.data,
        }

    def extend(self, first_row: int, items: Sequence[StoredItem]) -> None:
        carried = [self._carried(item) if item.tags else {} for item in items]
        counts = list(map(len, carried))
        self._offsets.extend(len(self.postings) + np.cumsum(counts))
        self._confidences.extend([confidence for own in carried for confidence in own.values()])
        rows = np.repeat(first_row + np.arange(len(items)), counts)
        self.postings.extend(rows, [column for own in carried for column in own])

    def matrix(self) -> SparseMatrix:
        length = len(self._offsets.rows) - 1
        parts = self._confidences.rows, self.postings.pairs(length)[1], self._offsets.rows
        return sparse.csr_array(parts, shape=(length, len(self.names)))

    def _carried(self, item: StoredItem) -> dict[int, float]:
        """The confidence in each of an item's tags, and in the levels above them, by column."""
        own: dict[int, float] = {}
        for tag, state, confidence in item.tags:
            if state in CARRIED:
                for name in (tag, *ancestors(tag)) if LEVELS in tag else (tag,):
                    column = self._column(name)
                    own[column] = max(confidence, own.get(column, 0))
        return own

    def _column(self, tag: str) -> int:
        column = self.columns.setdefault(tag_key(tag), len(self.names))
        # Setting the name each time also picks up a new spelling.
        self.names[column : column + 1] = [tag]
        return column
