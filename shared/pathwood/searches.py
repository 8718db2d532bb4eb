"""Plain searches, from keyword arguments to messages and back."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pathwood import wire
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import as_count, as_floats, as_number
from pathwood.notebooks import Origin
from pathwood.queries import Example, QueryArguments, QueryWriter, check_arguments
from pathwood.results import Group, read_hits, results_from
from pathwood.v1 import index_pb2, types_pb2

_EXAMPLES_AT_ONCE = 256


class SearchArguments(QueryArguments, total=False):
    limit: int
    """10 by default."""
    min_score: float | None
    recall: float | None
    """The share of the true hits that a large collection's index must find. 1 scans exactly."""
    diversity: float
    """From 0 to 1: how much a hit's likeness to those before it counts against it."""


def as_cursor(cursor: object) -> str:
    if not isinstance(cursor, str | None):
        raise InvalidArgument(f"the cursor is {quote(cursor)}; give that of the page before")
    return cursor or ""


def as_field(field: object) -> str:
    if not isinstance(field, str) or not field:
        raise InvalidArgument(f'{quote(field)} is not a field; name one of the metadata, or "tags"')
    return field


def pack_search(
    writer: QueryWriter, arguments: SearchArguments, **fields: Any
) -> index_pb2.SearchRequest:
    check_arguments(arguments, SearchArguments)
    for name in ("min_score", "recall", "diversity"):
        if (value := arguments.get(name)) is not None:
            fields[name] = as_number(value, name)
    limit = as_count(arguments.get("limit", 10), "limit")
    return index_pb2.SearchRequest(query=writer.query(arguments), limit=limit, **fields)


def pack_batches(
    writer: QueryWriter, queries: Iterable[Any], search: index_pb2.SearchRequest
) -> Iterator[index_pb2.SearchBatchRequest]:
    """`queries` are Examples, or else the rows of a matrix."""
    as_given = hasattr(queries, "__array__") or not isinstance(queries, Iterable)
    listed = queries if as_given else list(queries)
    if isinstance(listed, list) and all(isinstance(each, Example) for each in listed):
        for some in wire.slices(listed, _EXAMPLES_AT_ONCE):
            yield index_pb2.SearchBatchRequest(
                search=search, examples=writer.examples({"examples": some})
            )
        return
    vectors = as_floats(listed, "the batch")  # type: ignore[arg-type]
    if vectors.ndim != 2:
        raise InvalidArgument("a batch takes a matrix with a row for each query, or Examples")
    step = wire.MESSAGE_BYTES // max(vectors[:1].nbytes, 1)
    for rows in np.split(vectors, range(step, len(vectors), step)):
        request = index_pb2.SearchBatchRequest(search=search)
        wire.fill_matrix(request.vectors, rows)
        yield request


def read_groups(hits: Iterable[types_pb2.Hit], origin: Origin) -> list[Group]:
    runs = itertools.groupby(hits, lambda hit: hit.group)
    groups = (Group(wire.unpack_value(value), read_hits(own, origin)) for value, own in runs)
    return results_from(origin, groups)
