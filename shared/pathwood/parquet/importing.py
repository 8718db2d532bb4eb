"""Filling a collection from a Parquet file. Each batch is an upsert, so a second run is safe."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Literal

from pathwood import wire
from pathwood.collection import Collection
from pathwood.connection import Connection
from pathwood.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.inputs import PathLike
from pathwood.parquet.archive import Header, from_batch, read_header
from pathwood.parquet.plain import PlainTable
from pathwood.parquet.reading import Source
from pathwood.queries import QueryWriter
from pathwood.results import Upserted
from pathwood.upserts import skips_bad_items
from pathwood.v1 import index_pb2
from pathwood.v1 import managing_pb2 as pb

_TAGS_AT_ONCE = 1000


def import_collection(
    connection: Connection,
    name: str,
    path: PathLike,
    columns: tuple[str | None, str | None, str | None],
    ignore: Sequence[str],
    on_error: Literal["raise", "skip"],
) -> Upserted:
    """`columns` names those with a plain table's ids, vectors and tags."""
    skip = skips_bad_items(on_error)
    with closing(Source(path)) as source:
        if (header := read_header(source.schema, source.subject)) is None:
            table = PlainTable(source, *columns, ignore)
            return _import_table(connection, name, table, on_error)
        if any(columns) or ignore or skip:
            raise InvalidArgument(
                f"{source.subject} is an export, which is imported whole; leave out the options"
            )
        return _import_archive(connection, name, source, header)


def _import_table(
    connection: Connection, name: str, table: PlainTable, on_error: Literal["raise", "skip"]
) -> Upserted:
    dimensions = table.dimensions()
    if table.can_start_a_collection:
        new = index_pb2.CreateCollectionRequest(collection=name, dimensions=dimensions)
        target = _open(connection, new)
    else:
        try:
            target = connection.describe(name)
        except NotFound:
            raise InvalidArgument(
                f"the table has no column of vectors or of tags with which to start collection "
                f"{quote(name)}; name the column, which must hold lists"
            ) from None
    if dimensions and dimensions != target.dimensions:
        raise FailedPrecondition(
            f"the file's vectors have {dimensions} dimensions, but collection {quote(name)} has "
            f"{target.dimensions}; import into a new collection"
        )
    collection, total = Collection(connection, target), Upserted()
    for rows in table:
        total.count_in(
            collection.upsert(
                rows.ids, rows.vectors, tags=rows.tags, metadata=rows.metadata, on_error=on_error
            )
        )
    return total


def _import_archive(connection: Connection, name: str, source: Source, header: Header) -> Upserted:
    settings = header.settings
    new = index_pb2.CreateCollectionRequest(
        collection=name,
        # With dimensions, a collection would keep none of its encoder's other families.
        dimensions=header.dimensions if len(settings.families) <= 1 else None,
        keep=index_pb2.KEEP_ORIGINAL if settings.keeps_originals else index_pb2.KEEP_PREVIEW,
        encoder=settings.encoder,
    )
    target = _open(connection, new)
    writer, total = QueryWriter(connection, target), Upserted()

    def send(tags: Sequence[pb.ArchivedTag] = (), items: Sequence[pb.ArchivedItem] = ()) -> None:
        request = pb.ImportItemsRequest(
            collection=target.name, settings=settings, vocabulary=tags, items=items
        )
        total.count_in(Upserted.read(connection.index.ImportItems(request)))

    def every_item() -> Iterator[pb.ArchivedItem]:
        for batch in source.batches():
            for item, images in from_batch(batch):
                for field, data in images.items():
                    getattr(item, field).CopyFrom(writer.image(data, wire.MESSAGE_BYTES // 3))
                yield item

    # Sent even without tags, so that settings which differ are refused before any upload.
    for tags in list(wire.slices(header.vocabulary, _TAGS_AT_ONCE)) or [()]:
        send(tags=tags)
    for items in wire.fitting(every_item(), pb.ArchivedItem.ByteSize):
        send(items=items)
    return total


def _open(connection: Connection, new: index_pb2.CreateCollectionRequest) -> index_pb2.Collection:
    """The collection of that name, created if need be."""
    with suppress(NotFound):
        return connection.describe(new.collection)
    with suppress(AlreadyExists):
        return connection.index.CreateCollection(new)
    return connection.describe(new.collection)
