"""All that is stored of a collection, a page at a time: its vocabulary, then its items."""

import sqlalchemy as sa

from pathwood import wire
from pathwood.v1 import managing_pb2 as pb
from pathwood.v1 import types_pb2
from pathwood_runtime import paging
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.items import StoredItem, all_names, kept_image, read_items
from pathwood_runtime.catalog.schema import tags
from pathwood_runtime.runtime import Runtime

_INLINE_IMAGE_BYTES = 1 << 20


def archive_settings(collection: Collection) -> pb.ArchiveSettings:
    return pb.ArchiveSettings(
        encoder=collection.encoder,
        encoder_revision=collection.encoder_revision,
        families=[
            pb.DescriptorFamily(name=name, width=width) for name, width in collection.layout.items()
        ],
        keeps_originals=collection.keeps_originals,
    )


def export_page(
    runtime: Runtime, request: pb.ExportCollectionRequest
) -> pb.ExportCollectionResponse:
    """A token holds the collection's id, and the last tag's id or else the last item's name."""
    collection, size = runtime.collection(request.collection), paging.page_size(request)
    page = pb.ExportCollectionResponse(settings=archive_settings(collection))
    last: int | str | None
    match paging.read_token(request, list) or [collection.id, 0]:
        case [collection.id, int(after)] if 0 <= after < 2**63:
            with runtime.catalog.read() as connection:
                last = _add_tags(connection, collection, page, after, size) or ""
        case [collection.id, str(name)]:
            last = _add_items(runtime, collection, page, name, size)
        case _:
            raise paging.foreign_token(request)
    if last is not None:
        page.next_page_token = paging.make_token([collection.id, last])
    return page


def _add_tags(
    connection: sa.Connection,
    collection: Collection,
    page: pb.ExportCollectionResponse,
    after: int,
    size: int,
) -> int | None:
    """Returns the last tag's id, if more may follow."""
    target = tags.alias()
    query = (
        sa.select(tags.c.id, tags.c.name, tags.c.blocked, tags.c.listed, target.c.name)
        .select_from(tags.outerjoin(target, tags.c.alias_of == target.c.id))
        .where(tags.c.collection_id == collection.id, tags.c.id > after)
    )
    rows = connection.execute(query.order_by(tags.c.id).limit(size)).all()
    for _, name, blocked, listed, alias_of in rows:
        page.vocabulary.add(name=name, alias_of=alias_of or "", blocked=blocked, listed=listed)
    return int(rows[-1].id) if len(rows) == size else None


def _add_items(
    runtime: Runtime,
    collection: Collection,
    page: pb.ExportCollectionResponse,
    after: str,
    size: int,
) -> str | None:
    """Returns the last item's name, unless there was none."""
    with runtime.catalog.read() as connection:
        names = all_names(connection, collection, after, size)
        found = read_items(connection, collection, names)
    described = (_describe(runtime, collection, found[name]) for name in names)
    page.items.extend(next(wire.fitting(described, pb.ArchivedItem.ByteSize), []))
    return page.items[-1].id if page.items else None


def _describe(runtime: Runtime, collection: Collection, item: StoredItem) -> pb.ArchivedItem:
    def image(*, original: bool) -> types_pb2.Image:
        key = kept_image(collection, item, original=original)
        data = runtime.blobs.get_range(key, 0, _INLINE_IMAGE_BYTES + 1)
        return types_pb2.Image(data=data if len(data) <= _INLINE_IMAGE_BYTES else b"")

    described = pb.ArchivedItem(
        id=item.name,
        vector=item.features.embedding,
        descriptors=item.features.descriptors or b"",
        metadata_json=item.metadata_json,
        source=item.source or "",
        checksum=item.checksum or "",
        width=item.width or 0,
        height=item.height or 0,
        preview=image(original=False) if item.blob else None,
        original=image(original=True) if item.blob and collection.keeps_originals else None,
    )
    for tag, state, confidence in item.tags:
        described.assignments.add(tag=tag, state=state, confidence=confidence)
    return described
