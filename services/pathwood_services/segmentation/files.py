"""From the files in a request to arrays on disk."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pathwood import rules
from pathwood.errors import InvalidArgument, NotFound, quote
from pathwood.v1 import segmentation_pb2 as pb
from pathwood_runtime.blobs import segmenter_owner, upload_key
from pathwood_runtime.imaging.disk_array import DiskArray, slabs_in_order
from pathwood_runtime.imaging.reading import Raster, read_image, read_labels
from pathwood_runtime.runtime import Runtime

UNOWNED = segmenter_owner(0)
"""The owner of a model that is uploaded before its segmenter exists."""


class Files:
    """What it returns lasts as long as its folder."""

    def __init__(self, runtime: Runtime, owner: str, folder: Path) -> None:
        self._runtime, self._owner, self.folder = runtime, owner, folder
        self._max_pixels = runtime.settings.max_segment_pixels

    def image(self, files: Sequence[pb.File], layout: pb.ImageLayout) -> Raster:
        return self.decode([self.locate(file) for file in files], layout)

    def decode(self, files: Sequence[tuple[str, Path]], layout: pb.ImageLayout) -> Raster:
        return read_image(
            files,
            self._new_path(),
            max_pixels=self._max_pixels,
            axes=layout.axes,
            spacing=layout.spacing,
            unit=layout.unit,
        )

    def labels(
        self, file: pb.File, axes: str, shape: tuple[int, ...], background: int
    ) -> DiskArray:
        """Unless `background` is 0, it takes the place of the file's zeros."""
        labels = read_labels(
            self.locate(file), self._new_path(), axes=axes, shape=shape, max_pixels=self._max_pixels
        )
        for slab in slabs_in_order(labels.shape, 1) if background else ():
            values = labels[slab]
            if (values == rules.check_class(background)).any():
                raise InvalidArgument(
                    f"the labels already have a class {background}; give background another"
                )
            values[values == 0] = background
            labels[slab] = values
        return labels

    def locate(self, file: pb.File) -> tuple[str, Path]:
        if file.HasField("upload"):
            try:
                return file.name, self._runtime.blobs.path(upload_key(self._owner, file.upload))
            except FileNotFoundError:
                raise NotFound(f"the upload of {quote(file.name)} is gone; send it again") from None
        path, data = self._new_path(), file.data
        self._runtime.settings.enforce("max_segment_bytes", len(data), "bytes")
        path.write_bytes(data)
        return file.name, path

    def _new_path(self) -> Path:
        return self.folder / uuid.uuid4().hex


@contextmanager
def request_files(runtime: Runtime, owner: str) -> Iterator[Files]:
    with runtime.scratch.folder() as folder:
        yield Files(runtime, owner, folder)
