"""Segmenting many images by a job, and fetching what it made.

The client reads the files, so that any folder works with any server. It sends their checksums
first, and uploads only those with no results yet, which makes a second run a cheap resume.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pathwood import wire
from pathwood.connection import Connection
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import PathLike
from pathwood.job import Backlog, Job
from pathwood.segmentation.canvas import save_pieces
from pathwood.segmentation.files import LocalFile, Uploader, checksum
from pathwood.segmentation.result_names import ResultNames
from pathwood.segmentation.series import Images
from pathwood.v1 import jobs_pb2
from pathwood.v1 import segmentation_pb2 as pb

_CHUNK_IMAGES = 8
_CHUNK_BYTES = 8 << 20


class Batch(Job):
    def save(self, folder: PathLike) -> list[Path]:
        """Write the results so far as `<image>_<output>.<format>`, keeping subfolders."""
        root, written = Path(folder).expanduser(), []
        names = ResultNames(each.id for each in self.outcomes())
        pieces = self._connection.segmentation.GetBatchResults(
            pb.GetBatchResultsRequest(job=self.id)
        )
        for (image, output, suffix), own in itertools.groupby(
            pieces, operator.attrgetter("id", "output", "suffix")
        ):
            if image in names:
                path = root / names.of(image, output, suffix)
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                except OSError as error:
                    raise InvalidArgument(f"cannot write {quote(path)}: {error.strerror}") from None
                save_pieces(path, own)
                written.append(path)
        return written


class Feeder:
    """Sends a batch its images in small chunks, so that all workers share them."""

    def __init__(
        self,
        connection: Connection,
        segmenter: pb.Segmenter,
        job: jobs_pb2.Job,
        progress: Callable[[Job], None] | None,
    ) -> None:
        self._connection, self._segmenter = connection, segmenter
        self._progress = progress or (lambda _: None)
        self._backlog, self._sent = Backlog(self._progress), 0
        self._failures: dict[str, str] = {}
        self.batch = Batch(connection, job)

    def send_items(self, checksums: dict[str, str]) -> None:
        images = [pb.BatchImage(id=name, checksum=each) for name, each in checksums.items()]
        for some in wire.slices(images, _CHUNK_IMAGES):
            self._send(some)

    def send_folder(self, images: Images) -> None:
        waiting: dict[str, list[LocalFile]] = {}
        self._failures |= images.failures
        for number, (name, paths) in enumerate(images.files.items()):
            with self._reporting(name):
                waiting[name] = [LocalFile.at(path) for path in paths]
            size = sum(file.size for files in waiting.values() for file in files)
            left = len(images.files) - number - 1
            # Chunks shrink towards the end, so that the workers finish together.
            if size >= _CHUNK_BYTES or len(waiting) >= min(_CHUNK_IMAGES, left // 4):
                self._send_files(waiting)
                waiting = {}
        failed = [pb.BatchImage(id=name, failure=cause) for name, cause in self._failures.items()]
        for some in wire.slices(failed, 500):
            self._send(some)

    def finish(self) -> Batch:
        self._send([], last=True)
        return self.batch

    def _send_files(self, files: dict[str, list[LocalFile]]) -> None:
        sums = {}
        for name, own in files.items():
            with self._reporting(name):
                sums[name] = checksum(own)
        needed = self._send([pb.BatchImage(id=name, checksum=each) for name, each in sums.items()])
        self._backlog.wait_for_room(self.batch)
        uploader, images = Uploader(self._connection, self._segmenter), []
        for name in needed:
            with self._reporting(name):
                packed = [uploader.file(each) for each in files[name]]
                images.append(pb.BatchImage(id=name, checksum=sums[name], files=packed))
        if images:
            self._send(images)
            self._backlog.add(
                self._sent, sum(file.size for each in images for file in files[each.id])
            )

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        """An image that cannot be sent gets a status, and the others go on."""
        try:
            yield
        except InvalidArgument as error:
            self._failures[name] = str(error)

    def _send(self, images: Iterable[pb.BatchImage], *, last: bool = False) -> list[str]:
        request = pb.AddToBatchRequest(job=self.batch.id, images=images, last=last)
        reply = self._connection.segmentation.AddToBatch(request)
        self._sent += len(request.images) - len(reply.needed)
        self.batch = Batch(self._connection, reply.job)
        self._progress(self.batch)
        return reply.needed[:]
