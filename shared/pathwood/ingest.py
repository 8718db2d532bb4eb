"""Bringing a collection in line with a folder.

The client reads the files, so that any folder works with any server. It compares checksums with
those stored and uploads only what is new, which is what makes a second run a cheap resume.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pathwood import rules, wire
from pathwood.connection import Connection
from pathwood.errors import InvalidArgument, quote
from pathwood.folders import list_folder
from pathwood.inputs import PathLike, read_file
from pathwood.job import Backlog, Job, cancelled_on_error
from pathwood.results import Item, Outcome
from pathwood.tables import IdMatcher, read_metadata, read_tags
from pathwood.upserts import annotate
from pathwood.v1 import index_pb2, types_pb2

_COMPARED_FILES = 20
_BATCH_FILES = 1000
_BATCH_UPLOADS = range(2, 33)
_BATCH_BYTES = 16 << 20
# Checking large, unchanged files on a slow disk must not look like a sender that has gone.
_BATCH_SECONDS = 10


class _Step(NamedTuple):
    file: index_pb2.IngestFile
    data: bytes | None = None
    """The bytes to upload."""


class Ingest:
    """Making this lists the folder and reads the tables, so that their faults come first."""

    def __init__(
        self,
        folder: PathLike,
        tags: PathLike | None = None,
        metadata: PathLike | None = None,
        tag_separator: str | None = None,
        prefix: str = "",
        prune: bool = False,
    ) -> None:
        self._listing = list_folder(folder, prefix)
        if not self._listing.images and not self._listing.failures:
            raise InvalidArgument(
                f"folder {quote(os.fspath(folder))} holds no images; check the path"
            )
        self._prefix, self._prune = prefix, prune
        self._source = os.fspath(self._listing.root).encode(errors="backslashreplace").decode()
        self._skipped = dict.fromkeys(self._listing.companions, "it is not an image")
        self._tags: dict[str, list[str]] = {}
        self._metadata: dict[str, dict[str, Any]] = {}
        matcher = IdMatcher(self._listing.images, prefix)
        if tags is not None:
            for item_id, own in self._match(matcher, tags, read_tags(tags, tag_separator)):
                self._tags.setdefault(item_id, []).extend(own)
        if metadata is not None:
            self._metadata = dict(self._match(matcher, metadata, read_metadata(metadata)))

    def plan(self, limits: index_pb2.ItemLimits, items: Iterable[Item]) -> list[Outcome]:
        stored = {item.id: item for item in items}
        _, steps = self._steps(limits, stored.values())
        return [_foresee(step, stored, self._source) for step in steps]

    def send(
        self,
        connection: Connection,
        collection: index_pb2.Collection,
        items: Iterable[Item],
        progress: Callable[[Job], None] | None = None,
    ) -> Job:
        total, steps = self._steps(collection.limits, items)
        start = index_pb2.StartIngestRequest(
            collection=collection.name, source=self._source, total=total
        )
        job = Job(connection, connection.index.StartIngest(start))
        sender = _Sender(connection, collection, job, progress or (lambda _: None))
        with cancelled_on_error(job):
            for step in steps:
                sender.add(step)
            return sender.flush(last=True)

    def _match(
        self, matcher: IdMatcher, table: PathLike, rows: dict[str, Any]
    ) -> list[tuple[str, Any]]:
        matched, unmatched = matcher.match_all(rows)
        if unmatched and not matched:
            raise InvalidArgument(
                f"no id in table {quote(os.fspath(table))} matches a file: it has "
                f"{quote(unmatched[0])}, and the folder has "
                f"{quote(next(iter(self._listing.images), ''))}; use paths within the folder"
            )
        self._skipped |= dict.fromkeys(unmatched, f"its row in {Path(table).name} matches no image")
        return [(item_id, rows[table_id]) for table_id, item_id in matched.items()]

    def _steps(
        self, limits: index_pb2.ItemLimits, items: Iterable[Item]
    ) -> tuple[int, Iterator[_Step]]:
        """At most how many steps there are, and the steps, which read each file in turn."""
        listing = self._listing
        known: dict[str, tuple[str, str]] = {}
        gone: dict[str, list[str]] = {}
        for item in items:
            if item.id in listing.images:
                known[item.id] = item.checksum, item.source
            elif (
                item.source == self._source
                and item.id.startswith(self._prefix)
                and not listing.may_hold(item.id)
            ):
                gone.setdefault(item.checksum, []).append(item.id)

        origins = {self._source, "", *self._earlier_places(known)}

        def steps() -> Iterator[_Step]:
            for item_id, path in listing.images.items():
                try:
                    yield self._step(item_id, path, limits, known.get(item_id), gone, origins)
                except InvalidArgument as error:
                    yield _Step(index_pb2.IngestFile(id=item_id, failure=str(error)))
            for name, problem in listing.failures.items():
                yield _Step(index_pb2.IngestFile(id=name, failure=problem))
            for name, reason in self._skipped.items():
                yield _Step(index_pb2.IngestFile(id=name, skipped=reason))
            for copies in gone.values() if self._prune else ():
                yield from (_Step(index_pb2.IngestFile(id=name, gone=True)) for name in copies)

        pruned = sum(map(len, gone.values())) if self._prune else 0
        return len(listing.images) + len(listing.failures) + len(self._skipped) + pruned, steps()

    def _earlier_places(self, known: Mapping[str, tuple[str, str]]) -> Iterator[str]:
        """The other sources that are this folder before it moved, since most files are the same."""
        by_source: dict[str, list[str]] = {}
        for item_id, (_, source) in known.items():
            if source != self._source:
                by_source.setdefault(source, []).append(item_id)
        for source, ids in by_source.items():
            sample = ids[:: len(ids) // _COMPARED_FILES + 1]
            if 2 * sum(
                _checksum(self._listing.images[each]) == known[each][0] for each in sample
            ) >= len(sample):
                yield source

    def _step(
        self,
        item_id: str,
        path: Path,
        limits: index_pb2.ItemLimits,
        known: tuple[str, str] | None,
        gone: dict[str, list[str]],
        origins: Set[str],
    ) -> _Step:
        file = index_pb2.IngestFile(id=item_id)
        annotate(file, self._tags.get(item_id), self._metadata.get(item_id), limits)
        data = read_file(path, limits, f"file {quote(item_id)}")
        checksum = hashlib.sha256(data).hexdigest()
        stored_checksum, source = known or (None, "")
        if checksum == stored_checksum:
            file.same_as = item_id
        elif known is None and (copies := gone.get(checksum)):
            # Of several identical files that are gone, the one with the same name moved here.
            file.same_as = max(copies, key=lambda copy: Path(copy).name == path.name)
            copies.remove(file.same_as)
        elif source not in origins:
            raise InvalidArgument(
                f"file {quote(item_id)}: that id belongs to a different image, from {source}; "
                "ingest this folder with a prefix, or delete that item first"
            )
        return _Step(file, None if file.same_as else data)


def _checksum(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _foresee(step: _Step, stored: dict[str, Item], source: str) -> Outcome:
    file = step.file
    if file.failure:
        return Outcome(file.id, "failed", file.failure)
    if file.skipped:
        return Outcome(file.id, "skipped", file.skipped)
    if file.gone:
        return Outcome(file.id, "pruned")
    if file.same_as not in ("", file.id):
        return Outcome(file.id, "moved", f"from {quote(file.same_as)}")
    if (item := stored.get(file.id)) is None:
        return Outcome(file.id, "added")
    given = [rules.tag_key(tag) for tag in item.tags if tag not in item.machine_tags]
    changed = (
        step.data is not None
        or item.source != source
        or (file.HasField("tags") and list(map(rules.tag_key, file.tags.names)) != given)
        or (file.HasField("metadata") and wire.unpack_struct(file.metadata) != item.metadata)
    )
    return Outcome(file.id, "updated" if changed else "unchanged")


@dataclass
class _Sender:
    """Gathers steps into batches, each with one upload that holds all its files."""

    connection: Connection
    collection: index_pb2.Collection
    job: Job
    progress: Callable[[Job], None]

    def __post_init__(self) -> None:
        self._steps: dict[str, _Step] = {}
        self._uploads = self._upload_bytes = self._message_bytes = self._sent = 0
        self._sent_at = time.monotonic()
        self._backlog = Backlog(self.progress)

    def add(self, step: _Step) -> None:
        size = len(step.data or b"")
        # Batches shrink towards the end, so that no worker is left with a long one on its own.
        wanted = min(max((self.job.total - self._sent) // 8, _BATCH_UPLOADS[0]), _BATCH_UPLOADS[-1])
        if self._steps and (
            step.file.id in self._steps
            or len(self._steps) >= _BATCH_FILES
            or self._uploads >= wanted
            or self._upload_bytes + size > min(_BATCH_BYTES, self.collection.limits.max_image_bytes)
            or self._message_bytes >= wire.MESSAGE_BYTES
            or time.monotonic() - self._sent_at >= _BATCH_SECONDS
        ):
            self.flush(last=False)
        self._steps[step.file.id] = step
        self._uploads += step.data is not None
        self._upload_bytes += size
        self._message_bytes += step.file.ByteSize()

    def flush(self, *, last: bool) -> Job:
        self._backlog.wait_for_room(self.job)
        if uploaded := [(file, data) for file, data in self._steps.values() if data is not None]:
            upload = self.connection.upload(
                self.collection.name, b"".join(data for _, data in uploaded)
            )
            offset = 0
            for file, data in uploaded:
                file.upload.CopyFrom(
                    types_pb2.UploadRange(upload=upload, offset=offset, size=len(data))
                )
                offset += len(data)
        files = [step.file for step in self._steps.values()]
        request = index_pb2.AddFilesRequest(job=self.job.id, files=files, last=last)
        self.job = Job(self.connection, self.connection.index.AddFiles(request))
        self.progress(self.job)
        self._sent += len(files)
        self._sent_at = time.monotonic()
        self._backlog.add(self._sent, self._upload_bytes)
        self._steps = {}
        self._uploads = self._upload_bytes = self._message_bytes = 0
        return self.job
