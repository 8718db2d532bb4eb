"""Updates that merge into tags and metadata, and deletes by filter."""

from collections.abc import Sequence

import sqlalchemy as sa

from pathwood import rules, wire
from pathwood.errors import InvalidArgument, quote
from pathwood.v1 import index_pb2
from pathwood.v1 import managing_pb2 as pb
from pathwood_runtime.catalog.collections import Collection, find_collection
from pathwood_runtime.catalog.edits import Edit, edit_items
from pathwood_runtime.catalog.writes import delete_items
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.items.sweeps import Selector, Tally


def update_items(
    runtime: Runtime, selector: Selector, request: pb.UpdateItemsRequest
) -> pb.UpdateItemsResponse:
    limits = runtime.settings.item_limits
    edit = _read_edit(request, limits)

    def act(connection: sa.Connection, collection: Collection, names: Sequence[str]) -> int:
        return edit_items(
            connection, collection, names, edit, limits, validate_only=request.validate_only
        )

    def describe(done: Tally) -> pb.UpdateItemsResponse:
        return pb.UpdateItemsResponse(updated=done.changed, unchanged=done.matched - done.changed)

    def by_ids(connection: sa.Connection) -> pb.UpdateItemsResponse:
        collection, names = find_collection(connection, request.collection), request.ids[:]
        return describe(Tally(len(set(names)), act(connection, collection, names)))

    if not request.HasField("selection"):
        return runtime.catalog.write_once(request, pb.UpdateItemsResponse, by_ids)
    if request.ids:
        raise InvalidArgument('give ids or a filter, not both; a filter can name ids with "$id"')
    return selector.run(request, act, pb.UpdateItemsResponse, describe)


def delete_matching(selector: Selector, request: pb.DeleteMatchingItemsRequest) -> index_pb2.Count:
    return selector.run(
        request, delete_items, index_pb2.Count, lambda done: index_pb2.Count(count=done.changed)
    )


def _read_edit(request: pb.UpdateItemsRequest, limits: index_pb2.ItemLimits) -> Edit:
    edit = Edit(
        wire.unpack_struct(request.set_metadata),
        set(request.remove_metadata),
        rules.clean_tags(request.add_tags, "add_tags", limits),
        rules.clean_tags(request.remove_tags, "remove_tags", limits),
    )
    if not (edit.set_metadata or edit.remove_metadata or edit.add_tags or edit.remove_tags):
        raise InvalidArgument(
            "the update changes nothing; give metadata to set or remove, or tags to add or remove"
        )
    rules.metadata_json(edit.set_metadata, "set_metadata", limits)
    if both := edit.set_metadata.keys() & edit.remove_metadata:
        raise InvalidArgument(f"metadata key {quote(min(both))} is both set and removed; keep one")
    return edit
