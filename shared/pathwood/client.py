"""The way in."""

import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Literal, Self

from pathwood import wire
from pathwood.channel import DEFAULT_ADDRESS
from pathwood.collection import Collection
from pathwood.connection import Connection, pages
from pathwood.encoders import Encoders
from pathwood.inputs import PathLike, as_count, as_list
from pathwood.job import Job
from pathwood.results import Upserted
from pathwood.segmentation.batch import Batch
from pathwood.segmentation.files import LocalFile, Uploader
from pathwood.segmentation.segmenter import Segmenter, set_segmenter_options
from pathwood.session import Session
from pathwood.v1 import index_pb2, jobs_pb2, managing_pb2, segmentation_pb2, sessions_pb2
from pathwood.waiting import BLOCKING, Waiting


class _Default(enum.Enum):
    ENCODER = "the server's default encoder"


class Client:
    """A connection to Pathwood, safe to share between threads.

    `timeout` is in seconds for each call. `services` gives the addresses of any services that are
    hosted elsewhere, as in `{"index": "index.internal:7700"}`.
    """

    _waiting: ClassVar[Waiting] = BLOCKING

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        api_key: str | None = None,
        *,
        timeout: float | None = None,
        services: Mapping[str, str] | None = None,
    ) -> None:
        self.connection = Connection(address, api_key, timeout, services or {}, self._waiting)
        """The generated stubs, for calls that have no method here."""
        self.encoders = Encoders(self.connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def create_collection(
        self,
        name: str,
        *,
        encoder: str | _Default | None = _Default.ENCODER,
        dimensions: int | None = None,
        keep: Literal["preview", "original"] = "preview",
    ) -> Collection:
        """Create a collection of images, of your own vectors (`dimensions`), or of tags alone
        (`encoder=None`). With your own vectors, `encoder` names the one that made them. The first
        use of a built-in encoder downloads it."""
        request = index_pb2.CreateCollectionRequest(
            collection=name, keep=wire.enum_number(index_pb2.Keep.DESCRIPTOR, keep, "keep")
        )
        if isinstance(encoder, str):
            request.encoder = encoder
        if dimensions is not None:
            request.dimensions = as_count(dimensions, "dimensions")
        elif encoder is None:
            request.dimensions = 0
        return Collection(self.connection, self.connection.index.CreateCollection(request))

    def collection(self, name: str) -> Collection:
        """By its own name, or by an alias."""
        return Collection(self.connection, self.connection.describe(name), name)

    def collections(self) -> list[Collection]:
        replies = pages(self.connection.index.ListCollections, index_pb2.ListCollectionsRequest())
        return [
            Collection(self.connection, each) for reply in replies for each in reply.collections
        ]

    def delete_collection(self, name: str) -> None:
        """Delete a collection with its items, sessions, jobs and models. It must have no alias."""
        self.connection.index.DeleteCollection(index_pb2.DeleteCollectionRequest(collection=name))

    def import_collection(
        self,
        name: str,
        path: PathLike,
        *,
        id_column: str | None = None,
        vector_column: str | None = None,
        tags_column: str | None = None,
        ignore: str | Iterable[str] = (),
        on_error: Literal["raise", "skip"] = "raise",
    ) -> Upserted:
        """Upsert a Parquet file into a collection, which is created if need be.

        The file is one that `Collection.export` wrote, or else a plain table, for which the other
        arguments are. An import that was interrupted can be run again.
        """
        from pathwood.parquet.importing import import_collection

        columns = (id_column, vector_column, tags_column)
        return import_collection(self.connection, name, path, columns, as_list(ignore), on_error)

    def create_alias(self, alias: str, collection: str) -> str:
        """Give a collection a second name. Returns the collection's own."""
        request = managing_pb2.CreateAliasRequest(alias=alias, collection=collection)
        return self.connection.index.CreateAlias(request).collection

    def repoint_alias(self, alias: str, collection: str) -> str:
        """Switch an alias to another collection in one step. Returns that collection's own name."""
        request = managing_pb2.RepointAliasRequest(alias=alias, collection=collection)
        return self.connection.index.RepointAlias(request).collection

    def aliases(self, collection: str | None = None) -> dict[str, str]:
        """The collection that each alias stands for."""
        request = managing_pb2.ListAliasesRequest(collection=collection or "")
        replies = pages(self.connection.index.ListAliases, request)
        return {each.alias: each.collection for reply in replies for each in reply.aliases}

    def delete_alias(self, alias: str) -> None:
        """Its collection stays."""
        self.connection.index.DeleteAlias(managing_pb2.DeleteAliasRequest(alias=alias))

    def session(self, session_id: str) -> Session:
        """Resume a session."""
        request = sessions_pb2.GetSessionRequest(session=session_id)
        return Session(self.connection, self.connection.sessions.GetSession(request))

    def create_segmenter(
        self, /, name: str, mode: Literal["texture", "object"] = "texture", **options: Any
    ) -> Segmenter:
        """`texture` is for cells, vessels and materials, and `object` for things in photos."""
        request = segmentation_pb2.CreateSegmenterRequest(segmenter=name)
        set_segmenter_options(request, {"mode": mode, **options})
        return Segmenter(self.connection, self.connection.segmentation.CreateSegmenter(request))

    def import_segmenter(self, name: str, path: PathLike) -> Segmenter:
        """Create a segmenter from a file that `Segmenter.save` wrote."""
        model = Uploader(self.connection, segmentation_pb2.Segmenter()).file(LocalFile.at(path))
        request = segmentation_pb2.CreateSegmenterRequest(segmenter=name, model=model)
        return Segmenter(self.connection, self.connection.segmentation.CreateSegmenter(request))

    def segmenter(self, name: str) -> Segmenter:
        request = segmentation_pb2.GetSegmenterRequest(segmenter=name)
        return Segmenter(self.connection, self.connection.segmentation.GetSegmenter(request))

    def segmenters(self) -> list[Segmenter]:
        request = segmentation_pb2.ListSegmentersRequest()
        replies = pages(self.connection.segmentation.ListSegmenters, request)
        return [Segmenter(self.connection, each) for reply in replies for each in reply.segmenters]

    def delete_segmenter(self, name: str) -> None:
        """Delete a segmenter with its canvases, strokes, jobs and results."""
        request = segmentation_pb2.DeleteSegmenterRequest(segmenter=name)
        self.connection.segmentation.DeleteSegmenter(request)

    def batch(self, job_id: str) -> Batch:
        """A segmentation job, whose results can be saved."""
        return Batch(
            self.connection, self.connection.jobs.GetJob(jobs_pb2.GetJobRequest(job=job_id))
        )

    def job(self, job_id: str) -> Job:
        return Job(self.connection, self.connection.jobs.GetJob(jobs_pb2.GetJobRequest(job=job_id)))

    def jobs(self, collection: str | None = None, *, segmenter: str | None = None) -> Iterator[Job]:
        """Newest first."""
        request = jobs_pb2.ListJobsRequest(collection=collection or "", segmenter=segmenter or "")
        replies = pages(self.connection.jobs.ListJobs, request)
        return (Job(self.connection, each) for reply in replies for each in reply.jobs)
