"""An upsert of any size: check every row, then send batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathwood import rules, wire
from pathwood.annotations import Annotations, check_annotations
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import ImageLike, as_floats
from pathwood.queries import QueryWriter
from pathwood.results import Outcome
from pathwood.v1 import index_pb2, managing_pb2

_BATCH_ITEMS = 5000
_BATCH_IMAGES = 32
_USUAL_ROW_BYTES = 32
_LARGEST_BLOCK_BYTES = wire.MESSAGE_BYTES + (900 << 10)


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
        if self.tags is not None and not set(map(type, self.tags)) <= {list, tuple, type(None)}:
            # A row may be checked twice, and an iterator can be read only once.
            self.tags = [list(own) if isinstance(own, Iterator) else own for own in self.tags]
        if self.vectors is not None and self.images is not None:
            raise InvalidArgument("give vectors or images, not both")


@dataclass(slots=True)
class _Row:
    message: bytes
    """An ItemChange, kept serialised because a million messages would take gigabytes."""
    vector: NDArray[np.float32] | None


@dataclass(slots=True)
class _Block:
    """Rows that were checked together. Their vectors stay in the caller's matrix until sent."""

    rows: slice
    tags_json: str
    metadata_json: str


class Batches:
    """Making this checks all rows. With `skip`, the bad ones land in `failures`.

    Rows are checked a block at a time. A block with anything unusual in it is gone through row by
    row, which is slower and names the item.
    """

    def __init__(
        self, writer: QueryWriter, collection: index_pb2.Collection, columns: Columns, *, skip: bool
    ) -> None:
        self._writer = writer
        self._collection = collection
        self._columns = columns
        self._skip = skip
        self._largest = _BATCH_ITEMS if columns.images is None else _BATCH_IMAGES
        self._parts: list[_Block | list[_Row]] = []
        self.failures: list[Outcome] = []
        seen: set[str] = set()
        count, step = len(columns.ids), _BATCH_ITEMS
        if columns.vectors is not None:
            step = min(step, wire.MESSAGE_BYTES // (4 * collection.dimensions + _USUAL_ROW_BYTES))
        for start in range(0, count, step):
            rows = slice(start, min(start + step, count))
            self._parts += self._check_together(rows, seen) or [self._check_each(rows, seen)]

    def __iter__(self) -> Iterator[index_pb2.UpsertItemsRequest]:
        for part in self._parts:
            if isinstance(part, _Block):
                yield self._block_request(part)
            else:
                yield from map(self._request, wire.fitting(part, _row_bytes, self._largest))

    def _check_together(self, rows: slice, seen: set[str]) -> list[_Block]:
        """No blocks if some row needs a closer look."""
        columns, ids = self._columns, self._columns.ids[rows]
        if columns.images is None and len(set(ids) - seen) == len(ids) and rules.are_plain_ids(ids):
            with suppress(InvalidArgument):
                matrix = self._matrix(rows)
                if matrix is None or rules.are_plain_vectors(matrix, self._collection.dimensions):
                    tags = None if columns.tags is None else columns.tags[rows]
                    metadata = None if columns.metadata is None else columns.metadata[rows]
                    checked = check_annotations(tags, metadata, "", self._collection.limits)
                    seen.update(ids)
                    return self._blocks(rows, checked)
        return []

    def _blocks(self, rows: slice, checked: Annotations) -> list[_Block]:
        """The rows in as many blocks as it takes for each to fit a message."""
        block, count = _Block(rows, *checked.as_json()), rows.stop - rows.start
        texts = (block.tags_json, block.metadata_json, "..".join(self._columns.ids[rows]))
        size = sum(len(text.encode()) for text in texts)
        if self._columns.vectors is not None:
            size += 4 * self._collection.dimensions * count
        if size <= _LARGEST_BLOCK_BYTES or count == 1:
            return [block]
        half = count // 2
        return [
            *self._blocks(slice(rows.start, rows.start + half), checked.part(slice(half))),
            *self._blocks(slice(rows.start + half, rows.stop), checked.part(slice(half, None))),
        ]

    def _matrix(self, rows: slice) -> NDArray[np.float32] | None:
        vectors: Any = self._columns.vectors
        return None if vectors is None else as_floats(vectors[rows], "")

    def _block_request(self, block: _Block) -> index_pb2.UpsertItemsRequest:
        request = index_pb2.UpsertItemsRequest(
            collection=self._collection.name,
            skip_bad_items=self._skip,
            columns=managing_pb2.ItemColumns(
                ids=self._columns.ids[block.rows],
                tags_json=block.tags_json,
                metadata_json=block.metadata_json,
            ),
        )
        if (matrix := self._matrix(block.rows)) is not None:
            wire.fill_matrix(request.vectors, matrix)
        return request

    def _check_each(self, rows: slice, seen: set[str]) -> list[_Row]:
        good = []
        for at, item_id in enumerate(self._columns.ids[rows], rows.start):
            try:
                if item_id in seen:
                    raise InvalidArgument(
                        f"item {quote(item_id)} appears more than once; give it once"
                    )
                good.append(self._check(self._columns, at))
                seen.add(item_id)
            except InvalidArgument as error:
                if not self._skip:
                    raise
                self.failures.append(Outcome(item_id, "failed", str(error)))
        return good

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


def skips_bad_items(on_error: str) -> bool:
    if on_error not in ("raise", "skip"):
        raise InvalidArgument(f'on_error cannot be {quote(on_error)}; choose "raise" or "skip"')
    return on_error == "skip"


def _row_bytes(row: _Row) -> int:
    return len(row.message) + (0 if row.vector is None else row.vector.nbytes)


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
