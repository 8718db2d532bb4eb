"""Folders for files that are too large for memory, which the system's own may be made of."""

import errno
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pathwood.errors import ResourceExhausted

DISK_FULL = "the server's disk is full; free some space"
_ABANDONED_SECONDS = 24 * 3600


class Scratch:
    def __init__(self, root: Path) -> None:
        root.mkdir(exist_ok=True)
        self.root = root

    @contextmanager
    def folder(self) -> Iterator[Path]:
        try:
            with tempfile.TemporaryDirectory(dir=self.root, ignore_cleanup_errors=True) as name:
                yield Path(name)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise ResourceExhausted(DISK_FULL) from error
            raise

    def sweep(self) -> None:
        """Remove what killed processes left."""
        for folder in self.root.iterdir():
            with suppress(FileNotFoundError):
                if folder.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(folder)
