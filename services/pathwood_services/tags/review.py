"""The queue of machine tags, and people's verdicts."""

from collections.abc import Sequence

import sqlalchemy as sa

from pathwood.errors import InvalidArgument, quote
from pathwood.rules import ancestors, clean_tag, tag_key
from pathwood.v1 import tags_pb2
from pathwood_runtime import paging
from pathwood_runtime.catalog.collections import Collection, next_version
from pathwood_runtime.catalog.items import check_found, item_ids
from pathwood_runtime.catalog.schema import items, jobs, tag_assignments, tags
from pathwood_runtime.catalog.tags import (
    CARRIED,
    TagState,
    assignments_of,
    ensure_tags,
    read_aliases,
    resolve_alias,
    subtree,
    touch_items,
)
from pathwood_runtime.database import insert_rows

_ORDER = tag_assignments.c["confidence", "item_id", "tag_id"]


def read_queue(
    connection: sa.Connection, collection: Collection, request: tags_pb2.ListReviewQueueRequest
) -> tags_pb2.ListReviewQueueResponse:
    query = (
        sa.select(items.c.name, tags.c.name, *_ORDER, jobs.c.name)
        .select_from(tag_assignments.join(items).join(tags))
        .outerjoin(jobs, jobs.c.id == tag_assignments.c.origin)
        # Adding 0 makes SQLite walk the queue in order, and not gather and sort all of it.
        .where(tags.c.collection_id + 0 == collection.id, tag_assignments.c.origin.is_not(None))
    )
    if request.tag:
        tag = resolve_alias(request.tag, read_aliases(connection, collection))
        query = query.where(subtree(collection, tag))
    total = 0
    if (last := paging.read_token(request, list)) is None:
        total = connection.execute(query.with_only_columns(sa.func.count())).scalar_one()
    else:
        if list(map(type, last)) != [float, int, int]:
            raise paging.foreign_token(request)
        query = query.where(sa.tuple_(*_ORDER) > sa.tuple_(*last))
    size = paging.page_size(request)
    rows = connection.execute(query.order_by(*_ORDER).limit(size + 1)).all()
    return tags_pb2.ListReviewQueueResponse(
        pending=[
            tags_pb2.PendingTag(id=row[0], tag=row[1], confidence=row[2], job=row[5])
            for row in rows[:size]
        ],
        next_page_token=paging.make_token(list(rows[size - 1][2:5])) if len(rows) > size else "",
        total=total,
    )


def store_verdicts(
    connection: sa.Connection, collection: Collection, request: tags_pb2.ReviewTagsRequest
) -> int:
    aliases = read_aliases(connection, collection)
    names = [
        resolve_alias(clean_tag(verdict.tag, f"item {quote(verdict.id)}"), aliases)
        for verdict in request.verdicts
    ]
    tag_ids = ensure_tags(connection, collection, names)
    asked = [verdict.id for verdict in request.verdicts]
    check_found(collection, asked, ids := item_ids(connection, collection, asked))
    verdicts: dict[tuple[int, int], bool] = {}
    for verdict, name in zip(request.verdicts, names, strict=True):
        if (
            verdicts.setdefault((ids[verdict.id], tag_ids[name]), verdict.accepted)
            != verdict.accepted
        ):
            raise InvalidArgument(
                f"item {quote(verdict.id)}: tag {quote(name)} is both accepted and rejected; "
                "keep one"
            )
    rejections = [
        (ids[each.id], name)
        for each, name in zip(request.verdicts, names, strict=True)
        if not each.accepted
    ]
    settled = dict.fromkeys(_carried_under(connection, collection, rejections), False) | verdicts
    rows = [
        {
            "item_id": item_id,
            "tag_id": tag_id,
            "state": (TagState.ACCEPTED if accepted else TagState.REJECTED).value,
            "confidence": float(accepted),
            "position": 0,
        }
        for (item_id, tag_id), accepted in settled.items()
    ]
    insert_rows(connection, tag_assignments, rows, replace=True)
    touch_items(connection, list(ids.values()), next_version(connection, collection))
    return len(verdicts)


def reopen(
    connection: sa.Connection, collection: Collection, entries: Sequence[tags_pb2.PendingTag]
) -> int:
    """Make machine tags of judged ones again, and count them."""
    asked = [entry.id for entry in entries]
    check_found(collection, asked, ids := item_ids(connection, collection, asked))
    reopened = []
    for entry in entries:
        if not 0 <= entry.confidence <= 1:
            raise InvalidArgument(
                f"item {quote(entry.id)}: the confidence is {entry.confidence:g}; "
                "give the one that the queue had"
            )
        tag = sa.select(tags.c.id).filter_by(collection_id=collection.id, key=tag_key(entry.tag))
        job = sa.select(jobs.c.id).filter_by(collection_id=collection.id, name=entry.job)
        judged = tag_assignments.update().where(
            tag_assignments.c.item_id == ids[entry.id],
            tag_assignments.c.tag_id.in_(tag),
            tag_assignments.c.state.in_([TagState.ACCEPTED, TagState.REJECTED]),
        )
        pending = judged.values(
            state=TagState.MACHINE.value,
            confidence=entry.confidence,
            origin=sa.func.coalesce(job.scalar_subquery(), 0),
        )
        if connection.execute(pending).rowcount:
            reopened.append(ids[entry.id])
    if reopened:
        touch_items(connection, reopened, next_version(connection, collection))
    return len(reopened)


def _carried_under(
    connection: sa.Connection, collection: Collection, levels: Sequence[tuple[int, str]]
) -> list[tuple[int, int]]:
    """The item and tag ids of whatever these items carry under these levels."""
    rejected = {(item_id, tag_key(level)) for item_id, level in levels}
    under = [
        (item_id, tag)
        for item_id, assigned in assignments_of(
            connection, sorted({item_id for item_id, _ in levels})
        ).items()
        for tag, state, _ in assigned
        if state in CARRIED
        and any((item_id, tag_key(above)) in rejected for above in ancestors(tag))
    ]
    tag_ids = ensure_tags(connection, collection, (tag for _, tag in under))
    return [(item_id, tag_ids[tag]) for item_id, tag in under]
