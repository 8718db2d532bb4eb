"""Checking what callers ask to store, and turning it into catalog changes."""

from collections.abc import Iterable

import sqlalchemy as sa

from pathwood import rules, wire
from pathwood.errors import FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.v1 import index_pb2, jobs_pb2
from pathwood_learning.arrays import Vector
from pathwood_runtime.catalog.features import pack_features
from pathwood_runtime.catalog.items import item_ids
from pathwood_runtime.catalog.writes import Change, Writer, tally, write_items
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.pictures import Pictures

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
        rules.check_distinct(item.id for item in request.items)
        rows: Iterable[Vector | None] = [None] * len(request.items)
        if request.HasField("vectors"):
            if request.vectors.rows != len(request.items):
                raise InvalidArgument(
                    f"there are {len(request.items)} items but {request.vectors.rows} vectors; "
                    "give one for each"
                )
            rows = wire.unpack_matrix(request.vectors)
        for item, row in zip(request.items, rows, strict=True):
            try:
                self._changes.append(self._read(item, row))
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

    def _read(self, item: index_pb2.ItemChange, vector: Vector | None) -> Change:
        change, subject = read_annotations(item, self._limits), f"item {quote(item.id)}"
        collection, content = self._collection, item.WhichOneof("content")
        if content and vector is not None:
            raise InvalidArgument(f"{subject} has both its own {content} and a row of `vectors`")
        if content == "vector":
            vector = wire.unpack_vector(item.vector)
        if vector is not None:
            if self._outdated:
                raise FailedPrecondition(
                    f"{subject}: collection {quote(collection.name)} has changed to the encoder "
                    f"{quote(collection.encoder)}; open it again, and give that encoder's vectors"
                )
            rules.check_vector(vector, subject, collection.name, collection.dimensions)
            change.features = pack_features(collection.layout, {"embedding": vector})
        elif content == "image":
            change.features, change.image = self._pictures.prepare(item.image, subject)
        return change

    def _refuse(self, item_id: str, error: Exception) -> None:
        if not self._skip:
            raise error
        self._failures.append(failure(item_id, error))
