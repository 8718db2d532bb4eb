"""IndexService."""

import itertools
import uuid
from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from google.protobuf import struct_pb2
from google.protobuf.empty_pb2 import Empty

from pathwood import rules, wire
from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import encoders_pb2, jobs_pb2, managing_pb2, types_pb2
from pathwood.v1 import index_pb2 as pb
from pathwood.wire import slices
from pathwood_runtime import paging
from pathwood_runtime.blobs import BlobKind, blob_key
from pathwood_runtime.catalog import aliases, collections, items, schema
from pathwood_runtime.catalog.collections import Collection, find_collection
from pathwood_runtime.catalog.tags import remove_machine_tags
from pathwood_runtime.catalog.writes import delete_items
from pathwood_runtime.jobs.queue import UNFINISHED, describe_job, find_job
from pathwood_runtime.pools import NamedPool, pack_pool
from pathwood_runtime.runtime import Runtime
from pathwood_runtime.servicer import Chore, Servicer
from pathwood_services.index import tasks
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.encoding import encoders, naming, reencoding
from pathwood_services.index.encoding.pictures import Pictures
from pathwood_services.index.items import updates
from pathwood_services.index.items.changes import Upsert
from pathwood_services.index.items.exporting import export_page
from pathwood_services.index.items.importing import Import
from pathwood_services.index.items.sweeps import Selector
from pathwood_services.index.messages import describe_collection, describe_items
from pathwood_services.index.pools.pooling import build_pool
from pathwood_services.index.queries.copies import check_cosine, copy_groups
from pathwood_services.index.queries.examples import Examples
from pathwood_services.index.queries.facets import count_values
from pathwood_services.index.queries.filters import matching
from pathwood_services.index.queries.listing import names_after
from pathwood_services.index.queries.search import Search, require_vectors
from pathwood_services.index.replication.replicas import Replicas
from pathwood_services.index.replication.snapshot import Snapshot
from pathwood_services.index.warm_up import warm_up

_DEFAULT_FACETS = 10
_UPKEEP_SECONDS = 0.5
_ITEMS_AT_ONCE = 2000
_UNLOAD_SECONDS = 60


class IndexServicer(Servicer):
    contract = pb.DESCRIPTOR.services_by_name["IndexService"]

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._catalog = runtime.catalog
        self._settings = runtime.settings
        self._replicas = Replicas(runtime)
        runtime.pools.host(self._build_pool)
        warm_up(runtime.scratch.root)

    def chores(self) -> Sequence[Chore]:
        return [
            Chore(_UPKEEP_SECONDS, self._replicas.tick),
            Chore(_UNLOAD_SECONDS, self._replicas.forget_deleted),
        ]

    def create_collection(self, request: pb.CreateCollectionRequest) -> pb.Collection:
        collections.check_name(request.collection, "collection")
        encoder, layout = naming.encoder_and_layout(self.runtime, request)

        def create(connection: sa.Connection) -> pb.Collection:
            collection = collections.create_collection(
                connection,
                request.collection,
                layout=layout,
                encoder=encoder.name if encoder else "",
                encoder_revision=encoder.revision if encoder else 0,
                keeps_originals=request.keep == pb.KEEP_ORIGINAL,
            )
            return describe_collection(collection, self._settings)

        return self._catalog.write_once(request, pb.Collection, create)

    def get_collection(self, request: pb.GetCollectionRequest) -> pb.Collection:
        return describe_collection(self.runtime.collection(request.collection), self._settings)

    def list_collections(self, request: pb.ListCollectionsRequest) -> pb.ListCollectionsResponse:
        with self._catalog.read() as connection:
            rows, token = paging.select_page(
                connection, collections.EXISTING, schema.collections.c.id, request
            )
        found = [describe_collection(Collection.from_row(row), self._settings) for row in rows]
        return pb.ListCollectionsResponse(collections=found, next_page_token=token)

    def delete_collection(self, request: pb.DeleteCollectionRequest) -> Empty:
        def delete(connection: sa.Connection) -> Empty:
            collection = find_collection(connection, request.collection)
            aliases.check_deletable(connection, collection, request.collection)
            self.runtime.jobs.cancel_all(connection, collection)
            self.runtime.jobs.start(connection, tasks.PURGE, collection, request)
            collections.hide_collection(connection, collection)
            return Empty()

        self._catalog.write_once(request, Empty, delete)
        self._replicas.forget_deleted()
        return Empty()

    def upload_encoder_file(
        self, requests: Iterator[encoders_pb2.UploadEncoderFileRequest]
    ) -> types_pb2.UploadRange:
        return encoders.receive_file(self.runtime, requests)

    def add_encoder(self, request: encoders_pb2.AddEncoderRequest) -> encoders_pb2.Encoder:
        return encoders.add(self.runtime, request)

    def list_encoders(
        self, request: encoders_pb2.ListEncodersRequest
    ) -> encoders_pb2.ListEncodersResponse:
        return encoders.list_page(self.runtime, request)

    def delete_encoder(self, request: encoders_pb2.DeleteEncoderRequest) -> Empty:
        return encoders.delete(self.runtime, request)

    def name_encoder(
        self, request: encoders_pb2.NameEncoderRequest
    ) -> encoders_pb2.NameEncoderResponse:
        return naming.name_encoder(self.runtime, request)

    def change_encoder(self, request: encoders_pb2.ChangeEncoderRequest) -> jobs_pb2.Job:
        return reencoding.start(self.runtime, request)

    def discard_encoder_change(self, request: encoders_pb2.DiscardEncoderChangeRequest) -> Empty:
        return reencoding.discard(self.runtime, request)

    def upsert_items(self, request: pb.UpsertItemsRequest) -> pb.UpsertItemsResponse:
        upsert = Upsert(self.runtime, request)
        return self._replicas.write(request, pb.UpsertItemsResponse, upsert.commit)

    def get_items(self, request: pb.GetItemsRequest) -> Iterator[pb.Items]:
        collection = self.runtime.collection(request.collection)
        for names in slices(request.ids[:], _ITEMS_AT_ONCE):
            with self._catalog.read() as connection:
                found = items.read_items(connection, collection, names)
            if not request.missing_ok:
                items.check_found(collection, names, found)
            ordered = [found[name] for name in names if name in found]
            yield from describe_items(collection, ordered, with_vectors=request.with_vectors)

    def list_items(self, request: pb.ListItemsRequest) -> pb.ListItemsResponse:
        collection, size = self.runtime.collection(request.collection), paging.page_size(request)
        names = self._names_after(collection, request, size + 1)
        with self._catalog.read() as connection:
            found = items.read_items(connection, collection, names[:size])
        ordered = [found[name] for name in names[:size] if name in found]
        page = next(
            describe_items(collection, ordered, with_vectors=request.with_vectors), pb.Items()
        )
        if len(page.items) < len(ordered):
            token = paging.make_token(page.items[-1].id)
        else:
            token = paging.make_token(names[size - 1]) if len(names) > size else ""
        return pb.ListItemsResponse(items=page, next_page_token=token)

    def count_items(self, request: pb.CountItemsRequest) -> pb.Count:
        collection = self.runtime.collection(request.collection)
        if not request.filter.fields and collection not in self._replicas:
            # Counting rows is slower than asking a replica, but far quicker than loading one.
            with self._catalog.read() as connection:
                return pb.Count(count=items.count_items(connection, collection))
        snapshot = self._replicas.snapshot(collection)
        return pb.Count(count=self._select(snapshot, request.filter).count)

    def delete_items(self, request: pb.DeleteItemsRequest) -> pb.Count:
        def delete(connection: sa.Connection) -> pb.Count:
            collection, names = find_collection(connection, request.collection), request.ids[:]
            if not request.missing_ok:
                items.check_ever_existed(connection, collection, names)
            if request.validate_only:
                return pb.Count()
            return pb.Count(count=delete_items(connection, collection, names))

        return self._catalog.write_once(request, pb.Count, delete)

    def delete_matching_items(self, request: managing_pb2.DeleteMatchingItemsRequest) -> pb.Count:
        selector = Selector(self.runtime, self._replicas)
        return updates.delete_matching(selector, request)

    def update_items(
        self, request: managing_pb2.UpdateItemsRequest
    ) -> managing_pb2.UpdateItemsResponse:
        selector = Selector(self.runtime, self._replicas)
        return updates.update_items(self.runtime, selector, request)

    def create_alias(self, request: managing_pb2.CreateAliasRequest) -> managing_pb2.Alias:
        return self._catalog.write_once(
            request,
            managing_pb2.Alias,
            lambda connection: aliases.create_alias(connection, request),
        )

    def repoint_alias(self, request: managing_pb2.RepointAliasRequest) -> managing_pb2.Alias:
        return self._catalog.write_once(
            request,
            managing_pb2.Alias,
            lambda connection: aliases.repoint_alias(connection, request),
        )

    def list_aliases(
        self, request: managing_pb2.ListAliasesRequest
    ) -> managing_pb2.ListAliasesResponse:
        with self._catalog.read() as connection:
            return aliases.list_aliases(connection, request)

    def delete_alias(self, request: managing_pb2.DeleteAliasRequest) -> Empty:
        def delete(connection: sa.Connection) -> Empty:
            aliases.delete_alias(connection, request.alias)
            return Empty()

        return self._catalog.write_once(request, Empty, delete)

    def export_collection(
        self, request: managing_pb2.ExportCollectionRequest
    ) -> managing_pb2.ExportCollectionResponse:
        return export_page(self.runtime, request)

    def import_items(self, request: managing_pb2.ImportItemsRequest) -> pb.UpsertItemsResponse:
        part = Import(self.runtime, request)
        return self._replicas.write(request, pb.UpsertItemsResponse, part.commit)

    def get_image(self, request: pb.GetImageRequest) -> Iterator[pb.FilePiece]:
        with self._catalog.read() as connection:
            collection = find_collection(connection, request.collection)
            item = items.read_item(connection, collection, request.id)
        return Pictures(self.runtime, collection).serve(item, request)

    def revert_tags(self, request: pb.RevertTagsRequest) -> pb.Count:
        def revert(connection: sa.Connection) -> pb.Count:
            job = find_job(connection, request.job)
            if job.state in UNFINISHED:
                raise FailedPrecondition(f"job {quote(job.name)} has not ended; cancel it first")
            if job.segmenter:
                return pb.Count()
            collection = collections.collection_by_id(connection, job.collection_id)
            return pb.Count(count=remove_machine_tags(connection, collection, job.id))

        return self._catalog.write_once(request, pb.Count, revert)

    def upload(self, requests: Iterator[pb.UploadRequest]) -> types_pb2.UploadRange:
        first = next(requests, pb.UploadRequest())
        collection = self.runtime.collection(first.collection)
        data, name = bytearray(), uuid.uuid4().hex
        for request in itertools.chain([first], requests):
            data += request.data
            rules.check_image_size(len(data), "the upload", self._settings.item_limits)
        self.runtime.blobs.put({blob_key(collection.id, BlobKind.UPLOAD, name): bytes(data)})
        return types_pb2.UploadRange(upload=name, size=len(data))

    def start_ingest(self, request: pb.StartIngestRequest) -> jobs_pb2.Job:
        def start(connection: sa.Connection) -> jobs_pb2.Job:
            collection = find_collection(connection, request.collection)
            self.runtime.encoder_of(collection)
            job = self.runtime.jobs.open(
                connection, tasks.INGEST, collection, request, request.total
            )
            return describe_job(job)

        return self._catalog.write_once(request, jobs_pb2.Job, start)

    def add_files(self, request: pb.AddFilesRequest) -> jobs_pb2.Job:
        rules.check_distinct(file.id for file in request.files)
        for file in request.files:
            kind = file.WhichOneof("content")
            if kind is None or (kind in ("same_as", "gone") and not getattr(file, kind)):
                raise InvalidArgument(f"file {quote(file.id)} has no content; give it an upload")

        def add(connection: sa.Connection) -> jobs_pb2.Job:
            job = find_job(connection, request.job, tasks.INGEST)
            collection = collections.collection_by_id(connection, job.collection_id)
            as_of = collections.next_version(connection, collection)
            chunk = request.SerializeToString()
            return self.runtime.jobs.add_chunk(
                connection, job, chunk, as_of=as_of, last=request.last
            )

        return self._catalog.write_once(request, jobs_pb2.Job, add)

    def search(self, request: pb.SearchRequest) -> types_pb2.Hits:
        return Search(self.runtime, self._snapshot(request.query.collection), request).run(())

    def search_batch(self, request: pb.SearchBatchRequest) -> Iterator[pb.SearchBatchResponse]:
        search = Search(
            self.runtime, self._snapshot(request.search.query.collection), request.search
        )
        return search.run_batch(request.examples, wire.unpack_matrix(request.vectors))

    def count_values(self, request: pb.CountValuesRequest) -> pb.CountValuesResponse:
        self._settings.enforce("max_results", request.limit, "values")
        snapshot = self._snapshot(request.collection)
        allowed = self._select(snapshot, request.filter)
        counted = count_values(snapshot, request.field, allowed, request.limit or _DEFAULT_FACETS)
        return pb.CountValuesResponse(
            values=[
                pb.ValueCount(value=wire.pack_value(value), count=count) for value, count in counted
            ]
        )

    def find_copies(self, request: pb.FindCopiesRequest) -> Iterator[pb.CopyGroup]:
        check_cosine(request.cosine, "cosine")
        require_vectors(snapshot := self._snapshot(request.collection))
        for ids in copy_groups(
            snapshot, self._select(snapshot, request.filter).rows, request.cosine
        ):
            yield from (pb.CopyGroup(first=ids[0], ids=some) for some in slices(ids))

    def encode(self, request: pb.EncodeRequest) -> pb.EncodeResponse:
        snapshot = self._snapshot(request.collection)
        require_vectors(snapshot)
        return pb.EncodeResponse(
            examples=Examples(self.runtime, snapshot).with_features(request.examples)
        )

    def get_pool(self, request: pb.GetPoolRequest) -> Iterator[pb.PoolPiece]:
        return pack_pool(self._build_pool(request))

    def wait_indexed(self, request: pb.WaitIndexedRequest) -> Empty:
        collection = self.runtime.collection(request.collection)
        self._replicas.settle(collection)
        return Empty()

    def _build_pool(self, request: pb.GetPoolRequest) -> NamedPool:
        collection = self.runtime.collection(request.query.collection)
        replica = self._replicas[collection]
        require_vectors(replica.at_least(collection))
        if (views := replica.views_at_least(collection)) is None:
            raise FailedPrecondition(
                f"collection {quote(collection.name)} is empty; add items first"
            )
        return build_pool(self.runtime, views, request)

    def _names_after(
        self, collection: Collection, request: pb.ListItemsRequest, count: int
    ) -> Sequence[str]:
        last = paging.read_token(request, str) or ""
        if not request.filter.fields:
            # Without a filter there is no need to load the collection.
            with self._catalog.read() as connection:
                return items.all_names(connection, collection, last, count, request.skip)
        snapshot = self._replicas.snapshot(collection)
        allowed, skip = self._select(snapshot, request.filter), request.skip
        return names_after(self._catalog, snapshot, allowed, last, skip + count)[skip:]

    def _select(self, snapshot: Snapshot, conditions: struct_pb2.Struct) -> Selection:
        return matching(snapshot, conditions, self._settings.max_filter_depth)

    def _snapshot(self, name: str) -> Snapshot:
        # Asking the catalog for the version on each call is what makes every read current.
        collection = self.runtime.collection(name)
        return self._replicas.snapshot(collection)
