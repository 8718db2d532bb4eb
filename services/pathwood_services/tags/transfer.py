"""Tags in and out of the catalog, in bulk."""

from collections.abc import Iterator

import sqlalchemy as sa

from pathwood import rules, wire
from pathwood.errors import InvalidArgument, quote
from pathwood.v1 import index_pb2, tags_pb2
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.items import check_found, item_ids
from pathwood_runtime.catalog.schema import items
from pathwood_runtime.catalog.tags import TagState, assignments_of
from pathwood_runtime.catalog.writes import Change, Writer, tally, write_items

_BATCH = 5000
_STATES = {
    TagState.GIVEN.value: tags_pb2.TAG_STATE_GIVEN,
    TagState.MACHINE.value: tags_pb2.TAG_STATE_MACHINE,
    TagState.ACCEPTED.value: tags_pb2.TAG_STATE_ACCEPTED,
    TagState.REJECTED.value: tags_pb2.TAG_STATE_REJECTED,
    TagState.ABSENT.value: tags_pb2.TAG_STATE_REJECTED,
}


def read_import(request: tags_pb2.ImportTagsRequest, limits: index_pb2.ItemLimits) -> list[Change]:
    rules.check_distinct(item.id for item in request.items)
    changes = []
    for item in request.items:
        rules.check_id(item.id)
        subject, names = f"item {quote(item.id)}", item.tags[:]
        confidences = item.confidences[:] or [1.0] * len(names)
        if len(confidences) != len(names):
            raise InvalidArgument(
                f"{subject} has {len(names)} tags but {len(confidences)} confidences"
            )
        changes.append(
            Change(
                item.id,
                tags=rules.clean_weighted_tags(
                    zip(names, confidences, strict=True), subject, limits
                ),
            )
        )
    return changes


def import_tags(
    connection: sa.Connection, collection: Collection, changes: list[Change]
) -> index_pb2.UpsertItemsResponse:
    if collection.dimensions:
        names = [change.name for change in changes]
        check_found(collection, names, item_ids(connection, collection, names))
    return tally(write_items(connection, collection, changes, Writer.IMPORT))


def export_tags(
    connection: sa.Connection, collection: Collection, *, ids_only: bool
) -> Iterator[tags_pb2.ExportTagsResponse]:
    own = sa.select(items.c.id, items.c.name).where(items.c.collection_id == collection.id)
    for rows in connection.execute(own.order_by(items.c.name)).partitions(_BATCH):
        assigned = {} if ids_only else assignments_of(connection, [row[0] for row in rows])
        reply, size = tags_pb2.ExportTagsResponse(), 0
        for item_id, name in rows:
            item = reply.items.add(id=name)
            if item_id in assigned:
                names, states, confidences = zip(*assigned[item_id], strict=True)
                item.tags.extend(names)
                item.confidences.extend(confidences)
                item.states.extend([_STATES[state] for state in states])
            if (size := size + item.ByteSize()) >= wire.MESSAGE_BYTES:
                yield reply
                reply, size = tags_pb2.ExportTagsResponse(), 0
        yield reply
