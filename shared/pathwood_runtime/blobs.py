"""Images, uploads and models. A blob is on disk before any record points to it, and never changes.

Keys are `<collection id>/<kind>/<name>`.
"""

import datetime
import errno
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path

import obstore
from obstore.exceptions import GenericError
from obstore.store import LocalStore

from pathwood.errors import ResourceExhausted


class BlobKind(StrEnum):
    PREVIEW = "previews"
    ORIGINAL = "originals"
    UPLOAD = "uploads"
    MODEL = "models"


def blob_key(collection_id: int, kind: BlobKind, name: str) -> str:
    return f"{collection_id}/{kind}/{name}"


def split_key(key: str) -> tuple[int, BlobKind, str] | None:
    """None for a file that is not Pathwood's."""
    parts = re.fullmatch(rf"([0-9]+)/({'|'.join(BlobKind)})/(.+)", key)
    return (int(parts[1]), BlobKind(parts[2]), parts[3]) if parts else None


class Blobs:
    """Reading a blob that is not there raises FileNotFoundError."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._store = LocalStore(self._folder, mkdir=True, automatic_cleanup=True)

    def put(self, blobs: Mapping[str, bytes]) -> None:
        try:
            for key, data in blobs.items():
                self._store.put(key, data, use_multipart=False)
        except GenericError as error:
            if f"os error {errno.ENOSPC}" in str(error):
                raise ResourceExhausted("the server's disk is full; free some space") from error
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
