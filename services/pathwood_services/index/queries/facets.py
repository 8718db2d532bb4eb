"""The values of a metadata field, or the tags: of some rows, and counted over a selection."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pathwood.errors import InvalidArgument, quote
from pathwood_learning.arrays import Indices
from pathwood_services.index.columns.fields import OBJECT
from pathwood_services.index.columns.postings import Postings
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.replication.snapshot import Snapshot


def values_of(snapshot: Snapshot, field: str, rows: Indices) -> list[tuple[int, Any]]:
    """Each value with its row's position, in the order of the rows."""
    pairs = [
        (position, plain(value))
        for postings, plain in _columns(snapshot, field)
        for position, value in zip(
            *(each.tolist() for each in postings.of(rows, len(snapshot))), strict=True
        )
    ]
    return sorted((pair for pair in pairs if pair[1] != OBJECT), key=lambda pair: pair[0])


def count_values(
    snapshot: Snapshot, field: str, allowed: Selection, limit: int
) -> list[tuple[Any, int]]:
    """The commonest values, each with the number of rows that have it."""
    counted: list[tuple[Any, int]] = []
    for postings, plain in _columns(snapshot, field):
        if allowed.listed:
            held = postings.of(allowed.rows, len(snapshot))[1]
        else:
            rows, values = postings.pairs(len(snapshot))
            held = values[allowed.mask[rows]]
        distinct, counts = np.unique(held, return_counts=True)
        kept = counts >= np.sort(counts)[::-1][: limit + 1].min(initial=len(snapshot))
        counted += zip(map(plain, distinct[kept].tolist()), counts[kept].tolist(), strict=True)
    named = (pair for pair in counted if pair[0] != OBJECT)
    return sorted(named, key=lambda pair: (-pair[1], isinstance(pair[0], str), pair[0]))[:limit]


def _columns(snapshot: Snapshot, field: str) -> Iterator[tuple[Postings, Callable[[Any], Any]]]:
    """Each with the way from what it holds to a value as users wrote it."""
    if not field or field.startswith("$"):
        raise InvalidArgument(f'{quote(field)} is not a field; name one of the metadata, or "tags"')
    if field == "tags":
        yield snapshot.tag_table.postings, snapshot.tag_table.names.__getitem__
    elif column := snapshot.fields.by_path.get(field):
        yield column.numbers, float
        yield column.symbols, column.values.__getitem__
