"""The asyncio client. Each class has a twin of every call of the class that it is named after."""

from pathwood.aio.client import AsyncClient, AsyncEncoders
from pathwood.aio.collection import AsyncCollection, AsyncSession, AsyncTags
from pathwood.aio.job import AsyncBatch, AsyncJob
from pathwood.aio.segmentation import AsyncCanvas, AsyncSegmentation, AsyncSegmenter, AsyncSubject

__all__ = [
    "AsyncBatch",
    "AsyncCanvas",
    "AsyncClient",
    "AsyncCollection",
    "AsyncEncoders",
    "AsyncJob",
    "AsyncSegmentation",
    "AsyncSegmenter",
    "AsyncSession",
    "AsyncSubject",
    "AsyncTags",
]
