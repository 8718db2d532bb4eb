"""The stubs that a client and all its handles share."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

from pathwood import wire
from pathwood.channel import Channel
from pathwood.errors import InvalidArgument, quote
from pathwood.v1 import (
    harmonic_pb2_grpc,
    index_pb2,
    index_pb2_grpc,
    jobs_pb2_grpc,
    opf_pb2_grpc,
    ranking_pb2,
    segmentation_pb2_grpc,
    sessions_pb2_grpc,
    tags_pb2_grpc,
)
from pathwood.waiting import BLOCKING, Waiting

SERVICES = ("index", "opf", "harmonic", "tags", "segmentation", "sessions", "jobs")
_PAGE_SIZE = 1000
_WATCHED_JOBS = 32


class _Paged(Protocol):
    @property
    def next_page_token(self) -> str: ...


Reply = TypeVar("Reply", bound=_Paged)


class Connection:
    def __init__(
        self,
        address: str,
        api_key: str | None,
        timeout: float | None,
        services: Mapping[str, str],
        waiting: Waiting,
    ) -> None:
        if unknown := min(services.keys() - set(SERVICES), default=None):
            raise InvalidArgument(
                f"there is no service {quote(unknown)}; choose from {', '.join(SERVICES)}"
            )
        self._target = address, api_key, services
        self.waiting = waiting
        self.watches = threading.Semaphore(_WATCHED_JOBS)
        """Watching a job takes one of the server's few threads for streams, until the job ends."""
        addresses = {service: services.get(service, address) for service in SERVICES}
        self._channels = {
            each: Channel(each, api_key, lambda: timeout, waiting)
            for each in set(addresses.values())
        }
        # Generated stubs ask for a grpc.Channel, and use only the part that Channel has.
        to: dict[str, Any] = {name: self._channels[each] for name, each in addresses.items()}
        self.index = index_pb2_grpc.IndexServiceStub(to["index"])
        self.opf = opf_pb2_grpc.OpfServiceStub(to["opf"])
        self.harmonic = harmonic_pb2_grpc.HarmonicServiceStub(to["harmonic"])
        self.tags = tags_pb2_grpc.TagsServiceStub(to["tags"])
        self.segmentation = segmentation_pb2_grpc.SegmentationServiceStub(to["segmentation"])
        self.sessions = sessions_pb2_grpc.SessionsServiceStub(to["sessions"])
        self.jobs = jobs_pb2_grpc.JobsServiceStub(to["jobs"])

    def close(self) -> None:
        for channel in self._channels.values():
            channel.close()

    def another(self, timeout: float) -> "Connection":
        """A new, blocking connection to the same services."""
        address, api_key, services = self._target
        return Connection(address, api_key, timeout, services, BLOCKING)

    def describe(self, name: str) -> index_pb2.Collection:
        """The collection that a name or an alias stands for now."""
        return self.index.GetCollection(index_pb2.GetCollectionRequest(collection=name))

    def rank(self, request: ranking_pb2.RankRequest) -> ranking_pb2.Page:
        return (self.opf if request.method.HasField("opf") else self.harmonic).Rank(request)

    def image(self, collection: str, item: str, size: int = 0, *, original: bool = False) -> bytes:
        request = index_pb2.GetImageRequest(
            collection=collection, id=item, size=size, original=original
        )
        return b"".join(piece.data for piece in self.index.GetImage(request))

    def upload(self, collection: str, data: bytes) -> str:
        """Send bytes of any size, and return the id by which requests can name them."""
        step = wire.MESSAGE_BYTES
        pieces = (
            index_pb2.UploadRequest(collection=collection, data=data[start : start + step])
            for start in range(0, max(len(data), 1), step)
        )
        return self.index.Upload(pieces).upload


def pages(call: Callable[[Any], Reply], request: Any) -> Iterator[Reply]:
    """Every page of a list."""
    request.page_size = _PAGE_SIZE
    while True:
        reply = call(request)
        yield reply
        request.page_token = reply.next_page_token
        if not request.page_token:
            return
