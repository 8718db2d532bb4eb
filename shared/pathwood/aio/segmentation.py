"""Segmenters with their canvases and masks, for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from pathwood.aio.bridge import run_in_thread, run_on_loop
from pathwood.aio.collection import AsyncCollection
from pathwood.aio.job import AsyncBatch, AsyncJob, relayed
from pathwood.aio.twins import Twin, chained, in_thread, on_loop
from pathwood.inputs import PathLike
from pathwood.segmentation.canvas import Canvas, Subject
from pathwood.segmentation.results import Segmentation, Spot, Window
from pathwood.segmentation.segmenter import BatchArguments, Segmenter
from pathwood.segmentation.viewing import ClassStyle

T = TypeVar("T")


class AsyncSegmentation(Twin[Segmentation]):
    """A mask, which fills in as `updates` is iterated and at the latest when a layer is awaited."""

    stroke: int
    superseded: bool
    axes: str
    classes: list[int]

    def __init__(self, sync: Segmentation) -> None:
        super().__init__(sync)
        # Tasks that await different layers all read one stream.
        self._reading = asyncio.Lock()

    async def updates(self) -> AsyncIterator[tuple[Window, NDArray[np.uint8]]]:
        """Each part's slices and labels as it comes, the visible part first."""
        parts = self._sync.updates()
        while part := await self._read(lambda: next(parts, None)):
            yield part

    async def wait(self) -> Self:
        """Until the stream ends, with or without a mask."""
        await self._read(self._sync.wait)
        return self

    async def check(self) -> Self:
        """Make sure of a whole mask, or raise why there is none."""
        await self._read(self._sync.check)
        return self

    async def mask(self) -> NDArray[np.uint8]:
        """Each pixel's class, and 0 where there is no data or outside `only_visible`."""
        return await self._read(lambda: self._sync.mask)

    async def probabilities(self) -> NDArray[np.float32]:
        """The mask's shape and a last axis for `classes`. Ask with `probabilities=True`."""
        await self.check()
        return await run_in_thread(lambda: self._sync.probabilities)

    async def uncertainty(self) -> NDArray[np.float32]:
        """One minus the vote's margin. Ask with `uncertainty=True`."""
        await self.check()
        return await run_in_thread(lambda: self._sync.uncertainty)

    async def suggestions(self) -> list[Spot]:
        """Where to paint next on a canvas, the most doubtful first. Empty without a mask."""
        return await self._read(lambda: self._sync.suggestions)

    async def _read(self, work: Callable[[], T]) -> T:
        async with self._reading:
            return await run_on_loop(work)


class AsyncSubject(Twin[Subject]):
    """An image to segment."""

    axes: str
    shape: tuple[int, ...]

    segment = on_loop(Subject.segment, AsyncSegmentation)
    export = in_thread(Subject.export)
    objects = in_thread(Subject.objects)


class AsyncCanvas(AsyncSubject):
    """A stored image. Each stroke is on the server's disk before its method returns."""

    _sync: Canvas

    name: str
    channels: int
    spacing: tuple[float, ...] | None
    unit: str
    strokes: int

    view = on_loop(Canvas.view)
    scribble = in_thread(Canvas.scribble, AsyncSegmentation)
    draw = on_loop(Canvas.draw, AsyncSegmentation)
    erase = in_thread(Canvas.erase, AsyncSegmentation)
    undo = on_loop(Canvas.undo, AsyncSegmentation)
    refresh = chained(Canvas.refresh)
    delete = on_loop(Canvas.delete)

    async def labels(self) -> NDArray[np.uint8]:
        """What all the strokes add up to."""
        return await run_on_loop(lambda: self._sync.labels)


class AsyncSegmenter(Twin[Segmenter]):
    """It learns from the strokes on all of its canvases."""

    name: str
    mode: str
    options: dict[str, Any]
    classes: dict[int, ClassStyle]

    configure = on_loop(Segmenter.configure)
    name_class = on_loop(Segmenter.name_class)
    add_image = in_thread(Segmenter.add_image, AsyncCanvas)
    canvas = on_loop(Segmenter.canvas, AsyncCanvas)
    canvases = on_loop(Segmenter.canvases, AsyncCanvas)
    open = in_thread(Segmenter.open, AsyncSubject)
    predict = in_thread(Segmenter.predict, AsyncSegmentation)
    evaluate = in_thread(Segmenter.evaluate)
    save = in_thread(Segmenter.save)

    async def predict_folder(
        self,
        folder: PathLike,
        *,
        channels: Sequence[str] = (),
        exclude: PathLike | None = None,
        progress: Callable[[AsyncJob], object] | None = None,
        **arguments: Unpack[BatchArguments],
    ) -> AsyncBatch:
        """As `Segmenter.predict_folder`. `progress` may be async."""
        send = partial(self._sync.predict_folder, folder, channels=channels, exclude=exclude)
        return await _start_batch(partial(send, **arguments), progress)

    async def predict_collection(
        self,
        collection: AsyncCollection,
        filter: Mapping[str, Any] | None = None,
        *,
        previews: bool = False,
        progress: Callable[[AsyncJob], object] | None = None,
        **arguments: Unpack[BatchArguments],
    ) -> AsyncBatch:
        """As `Segmenter.predict_collection`. `progress` may be async."""
        send = partial(self._sync.predict_collection, collection._sync, filter, previews=previews)
        return await _start_batch(partial(send, **arguments), progress)


async def _start_batch(
    send: Callable[..., Any], progress: Callable[[AsyncJob], object] | None
) -> AsyncBatch:
    return AsyncBatch(await run_in_thread(partial(send, progress=relayed(progress, AsyncBatch))))
