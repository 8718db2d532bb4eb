"""Storing a part of an export. It is checked like any write, since it can come from anywhere."""

import numpy as np
import sqlalchemy as sa

from pathwood import rules, wire
from pathwood.annotations import read_json
from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import index_pb2, jobs_pb2
from pathwood.v1 import managing_pb2 as pb
from pathwood_runtime.catalog.features import PackedFeatures
from pathwood_runtime.catalog.restoring import restore_assignments, restore_vocabulary
from pathwood_runtime.catalog.tags import CARRIED, SUPPLIED, Assignment, TagState
from pathwood_runtime.catalog.writes import Change, Writer, tally, write_items
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.encoding.pictures import Pictures
from pathwood_services.index.items.exporting import archive_settings

_STATES = [state.value for state in TagState]


class Import:
    """Making this checks the request and saves its images, before any lock is taken."""

    def __init__(self, runtime: Runtime, request: pb.ImportItemsRequest) -> None:
        self._collection = collection = runtime.collection(request.collection)
        self._limits = runtime.settings.item_limits
        self._vocabulary = request.vocabulary
        if request.settings != (own := archive_settings(collection)):
            raise FailedPrecondition(
                f"the export holds {_in_words(request.settings)}, but collection "
                f"{quote(collection.name)} holds {_in_words(own)}; import into a new collection, "
                "on a server whose encoder of that name is the same model, with the same options"
            )
        rules.check_distinct(item.id for item in request.items)
        self._pictures = Pictures(runtime, collection)
        self._changes: list[Change] = []
        self._assignments: dict[str, list[Assignment]] = {}
        for item in request.items:
            rules.check_id(item.id)
            subject = f"item {quote(item.id)}"
            self._changes.append(self._read(item, subject))
            self._assignments[item.id] = self._read_assignments(item, subject)
        self._pictures.save()

    def commit(self, connection: sa.Connection) -> index_pb2.UpsertItemsResponse:
        collection = self._collection
        restore_vocabulary(connection, collection, self._vocabulary)
        statuses = write_items(connection, collection, self._changes, Writer.IMPORT)
        retagged = restore_assignments(connection, collection, self._assignments)
        for at, change in enumerate(self._changes):
            if change.name in retagged and statuses[at] == jobs_pb2.OUTCOME_STATUS_UNCHANGED:
                statuses[at] = jobs_pb2.OUTCOME_STATUS_UPDATED
        return tally(statuses)

    def _read(self, item: pb.ArchivedItem, subject: str) -> Change:
        its_metadata = f"{subject}: its metadata"
        fields = wire.plain_object(
            read_json(item.metadata_json or "{}", its_metadata), its_metadata
        )
        change = Change(
            item.id,
            metadata_json=rules.metadata_json(fields, subject, self._limits),
            source=item.source or None,
        )
        if self._collection.dimensions or item.vector:
            change.features = self._read_features(item, subject)
        if item.HasField("preview"):
            change.image = self._pictures.restore(item, subject)
        return change

    def _read_features(self, item: pb.ArchivedItem, subject: str) -> PackedFeatures:
        collection, embedding, others = self._collection, item.vector, item.descriptors
        width = sum(collection.layout.values()) - collection.dimensions
        if len(embedding) % 4 or len(others) not in (0, 2 * width):
            raise InvalidArgument(f"{subject}: its features have the wrong length; export it again")
        vector = np.frombuffer(embedding, "<f4")
        rules.check_vector(vector, subject, collection.name, collection.dimensions)
        if others and not np.isfinite(np.frombuffer(others, "<f2")).all():
            raise InvalidArgument(f"{subject}: its descriptors are not finite; export it again")
        return PackedFeatures(embedding, others or None)

    def _read_assignments(self, item: pb.ArchivedItem, subject: str) -> list[Assignment]:
        by_key: dict[str, Assignment] = {}
        for each in item.assignments:
            tag, state, confidence = rules.clean_tag(each.tag, subject), each.state, each.confidence
            if state not in _STATES:
                raise InvalidArgument(
                    f"{subject}: tag {quote(tag)} has the state {quote(state)}; "
                    f"use {', '.join(_STATES)}"
                )
            if not 0 <= confidence <= (state in CARRIED):
                raise InvalidArgument(
                    f"{subject}: {state} tag {quote(tag)} has the confidence {confidence:g}; "
                    f"use {'0 to 1' if state in CARRIED else '0'}"
                )
            by_key.setdefault(rules.tag_key(tag), Assignment(tag, state, confidence))
        own = list(by_key.values())
        rules.check_tag_count(sum(each.state in SUPPLIED for each in own), subject, self._limits)
        return own


def _in_words(settings: pb.ArchiveSettings) -> str:
    widths = ", ".join(f"{each.name} of {each.width}" for each in settings.families)
    encoder = f" by revision {settings.encoder_revision} of {settings.encoder}"
    return (
        (widths or "tags alone")
        + (encoder if settings.encoder else "")
        + (" with originals" if settings.keeps_originals else "")
    )
