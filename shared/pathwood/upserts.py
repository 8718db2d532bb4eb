"""An upsert of any size: check every row, then send batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathwood import rules, wire
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import ImageLike, as_floats
from pathwood.queries import QueryWriter
from pathwood.results import Outcome
from pathwood.v1 import index_pb2

_BATCH_ITEMS = 5000
_BATCH_IMAGES = 32


@dataclass
class Columns:
    """One entry for each id, in every column that is given. None keeps what is stored."""

    ids: Sequence[str]
    vectors: Sequence[ArrayLike | None] | NDArray[Any] | None
    images: "Sequence[ImageLike | None] | None"
    tags: Sequence[Iterable[str] | None] | None
    metadata: Sequence[Mapping[str, Any] | None] | None

    def __post_init__(self) -> None:
        for name in ("vectors", "images", "tags", "metadata"):
            if (column := getattr(self, name)) is None:
                continue
            if isinstance(column, str | bytes | Mapping) or not isinstance(column, Iterable):
                raise InvalidArgument(f"{name} must be a list with an entry for each id")
            # A data frame's column would be subscripted by its labels, and not by position.
            column = np.asarray(column) if hasattr(column, "__array__") else list(column)
            setattr(self, name, column)
            if len(column) != len(self.ids):
                raise InvalidArgument(
                    f"there are {len(self.ids)} ids but {len(column)} entries in {name}; "
                    "give one for each id"
                )
        if self.vectors is not None and self.images is not None:
            raise InvalidArgument("give vectors or images, not both")


@dataclass(slots=True)
class _Row:
    message: bytes
    """An ItemChange, kept serialised because a million messages would take gigabytes."""
    vector: NDArray[np.float32] | None


class Batches:
    """Making this checks all rows. With `skip`, the bad ones land in `failures`."""

    def __init__(
        self, writer: QueryWriter, collection: index_pb2.Collection, columns: Columns, *, skip: bool
    ) -> None:
        self._writer = writer
        self._collection = collection
        self._skip = skip
        self._largest = _BATCH_ITEMS if columns.images is None else _BATCH_IMAGES
        self._rows: list[_Row] = []
        self.failures: list[Outcome] = []
        seen: set[str] = set()
        for at, item_id in enumerate(columns.ids):
            try:
                if item_id in seen:
                    raise InvalidArgument(
                        f"item {quote(item_id)} appears more than once; give it once"
                    )
                self._rows.append(self._check(columns, at))
                seen.add(item_id)
            except InvalidArgument as error:
                if not skip:
                    raise
                self.failures.append(Outcome(item_id, "failed", str(error)))

    def __iter__(self) -> Iterator[index_pb2.UpsertItemsRequest]:
        start, size = 0, 0
        for end, row in enumerate(self._rows):
            cost = len(row.message) + (0 if row.vector is None else row.vector.nbytes)
            if end > start and (size + cost > wire.MESSAGE_BYTES or end - start == self._largest):
                yield self._request(self._rows[start:end])
                start, size = end, 0
            size += cost
        if self._rows:
            yield self._request(self._rows[start:])

    def _check(self, columns: Columns, at: int) -> _Row:
        collection, item_id = self._collection, columns.ids[at]
        rules.check_id(item_id)
        item, subject, vector = index_pb2.ItemChange(id=item_id), f"item {quote(item_id)}", None
        if columns.vectors is not None and (given := columns.vectors[at]) is not None:
            vector = as_floats(given, subject)
            rules.check_vector(vector, subject, collection.name, collection.dimensions)
        tags = None if columns.tags is None else columns.tags[at]
        metadata = None if columns.metadata is None else columns.metadata[at]
        annotate(item, tags, metadata, collection.limits)
        if columns.images is not None and (image := columns.images[at]) is not None:
            # Uploading each image now keeps thousands of them out of memory.
            item.image.CopyFrom(self._writer.image(image, wire.MESSAGE_BYTES // len(columns.ids)))
        return _Row(item.SerializeToString(), vector)

    def _request(self, rows: Sequence[_Row]) -> index_pb2.UpsertItemsRequest:
        request = index_pb2.UpsertItemsRequest(
            collection=self._collection.name, skip_bad_items=self._skip
        )
        vectors = [row.vector for row in rows if row.vector is not None]
        as_matrix = len(vectors) == len(rows)
        for row in rows:
            item = request.items.add()
            item.MergeFromString(row.message)
            if row.vector is not None and not as_matrix:
                item.vector.CopyFrom(wire.pack_vector(row.vector))
        if as_matrix:
            wire.fill_matrix(request.vectors, np.array(vectors))
        return request


def annotate(
    item: index_pb2.ItemChange | index_pb2.IngestFile,
    tags: Iterable[str] | None,
    metadata: Mapping[str, Any] | None,
    limits: index_pb2.ItemLimits,
) -> None:
    """Check an item's tags and metadata, and put those that are given into its message."""
    subject = f"item {quote(item.id)}"
    if tags is not None:
        item.tags.CopyFrom(index_pb2.Tags(names=rules.clean_tags(tags, subject, limits)))
    if metadata is not None:
        item.metadata.CopyFrom(wire.pack_struct(metadata, f"{subject}: its metadata"))
        # JSON is at most six times as long, so most items need not be measured.
        if item.metadata.ByteSize() * 6 > limits.max_metadata_bytes:
            rules.metadata_json(wire.unpack_struct(item.metadata), subject, limits)
