"""The queue of machine tags, and people's verdicts."""

import sqlalchemy as sa

from pathwood.errors import InvalidArgument, quote
from pathwood.rules import clean_tag, tag_key
from pathwood.v1 import tags_pb2
from pathwood_runtime import paging
from pathwood_runtime.catalog.collections import Collection, next_version
from pathwood_runtime.catalog.items import item_ids, missing_item
from pathwood_runtime.catalog.schema import items, tag_assignments, tags
from pathwood_runtime.catalog.tags import TagState, ensure_tags, read_aliases, touch_items
from pathwood_runtime.database import insert_rows

_ORDER = tag_assignments.c["confidence", "item_id", "tag_id"]


def read_queue(
    connection: sa.Connection, collection: Collection, request: tags_pb2.ListReviewQueueRequest
) -> tags_pb2.ListReviewQueueResponse:
    query = (
        sa.select(items.c.name, tags.c.name, *_ORDER)
        .select_from(tag_assignments.join(items).join(tags))
        # Adding 0 makes SQLite walk the queue in order, and not gather and sort all of it.
        .where(tags.c.collection_id + 0 == collection.id, tag_assignments.c.origin.is_not(None))
    )
    if request.tag:
        tag = read_aliases(connection, collection).get(tag_key(request.tag), request.tag)
        query = query.where(tags.c.key == tag_key(tag))
    if (last := paging.read_token(request, list)) is not None:
        if list(map(type, last)) != [float, int, int]:
            raise paging.foreign_token(request)
        query = query.where(sa.tuple_(*_ORDER) > sa.tuple_(*last))
    size = paging.page_size(request)
    rows = connection.execute(query.order_by(*_ORDER).limit(size + 1)).all()
    return tags_pb2.ListReviewQueueResponse(
        pending=[
            tags_pb2.PendingTag(id=row[0], tag=row[1], confidence=row[2]) for row in rows[:size]
        ],
        next_page_token=paging.make_token(list(rows[size - 1][2:])) if len(rows) > size else "",
    )


def store_verdicts(
    connection: sa.Connection, collection: Collection, request: tags_pb2.ReviewTagsRequest
) -> int:
    names = [clean_tag(verdict.tag, f"item {quote(verdict.id)}") for verdict in request.verdicts]
    tag_ids = ensure_tags(connection, collection, names)
    ids = item_ids(connection, collection, [verdict.id for verdict in request.verdicts])
    verdicts: dict[tuple[int, int], bool] = {}
    for verdict, name in zip(request.verdicts, names, strict=True):
        if verdict.id not in ids:
            raise missing_item(collection, verdict.id)
        if (
            verdicts.setdefault((ids[verdict.id], tag_ids[name]), verdict.accepted)
            != verdict.accepted
        ):
            raise InvalidArgument(
                f"item {quote(verdict.id)}: tag {quote(name)} is both accepted and rejected; "
                "keep one"
            )
    rows = [
        {
            "item_id": item_id,
            "tag_id": tag_id,
            "state": (TagState.ACCEPTED if accepted else TagState.REJECTED).value,
            "confidence": float(accepted),
            "position": 0,
        }
        for (item_id, tag_id), accepted in verdicts.items()
    ]
    insert_rows(connection, tag_assignments.insert().prefix_with("OR REPLACE"), rows)
    touch_items(connection, list(ids.values()), next_version(connection, collection))
    return len(rows)
