"""Sending a table of tags: match its ids, then send batches of the sound items."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pathwood import rules, wire
from pathwood.connection import Connection
from pathwood.errors import InvalidArgument, quote
from pathwood.results import Outcome
from pathwood.tables import IdMatcher, WeightedTags
from pathwood.v1 import index_pb2, tags_pb2

_BATCH_ITEMS = 5000


@dataclass(slots=True)
class Imported:
    """Counts of items, and of the table's rows that named none."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    unmatched_rows: int = 0
    unmatched: list[str] = field(default_factory=list)
    """The ids in those rows."""
    failures: list[Outcome] = field(default_factory=list)
    """Items with a bad row, which keep the tags that they had."""


def import_tags(
    connection: Connection,
    collection: index_pb2.Collection,
    table: WeightedTags,
    *,
    create_items: bool | None,
) -> Imported:
    if create_items and collection.dimensions:
        raise InvalidArgument(
            f"items of collection {quote(collection.name)} need vectors, so a table of tags cannot "
            "create them; add the items first"
        )
    listing = tags_pb2.ExportTagsRequest(collection=collection.name, ids_only=True)
    existing = {item.id for reply in connection.tags.ExportTags(listing) for item in reply.items}
    if create_items is None:
        create_items = not existing and not collection.dimensions
    matcher, done = IdMatcher(existing), Imported()
    by_item: dict[str, Mapping[str, float]] = {}
    for table_id, tags in table.tags.items():
        item_id = matcher.match(table_id) or (table_id if create_items else None)
        if table_id in table.problems:
            done.failures.append(Outcome(table_id, "failed", str(table.problems[table_id])))
        elif item_id is None:
            done.unmatched.append(table_id)
            done.unmatched_rows += table.rows[table_id]
        else:
            by_item[item_id] = {**by_item[item_id], **tags} if item_id in by_item else tags
    for batch in _batches(collection, by_item, done.failures):
        reply = connection.tags.ImportTags(batch)
        done.added += reply.added
        done.updated += reply.updated
        done.unchanged += reply.unchanged
    return done


def _batches(
    collection: index_pb2.Collection,
    by_item: Mapping[str, Mapping[str, float]],
    failures: list[Outcome],
) -> Iterator[tags_pb2.ImportTagsRequest]:
    limits = collection.limits
    request, size = tags_pb2.ImportTagsRequest(collection=collection.name), 0
    for item_id, given in by_item.items():
        try:
            rules.check_id(item_id)
            tags = rules.clean_weighted_tags(given.items(), f"item {quote(item_id)}", limits)
        except InvalidArgument as error:
            failures.append(Outcome(item_id, "failed", str(error)))
            continue
        size += request.items.add(id=item_id, tags=tags, confidences=tags.values()).ByteSize()
        if size >= wire.MESSAGE_BYTES or len(request.items) == _BATCH_ITEMS:
            yield request
            request, size = tags_pb2.ImportTagsRequest(collection=collection.name), 0
    if request.items:
        yield request
