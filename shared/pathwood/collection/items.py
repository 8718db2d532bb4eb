"""Writing and reading a collection's items."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Unpack

from numpy.typing import ArrayLike, NDArray

from pathwood import edits, queries, wire
from pathwood.collection.handle import Handle
from pathwood.connection import pages
from pathwood.ingest import Ingest
from pathwood.inputs import (
    Id,
    Ids,
    ImageLike,
    PathLike,
    as_count,
    as_id,
    as_ids,
    as_list,
)
from pathwood.job import Job
from pathwood.queries import QueryWriter
from pathwood.results import (
    Item,
    ItemPage,
    Outcome,
    Updated,
    Upserted,
    read_items,
    results_from,
)
from pathwood.searches import (
    as_cursor,
)
from pathwood.upserts import Batches, Columns, skips_bad_items
from pathwood.v1 import index_pb2 as pb


class Items(Handle):
    def ingest(
        self,
        folder: PathLike,
        *,
        tags: PathLike | None = None,
        metadata: PathLike | None = None,
        tag_separator: str | None = None,
        prefix: str = "",
        prune: bool = False,
        progress: Callable[[Job], None] | None = None,
    ) -> Job:
        """Send a folder's new and changed images, and return the job that is encoding them.

        An item's id is `prefix` and the file's path within the folder. `tags` and `metadata` are
        tables. `prune` deletes the items whose files have left this folder.
        """
        ingest = Ingest(folder, tags, metadata, tag_separator, prefix, prune)
        target = self.resolve()
        return ingest.send(self._connection, target._message, target.items(), progress)

    def plan_ingest(
        self,
        folder: PathLike,
        *,
        tags: PathLike | None = None,
        metadata: PathLike | None = None,
        tag_separator: str | None = None,
        prefix: str = "",
        prune: bool = False,
    ) -> list[Outcome]:
        """What `ingest` would do with each file. Nothing is sent or decoded."""
        ingest = Ingest(folder, tags, metadata, tag_separator, prefix, prune)
        return ingest.plan(self._message.limits, self.items())

    def upsert(
        self,
        ids: Ids,
        vectors: Sequence[ArrayLike | None] | NDArray[Any] | None = None,
        *,
        images: "Sequence[ImageLike | None] | None" = None,
        tags: Sequence[Iterable[str] | None] | None = None,
        metadata: Sequence[Mapping[str, Any] | None] | None = None,
        on_error: Literal["raise", "skip"] = "raise",
    ) -> Upserted:
        """Add items or change them, keeping the fields that are left out.

        All rows are checked before any is sent, and each batch is atomic. With `on_error="skip"`,
        bad items are listed in the result's `failures` and the rest are stored.
        """
        skip = skips_bad_items(on_error)
        columns = Columns([as_id(each) for each in as_list(ids)], vectors, images, tags, metadata)
        target = self._connection.describe(self.name)
        if target.name != self._own_name:
            self._take(target)
        # As this handle last saw it, so that vectors of an earlier encoder are refused.
        feature_set = self._message.feature_set
        batches = Batches(QueryWriter(self._connection, target), target, columns, skip=skip)
        total = Upserted(failures=batches.failures)
        for request in batches:
            request.feature_set = feature_set
            total.count_in(Upserted.read(self._index.UpsertItems(request)))
        return total

    def get(self, ids: Ids, *, vectors: bool = True) -> list[Item]:
        """Items in the order asked. Raises NotFound if one is missing."""
        batches = list(wire.slices(as_ids(ids)))
        name = self.resolve().name if len(batches) > 1 else self.name
        items = (
            item
            for some in batches
            for reply in self._index.GetItems(
                pb.GetItemsRequest(collection=name, ids=some, with_vectors=vectors)
            )
            for item in read_items(reply)
        )
        return results_from(self._origin, items)

    def items(
        self, filter: Mapping[str, Any] | None = None, *, vectors: bool = False
    ) -> Iterator[Item]:
        """All items that match, by id."""
        request = pb.ListItemsRequest(
            collection=self.resolve().name, filter=queries.pack_filter(filter), with_vectors=vectors
        )
        return (
            item
            for reply in pages(self._index.ListItems, request)
            for item in read_items(reply.items)
        )

    def count(self, filter: Mapping[str, Any] | None = None) -> int:
        request = pb.CountItemsRequest(collection=self.name, filter=queries.pack_filter(filter))
        return self._index.CountItems(request).count

    def delete(
        self,
        ids: Ids | None = None,
        *,
        filter: Mapping[str, Any] | None = None,
        everything: bool = False,
        missing_ok: bool = False,
    ) -> int:
        """Delete items, by id or by a filter, and count them.

        An id that never existed raises, unless `missing_ok`. So does a filter that sets no
        condition, unless `everything`.
        """
        chosen = edits.choose(ids, filter, everything)
        return edits.delete(self._connection, self.resolve().name, chosen, missing_ok=missing_ok)

    def update(
        self,
        ids: Ids | None = None,
        *,
        filter: Mapping[str, Any] | None = None,
        everything: bool = False,
        **edit: Unpack[edits.EditArguments],
    ) -> Updated:
        """Merge `set_metadata`, `remove_metadata`, `add_tags` and `remove_tags` into items, which
        are chosen as for `delete`."""
        chosen = edits.choose(ids, filter, everything)
        return edits.update(self._connection, self.resolve().name, chosen, edit)

    def scroll(
        self,
        filter: Mapping[str, Any] | None = None,
        *,
        limit: int = 100,
        cursor: str | None = None,
        vectors: bool = False,
    ) -> ItemPage:
        """One page of `items`. Its cursor is text that any client can resume from, at any time."""
        request = pb.ListItemsRequest(
            collection=self.name,
            filter=queries.pack_filter(filter),
            with_vectors=vectors,
            page_size=as_count(limit, "limit"),
            page_token=as_cursor(cursor),
        )
        reply = self._index.ListItems(request)
        items = results_from(self._origin, read_items(reply.items))
        return ItemPage(items, reply.next_page_token or None)

    def export(self, path: PathLike) -> int:
        """Write the whole collection as one Parquet file, and count its items."""
        from pathwood.parquet.exporting import export_collection

        target = self.resolve()
        return export_collection(self._connection, target.name, path, target.image)

    def image(self, item: Id, *, original: bool = False, size: int | None = None) -> bytes:
        """An item's preview, as a JPEG, or its file if the collection keeps those.

        With a `size`, the preview is shrunk until its longer side has that many pixels.
        """
        side = 0 if size is None else as_count(size, "size")
        return self._connection.image(self.name, as_id(item), side, original=original)

    def wait_indexed(self) -> None:
        """Block until background indexing has caught up. Writes are searchable before that."""
        self._index.WaitIndexed(pb.WaitIndexedRequest(collection=self.name))
