"""Updates that merge, and deletes, by ids or by a filter."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, TypedDict

from pathwood import queries, rules, wire
from pathwood.connection import Connection
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import Ids, as_ids, as_list
from pathwood.results import Updated
from pathwood.v1 import index_pb2
from pathwood.v1 import managing_pb2 as pb


class EditArguments(TypedDict, total=False):
    set_metadata: Mapping[str, Any] | None
    remove_metadata: str | Iterable[str] | None
    add_tags: str | Iterable[str] | None
    remove_tags: str | Iterable[str] | None


def choose(
    ids: Ids | None, filter: Mapping[str, Any] | None, everything: bool
) -> list[str] | pb.Selection:
    if (ids is not None) == (filter is not None or everything):
        raise InvalidArgument("say which items: give either ids, or a filter, or everything=True")
    if ids is not None:
        return list(dict.fromkeys(as_ids(ids)))
    return pb.Selection(filter=queries.pack_filter(filter), everything=everything)


def update(
    connection: Connection, name: str, chosen: list[str] | pb.Selection, edit: EditArguments
) -> Updated:
    queries.check_arguments(edit, EditArguments)
    keys, fields = as_list(edit.get("remove_metadata")), edit.get("set_metadata")
    for key in keys:
        if not isinstance(key, str):
            raise InvalidArgument(f"remove_metadata has {quote(key)}; keys must be text")
    request = partial(
        pb.UpdateItemsRequest,
        collection=name,
        set_metadata=None if fields is None else wire.pack_struct(fields, "set_metadata"),
        remove_metadata=keys,
        add_tags=[rules.clean_tag(tag, "add_tags") for tag in as_list(edit.get("add_tags"))],
        remove_tags=[
            rules.clean_tag(tag, "remove_tags") for tag in as_list(edit.get("remove_tags"))
        ],
    )
    send = connection.index.UpdateItems
    if isinstance(chosen, pb.Selection):
        replies = [send(request(selection=chosen))]
    else:
        batches = list(wire.slices(chosen))
        for some in batches[1:]:
            send(request(ids=some, validate_only=True))
        replies = [send(request(ids=some)) for some in batches]
    return Updated(sum(each.updated for each in replies), sum(each.unchanged for each in replies))


def delete(
    connection: Connection, name: str, chosen: list[str] | pb.Selection, *, missing_ok: bool
) -> int:
    if isinstance(chosen, pb.Selection):
        matching = pb.DeleteMatchingItemsRequest(collection=name, selection=chosen)
        return connection.index.DeleteMatchingItems(matching).count
    batches = list(wire.slices(chosen))
    request = partial(index_pb2.DeleteItemsRequest, collection=name, missing_ok=missing_ok)
    for some in batches[1:]:
        connection.index.DeleteItems(request(ids=some, validate_only=True))
    return sum(connection.index.DeleteItems(request(ids=some)).count for some in batches)
