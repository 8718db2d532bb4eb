"""The way in, for asyncio."""

from collections.abc import Mapping
from typing import Self

from pathwood.aio.collection import AsyncCollection, AsyncSession
from pathwood.aio.job import AsyncBatch, AsyncJob
from pathwood.aio.segmentation import AsyncSegmenter
from pathwood.aio.transport import Awaiting
from pathwood.aio.twins import Twin, in_thread, iterated, on_loop
from pathwood.channel import DEFAULT_ADDRESS
from pathwood.client import Client
from pathwood.encoders import Encoders


class _AwaitingClient(Client):
    _waiting = Awaiting()


class AsyncEncoders(Twin[Encoders]):
    """The ONNX models that were added to the server. List them with `async for`."""

    __aiter__ = iterated(Encoders.__iter__)
    add = in_thread(Encoders.add)
    delete = on_loop(Encoders.delete)


class AsyncClient(Twin[Client]):
    """`Client` for asyncio, safe to share between tasks. Cancelling a task cancels its call."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        api_key: str | None = None,
        *,
        timeout: float | None = None,
        services: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(_AwaitingClient(address, api_key, timeout=timeout, services=services))
        self.encoders = AsyncEncoders(self._sync.encoders)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    close = on_loop(Client.close)

    create_collection = on_loop(Client.create_collection, AsyncCollection)
    collection = on_loop(Client.collection, AsyncCollection)
    collections = on_loop(Client.collections, AsyncCollection)
    delete_collection = on_loop(Client.delete_collection)
    import_collection = in_thread(Client.import_collection)

    create_alias = on_loop(Client.create_alias)
    repoint_alias = on_loop(Client.repoint_alias)
    aliases = on_loop(Client.aliases)
    delete_alias = on_loop(Client.delete_alias)

    session = on_loop(Client.session, AsyncSession)

    create_segmenter = on_loop(Client.create_segmenter, AsyncSegmenter)
    import_segmenter = in_thread(Client.import_segmenter, AsyncSegmenter)
    segmenter = on_loop(Client.segmenter, AsyncSegmenter)
    segmenters = on_loop(Client.segmenters, AsyncSegmenter)
    delete_segmenter = on_loop(Client.delete_segmenter)

    batch = on_loop(Client.batch, AsyncBatch)
    job = on_loop(Client.job, AsyncJob)
    jobs = iterated(Client.jobs, AsyncJob)
