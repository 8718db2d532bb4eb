"""Checking what callers ask to store, and turning it into catalog changes."""

import itertools
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from pathwood import rules, wire
from pathwood.annotations import Annotations, check_annotations, read_column
from pathwood.errors import FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.v1 import index_pb2, jobs_pb2, managing_pb2
from pathwood_learning.arrays import Matrix, Vector
from pathwood_runtime.catalog.features import pack_features, pack_vectors
from pathwood_runtime.catalog.items import item_ids
from pathwood_runtime.catalog.writes import Change, Writer, tally, write_items
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.encoding.pictures import Pictures

ITEM_ERRORS = (InvalidArgument, NotFound)
"""What one bad item raises, as opposed to a fault that would stop every item."""


def failure(item_id: str, error: Exception | str) -> jobs_pb2.Outcome:
    return jobs_pb2.Outcome(id=item_id, status=jobs_pb2.OUTCOME_STATUS_FAILED, message=str(error))


def read_annotations(
    item: index_pb2.ItemChange | index_pb2.IngestFile, limits: index_pb2.ItemLimits
) -> Change:
    """A change with the item's id, tags and metadata."""
    rules.check_id(item.id)
    change, subject = Change(item.id), f"item {quote(item.id)}"
    if item.HasField("tags"):
        change.tags = dict.fromkeys(rules.clean_tags(item.tags.names, subject, limits), 1.0)
    if item.HasField("metadata"):
        change.metadata_json = rules.metadata_json(
            wire.unpack_struct(item.metadata), subject, limits
        )
    return change


class Upsert:
    """An upsert, checked and encoded before its transaction opens."""

    def __init__(self, runtime: Runtime, request: index_pb2.UpsertItemsRequest) -> None:
        self._collection = runtime.collection(request.collection)
        self._limits = runtime.settings.item_limits
        self._pictures = Pictures(runtime, self._collection)
        self._skip = request.skip_bad_items
        self._outdated = request.feature_set not in (0, self._collection.feature_set_id)
        self._changes: list[Change] = []
        self._failures: list[jobs_pb2.Outcome] = []
        if request.items and request.HasField("columns"):
            raise InvalidArgument("give items or columns, not both")
        ids = request.columns.ids[:] or [item.id for item in request.items]
        rules.check_distinct(ids)
        matrix = None
        if request.HasField("vectors"):
            if request.vectors.rows != len(ids):
                raise InvalidArgument(
                    f"there are {len(ids)} items but {request.vectors.rows} vectors; "
                    "give one for each"
                )
            matrix = wire.unpack_matrix(request.vectors)
        if request.HasField("columns"):
            self._read_columns(ids, request.columns, matrix)
        for at, item in enumerate(request.items):
            try:
                self._changes.append(self._read(item, None if matrix is None else matrix[at]))
            except ITEM_ERRORS as error:
                self._refuse(item.id, error)
        self._pictures.save()

    def commit(self, connection: sa.Connection) -> index_pb2.UpsertItemsResponse:
        collection = self._collection
        bare = [
            each.name for each in self._changes if each.features is None and collection.dimensions
        ]
        existing = item_ids(connection, collection, bare)
        unusable = dict.fromkeys(name for name in bare if name not in existing)
        for name in unusable:
            problem = f"item {quote(name)} is not in collection {quote(collection.name)} yet"
            self._refuse(name, InvalidArgument(f"{problem}; give it a vector or an image"))
        usable = [change for change in self._changes if change.name not in unusable]
        reply = tally(write_items(connection, collection, usable, Writer.UPSERT))
        reply.failures.extend(self._failures)
        return reply

    def _read_columns(
        self, ids: Sequence[str], columns: managing_pb2.ItemColumns, matrix: Matrix | None
    ) -> None:
        """Check all rows together, and one by one only if some row needs a closer look."""
        collection = self._collection
        tags = read_column(columns.tags_json, "tags_json", len(ids))
        metadata = read_column(columns.metadata_json, "metadata_json", len(ids))
        if rules.are_plain_ids(ids) and (
            matrix is None
            or (not self._outdated and rules.are_plain_vectors(matrix, collection.dimensions))
        ):
            with suppress(InvalidArgument):
                self._add(ids, matrix, check_annotations(tags, metadata, "", self._limits))
                return
        for at, item_id in enumerate(ids):
            subject, row = f"item {quote(item_id)}", slice(at, at + 1)
            try:
                rules.check_id(item_id)
                if matrix is not None:
                    self._check_vector(matrix[at], subject)
                checked = check_annotations(
                    tags and tags[row], metadata and metadata[row], subject, self._limits
                )
                self._add(ids[row], None if matrix is None else matrix[row], checked)
            except InvalidArgument as error:
                self._refuse(item_id, error)

    def _add(self, ids: Sequence[str], matrix: Matrix | None, checked: Annotations) -> None:
        kept = itertools.repeat(None)
        features = kept if matrix is None else pack_vectors(matrix)
        tags = [None if own is None else dict.fromkeys(own, 1.0) for own in checked.tags]
        self._changes += map(Change, ids, features, kept, tags or kept, checked.metadata or kept)

    def _read(self, item: index_pb2.ItemChange, vector: Vector | None) -> Change:
        change, subject = read_annotations(item, self._limits), f"item {quote(item.id)}"
        collection, content = self._collection, item.WhichOneof("content")
        if content and vector is not None:
            raise InvalidArgument(f"{subject} has both its own {content} and a row of `vectors`")
        if content == "vector":
            vector = wire.unpack_vector(item.vector)
        if vector is not None:
            self._check_vector(vector, subject)
            change.features = pack_features(collection.layout, {"embedding": vector})
        elif content == "image":
            change.features, change.image = self._pictures.prepare(item.image, subject)
        return change

    def _check_vector(self, vector: Vector, subject: str) -> None:
        collection = self._collection
        if self._outdated:
            raise FailedPrecondition(
                f"{subject}: collection {quote(collection.name)} has changed to the encoder "
                f"{quote(collection.encoder)}; open it again, and give that encoder's vectors"
            )
        rules.check_vector(vector, subject, collection.name, collection.dimensions)

    def _refuse(self, item_id: str, error: Exception) -> None:
        if not self._skip:
            raise error
        self._failures.append(failure(item_id, error))
