"""TagsService."""

import threading
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from google.protobuf.message import Message

from pathwood import rules, wire
from pathwood.errors import FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.v1 import index_pb2, index_pb2_grpc, jobs_pb2, types_pb2
from pathwood.v1 import tags_pb2 as pb
from pathwood.wire import slices
from pathwood_learning.arrays import Vector
from pathwood_runtime.catalog.collections import Collection, find_collection, next_tags_version
from pathwood_runtime.catalog.items import check_found, read_item, read_items
from pathwood_runtime.catalog.tags import Assignment, TagState
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.tagging import check_threshold
from pathwood_runtime.options import read_options
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.servicer import Servicer
from pathwood_services.tags import review, store, tasks, training, transfer, vocabulary
from pathwood_services.tags.advisor import Advisor

_ADVISORS = 16
_TAGS_AT_ONCE = 2000


class TagsServicer(Servicer):
    contract = pb.DESCRIPTOR.services_by_name["TagsService"]

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._catalog = runtime.catalog
        self._settings = runtime.settings
        self._limits = runtime.settings.item_limits
        self._models = store.tag_models(runtime.blobs)
        self._advisors: dict[int, Advisor] = {}
        self._loading = threading.Lock()

    def train_tags(self, request: pb.TrainTagsRequest) -> jobs_pb2.Job:
        read_options(request, training.Options)
        return self._start(tasks.TRAIN, request.collection, request)

    def list_tag_models(self, request: pb.ListTagModelsRequest) -> pb.ListTagModelsResponse:
        with self._catalog.read() as connection:
            collection = find_collection(connection, request.collection)
            kept = self._models.versions(connection, collection, store.NAME)
        return pb.ListTagModelsResponse(models=[_describe(row, live=row.live) for row in kept])

    def activate_tag_model(self, request: pb.ActivateTagModelRequest) -> pb.TagModel:
        def activate(connection: sa.Connection) -> pb.TagModel:
            collection = find_collection(connection, request.collection)
            kept = self._models.versions(connection, collection, store.NAME)
            if request.version:
                chosen = [row for row in kept if row.version == request.version]
                if not chosen:
                    versions = ", ".join(str(row.version) for row in kept) or "none"
                    raise NotFound(
                        f"there is no tag model {request.version}; those kept are: {versions}"
                    )
            else:
                live = max((row.version for row in kept if row.live), default=0)
                if not (chosen := [row for row in kept if row.version < live]):
                    raise FailedPrecondition(
                        f"collection {quote(collection.name)} has no earlier tag model"
                    )
            self._models.activate(connection, collection, store.NAME, chosen[0].version)
            next_tags_version(connection, collection)
            return _describe(chosen[0], live=True)

        return self._catalog.write_once(request, pb.TagModel, activate)

    def suggest_tags(self, request: pb.SuggestTagsRequest) -> pb.SuggestTagsResponse:
        self._settings.enforce("max_results", request.limit, "suggestions")
        example, embedding = request.example, None
        known = [
            Assignment(tag, TagState.GIVEN, 1)
            for tag in rules.clean_tags(request.tags, "the request", self._limits)
        ]
        if example.HasField("text"):
            raise InvalidArgument("give known tags as a list of tags, and not as text")
        with self._catalog.read() as connection:
            collection = find_collection(connection, request.collection)
            advisor = self._advisor(connection, collection)
            if example.HasField("item"):
                item = read_item(connection, collection, example.item)
                known += item.tags
                embedding = None if (rows := advisor.embeddings([item])) is None else rows[0]
        partial = example.HasField("box") or example.HasField("mask")
        if partial or (example.ByteSize() and not example.HasField("item")):
            embedding = self._encode(collection, example, advisor)
        standing, names = advisor.standing(known), advisor.names
        reply = pb.SuggestTagsResponse(unknown_tags=standing.unknown, model_version=advisor.version)
        for column, confidence, because in advisor.suggest(
            standing, embedding, request.limit or tasks.DEFAULT_LIMIT
        ):
            reply.suggestions.add(
                tag=names[column], score=confidence, because=[names[each] for each in because]
            )
        return reply

    def score_tags(self, request: pb.ScoreTagsRequest) -> Iterator[pb.TagScores]:
        with self._catalog.read() as connection:
            collection = find_collection(connection, request.collection)
            advisor = self._advisor(connection, collection)
        columns = [column for column, name in enumerate(advisor.names) if name]
        yield pb.TagScores(tags=[advisor.names[column] for column in columns])
        for names in slices(request.ids[:], max(1, wire.MESSAGE_BYTES // (4 * len(advisor.names)))):
            with self._catalog.read() as connection:
                found = read_items(connection, collection, names)
            check_found(collection, names, found)
            reply = pb.TagScores()
            wire.fill_matrix(
                reply.confidences, advisor.confidences([found[name] for name in names])[:, columns]
            )
            yield reply

    def complete_tags(self, request: pb.CompleteTagsRequest) -> jobs_pb2.Job:
        check_threshold(request.threshold)
        if request.HasField("precision") and not 0 < request.precision <= 1:
            raise InvalidArgument(
                f"the precision is {request.precision:g}; give one above 0, up to 1"
            )
        self._settings.enforce("max_tags", request.limit, "tags for each item")
        tasks.threshold_of(request, self._live(request.collection))
        return self._start(tasks.COMPLETE, request.collection, request)

    def find_doubtful_tags(self, request: pb.FindDoubtfulTagsRequest) -> jobs_pb2.Job:
        self._settings.enforce("max_results", request.limit, "results")
        self._live(request.collection)
        return self._start(tasks.FIND_DOUBTFUL, request.collection, request)

    def list_review_queue(self, request: pb.ListReviewQueueRequest) -> pb.ListReviewQueueResponse:
        with self._catalog.read() as connection:
            return review.read_queue(
                connection, find_collection(connection, request.collection), request
            )

    def review_tags(self, request: pb.ReviewTagsRequest) -> index_pb2.Count:
        def record(connection: sa.Connection) -> index_pb2.Count:
            collection = find_collection(connection, request.collection)
            count = review.reopen(connection, collection, request.reopen)
            count += review.store_verdicts(connection, collection, request)
            return index_pb2.Count(count=count)

        return self._catalog.write_once(request, index_pb2.Count, record)

    def list_tags(self, request: pb.ListTagsRequest) -> Iterator[pb.ListTagsResponse]:
        with self._catalog.read() as connection:
            entries = vocabulary.list_tags(
                connection, find_collection(connection, request.collection)
            )
        return (pb.ListTagsResponse(tags=some) for some in slices(entries, _TAGS_AT_ONCE))

    def edit_vocabulary(self, request: pb.EditVocabularyRequest) -> index_pb2.Count:
        def edit(connection: sa.Connection) -> index_pb2.Count:
            editor = vocabulary.Editor(connection, find_collection(connection, request.collection))
            return index_pb2.Count(count=editor.apply(request))

        return self._catalog.write_once(request, index_pb2.Count, edit)

    def import_tags(self, request: pb.ImportTagsRequest) -> index_pb2.UpsertItemsResponse:
        changes = transfer.read_import(request, self._limits)

        def write(connection: sa.Connection) -> index_pb2.UpsertItemsResponse:
            return transfer.import_tags(
                connection, find_collection(connection, request.collection), changes
            )

        return self._catalog.write_once(request, index_pb2.UpsertItemsResponse, write)

    def export_tags(self, request: pb.ExportTagsRequest) -> Iterator[pb.ExportTagsResponse]:
        with self._catalog.read() as connection:
            collection = find_collection(connection, request.collection)
            yield from transfer.export_tags(connection, collection, ids_only=request.ids_only)

    def _start(self, kind: JobKind, name: str, request: Message) -> jobs_pb2.Job:
        def start(connection: sa.Connection) -> jobs_pb2.Job:
            return self.runtime.jobs.start(
                connection, kind, find_collection(connection, name), request
            )

        return self._catalog.write_once(request, jobs_pb2.Job, start)

    def _encode(
        self, collection: Collection, example: types_pb2.Example, advisor: Advisor
    ) -> Vector:
        if not advisor.completer.uses_embeddings:
            raise FailedPrecondition(
                "the live tag model learned from tags alone, so it cannot look at an image or a "
                'vector; give tags, or train the "auto" model on a collection with vectors'
            )
        request = index_pb2.EncodeRequest(collection=collection.name, examples=[example])
        encoded = (
            self.runtime.stubs.get(index_pb2_grpc.IndexServiceStub).Encode(request).examples[0]
        )
        return wire.unpack_vector(encoded.features.families["embedding"])

    def _live(self, name: str) -> Advisor:
        with self._catalog.read() as connection:
            return self._advisor(connection, find_collection(connection, name))

    def _advisor(self, connection: sa.Connection, collection: Collection) -> Advisor:
        """The catalog's version is checked on each call, so all replicas switch together."""
        advisor = self._advisors.get(collection.id)
        if advisor is not None and advisor.tags_version >= collection.tags_version:
            return advisor
        with self._loading:
            advisor = self._advisors.pop(collection.id, None)
            if advisor is None or advisor.tags_version < collection.tags_version:
                advisor = Advisor(connection, collection, self._models)
            self._advisors[collection.id] = advisor
            if len(self._advisors) > _ADVISORS:
                del self._advisors[next(iter(self._advisors))]
            return advisor


def _describe(row: sa.Row[*tuple[Any, ...]], *, live: bool) -> pb.TagModel:
    kind = wire.enum_number(pb.TagModelKind.DESCRIPTOR, row.details["model"], "model")
    return pb.TagModel(
        version=row.version,
        model=kind,
        live=live,
        metrics=row.details["metrics"],
        create_time=wire.pack_time(row.created_at),
    )
