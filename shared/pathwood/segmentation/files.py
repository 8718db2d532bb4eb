"""Images and label files as callers have them, sent whole or uploaded piece by piece."""

import hashlib
import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from pathwood import wire
from pathwood.connection import Connection
from pathwood.errors import InvalidArgument, LimitExceeded, quote
from pathwood.inputs import PathLike, as_list, as_number, as_png
from pathwood.v1 import segmentation_pb2 as pb

if TYPE_CHECKING:
    from PIL.Image import Image

FileLike: TypeAlias = "PathLike | bytes | NDArray[Any] | Image"
ImageSource: TypeAlias = "FileLike | Sequence[FileLike]"
"""An array, a path or a file's bytes; a folder of DICOM files; or a list of channels."""


class LayoutArguments(TypedDict, total=False):
    axes: str | None
    """Letters of TZCYX, such as "ZCYX". Needed where they cannot be told from the image."""
    spacing: Sequence[float] | None
    """Between pixels along each of Z, Y and X that the image has, in its order."""
    unit: str | None


class LocalFile(NamedTuple):
    name: str
    size: int
    pieces: Callable[[], Iterable[bytes]]

    @classmethod
    def of(cls, source: FileLike) -> Self:
        if isinstance(source, str | os.PathLike):
            return cls.at(source)
        if isinstance(source, bytes | bytearray | memoryview):
            return cls._in_memory(b"", memoryview(bytes(source)))
        if _fits_png(source):
            return cls.of(as_png(source))
        array = as_array(source, "an image")
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, np.lib.format.header_data_from_array_1_0(array)
        )
        return cls._in_memory(header.getvalue(), array.reshape(-1).view(np.uint8).data)

    @classmethod
    def at(cls, path: PathLike) -> Self:
        with _reading(path) as file:
            size = os.fstat(file.fileno()).st_size

        def pieces() -> Iterator[bytes]:
            with _reading(path) as file:
                yield from iter(lambda: file.read(wire.MESSAGE_BYTES), b"")

        return cls(Path(path).name.encode(errors="backslashreplace").decode(), size, pieces)

    @classmethod
    def _in_memory(cls, header: bytes, body: memoryview) -> Self:
        def pieces() -> Iterator[bytes]:
            return itertools.chain([header], map(bytes, wire.slices(body, wire.MESSAGE_BYTES)))

        return cls("", len(header) + len(body), pieces)


class Uploader:
    """Packs the files of one request. Those that would not fit in it are uploaded."""

    def __init__(self, connection: Connection, segmenter: pb.Segmenter) -> None:
        self._connection, self._segmenter = connection, segmenter
        self._room = segmenter.inline_bytes

    def image(self, image: ImageSource, layout: LayoutArguments) -> pb.ImageFiles:
        packed = pack_layout(layout)
        return pb.ImageFiles(files=[self.file(each) for each in image_files(image)], layout=packed)

    def file(self, file: LocalFile) -> pb.File:
        if 0 < (limit := self._segmenter.max_file_bytes) < file.size:
            raise LimitExceeded(
                f"{quote(file.name or 'the image')} has {file.size} bytes, over the limit of "
                f"{limit}; crop it or raise PATHWOOD_MAX_SEGMENT_BYTES"
            )
        if file.size + len(file.name) < self._room:
            self._room -= file.size + len(file.name)
            return pb.File(name=file.name, data=b"".join(file.pieces()))
        first = pb.UploadFileRequest(segmenter=self._segmenter.name)
        rest = (pb.UploadFileRequest(data=piece) for piece in file.pieces())
        stored = self._connection.segmentation.UploadFile(itertools.chain([first], rest))
        return pb.File(name=file.name, upload=stored.upload)


def image_files(image: ImageSource) -> list[LocalFile]:
    if isinstance(image, list | tuple):
        if any(isinstance(each, list | tuple) for each in image):
            raise InvalidArgument("a list holds an image's channels; give pixels as a NumPy array")
        return [LocalFile.of(each) for each in image]
    if isinstance(image, str | os.PathLike) and (folder := Path(image).expanduser()).is_dir():
        paths = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
        if series := [LocalFile.at(path) for path in paths if is_dicom(path)]:
            return series
        raise InvalidArgument(
            f"folder {quote(os.fspath(image))} holds no DICOM series; give one file, a list of "
            "channel files, or use predict_folder (from the command line, a folder as --output)"
        )
    return [LocalFile.of(image)]  # type: ignore[arg-type]


def is_encoded(source: object) -> bool:
    """Whether it travels as an image file, and not as an array."""
    return isinstance(source, str | os.PathLike | bytes | bytearray) or _fits_png(source)


def is_dicom(path: Path) -> bool:
    from pydicom.misc import is_dicom

    return path.is_file() and os.access(path, os.R_OK) and is_dicom(path)


def checksum(files: Iterable[LocalFile]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(b"%d " % file.size)
        for piece in file.pieces():
            digest.update(piece)
    return digest.hexdigest()


def pack_layout(layout: LayoutArguments) -> pb.ImageLayout:
    spacing = [as_number(each, "the spacing") for each in as_list(layout.get("spacing"))]
    return pb.ImageLayout(
        axes=layout.get("axes") or "", spacing=spacing, unit=layout.get("unit") or ""
    )


def as_array(values: object, subject: str) -> NDArray[Any]:
    try:
        array = np.asarray(values, order="C")
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "buif":
        raise InvalidArgument(
            f"{subject} must be an array of real numbers, a path or a file's bytes"
        )
    return array


def _fits_png(source: object) -> bool:
    """A Pillow image of up to 16 bits. Tensors and data frames have a method of that name."""
    mode = getattr(source, "mode", None)
    return isinstance(mode, str) and mode not in ("I", "F") and not isinstance(source, np.ndarray)


@contextmanager
def _reading(path: PathLike) -> Iterator[BinaryIO]:
    try:
        with Path(path).expanduser().open("rb") as file:
            yield file
    except OSError as error:
        raise InvalidArgument(
            f"file {quote(os.fspath(path))} cannot be read: {error.strerror}"
        ) from None
