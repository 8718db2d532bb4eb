"""Images, uploads and models. A blob is on disk before any record points to it, and never changes.

Keys are `<owner>/<kind>/<name>`. An owner is a collection's id, or "s" and a segmenter's.
Encoders belong to the whole server, whose id is 0.
"""

import datetime
import errno
import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path

import obstore
from obstore.exceptions import GenericError
from obstore.store import LocalStore

from pathwood.errors import InvalidArgument, ResourceExhausted, quote
from pathwood_runtime.scratch import DISK_FULL


class BlobKind(StrEnum):
    PREVIEW = "previews"
    ORIGINAL = "originals"
    UPLOAD = "uploads"
    MODEL = "models"
    CANVAS = "canvases"
    RESULT = "results"
    ENCODER = "encoders"


def blob_key(owner: int | str, kind: BlobKind, name: str) -> str:
    return f"{owner}/{kind}/{name}"


def upload_key(owner: int | str, upload: str, kind: BlobKind = BlobKind.UPLOAD) -> str:
    """For an id that a caller gave."""
    try:
        return blob_key(owner, kind, uuid.UUID(upload).hex)
    except ValueError:
        raise InvalidArgument(f"{quote(upload)} is not an id that an upload returned") from None


def encoder_file_key(upload: str) -> str:
    return upload_key(0, upload, BlobKind.ENCODER)


def segmenter_owner(segmenter_id: int) -> str:
    return f"s{segmenter_id}"


def split_key(key: str) -> tuple[str, BlobKind, str] | None:
    """None for a file that is not Pathwood's."""
    parts = re.fullmatch(rf"(s?[0-9]+)/({'|'.join(BlobKind)})/(.+)", key)
    return (parts[1], BlobKind(parts[2]), parts[3]) if parts else None


class Blobs:
    """Reading a blob that is not there raises FileNotFoundError."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._store = LocalStore(self._folder, mkdir=True, automatic_cleanup=True)

    def put(self, blobs: Mapping[str, bytes | Path]) -> None:
        """A file is copied in parts, however large it is."""
        try:
            for key, data in blobs.items():
                self._store.put(key, data, use_multipart=None if isinstance(data, Path) else False)
        except GenericError as error:
            if f"os error {errno.ENOSPC}" in str(error):
                raise ResourceExhausted(DISK_FULL) from error
            raise
        # obstore leaves files in the page cache. New folders need syncing as much as new files.
        written = {Path(key) for key in blobs}
        for path in written | {folder for file in written for folder in file.parents}:
            descriptor = os.open(self._folder / path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def get(self, key: str) -> bytes:
        return bytes(self._store.get(key).bytes())

    def path(self, key: str) -> Path:
        """A file to read it from, for one that may be larger than memory."""
        self._store.head(key)
        return self._folder / key

    def get_range(self, key: str, offset: int, size: int) -> bytes:
        """Up to `size` bytes: fewer if the blob ends first."""
        size = min(size, self._store.head(key)["size"] - offset)
        return bytes(self._store.get_range(key, start=offset, length=size)) if size > 0 else b""

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            try:
                self._store.delete(key)
            except FileNotFoundError:
                continue

    def older_than(self, seconds: float) -> Iterator[list[str]]:
        """Keys, a page at a time."""
        cutoff = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=seconds)
        for page in obstore.list(self._store, chunk_size=1000):
            yield [blob["path"] for blob in page if blob["last_modified"] < cutoff]
