"""Streams of pieces as files, which a browser shows only if they are plain pictures."""

import io
import itertools
import operator
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from pathwood.errors import FailedPrecondition

ZIP = "application/zip"
BYTES = "application/octet-stream"
PICTURES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/webp": rb"RIFF....WEBP",
    "image/gif": rb"GIF8[79]a",
    "image/avif": rb"....ftypavif",
}
ZIP_HEADERS = {"Content-Type": ZIP, "Content-Disposition": 'attachment; filename="results.zip"'}

_FILE_OF = operator.attrgetter("id", "output", "suffix")


def file_headers(first: Any) -> dict[str, str]:
    """The type is told by the bytes, never by what the uploader said or named the file."""
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'"}
    if etag := getattr(first, "etag", ""):
        # Asking each time costs little, and a replaced image never lingers.
        headers |= {"ETag": f'"{etag}"', "Cache-Control": "private, no-cache", "Vary": "Accept"}
    if not (start := first.data[:16]):
        return headers
    for media_type, signature in PICTURES.items():
        if re.match(signature, start, re.DOTALL):
            return headers | {"Content-Type": media_type}
    name = f"download{getattr(first, 'suffix', '')}"
    return headers | {
        "Content-Type": BYTES,
        "Content-Disposition": f'attachment; filename="{name}"',
    }


def only_file(pieces: Iterator[Any]) -> Iterator[Any]:
    """The pieces of a stream that could hold any number of files, and must hold one."""
    files = itertools.groupby(pieces, _FILE_OF)
    if first := next(files, None):
        yield from first[1]
    if not first or next(files, None):
        raise FailedPrecondition(f"the reply is not exactly one file; accept {ZIP} instead")


class _Outbox(io.RawIOBase):
    """A file that cannot seek, so an archive is written front to back and can leave as it grows."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: Any) -> int:
        self._written.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def zipped(pieces: Iterator[Any]) -> Iterator[bytes]:
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for _, own in itertools.groupby(pieces, _FILE_OF):
            first = next(own)
            with archive.open(first.name, "w", force_zip64=True) as file:
                for piece in itertools.chain([first], own):
                    file.write(piece.data)
                    yield outbox.take()
    yield outbox.take()
