"""Second names for collections. `find_collection` is what resolves them."""

import sqlalchemy as sa

from pathwood.errors import AlreadyExists, FailedPrecondition, NotFound, quote
from pathwood.v1 import managing_pb2 as pb
from pathwood_runtime import paging
from pathwood_runtime.catalog.collections import Collection, check_name, find_collection
from pathwood_runtime.catalog.schema import collection_aliases as aliases
from pathwood_runtime.catalog.schema import collections


def create_alias(connection: sa.Connection, request: pb.CreateAliasRequest) -> pb.Alias:
    name = request.alias
    check_name(name, "alias")
    if connection.scalar(sa.select(sa.exists().where(collections.c.name == name))):
        raise AlreadyExists(f"{quote(name)} is a collection's name; choose another for the alias")
    if connection.scalar(sa.select(sa.exists().where(aliases.c.name == name))):
        raise AlreadyExists(f"alias {quote(name)} already exists; repoint it, or choose another")
    target = find_collection(connection, request.collection)
    connection.execute(aliases.insert().values(name=name, collection_id=target.id))
    return pb.Alias(alias=name, collection=target.name)


def repoint_alias(connection: sa.Connection, request: pb.RepointAliasRequest) -> pb.Alias:
    target = find_collection(connection, request.collection)
    own = aliases.update().where(aliases.c.name == request.alias)
    if not connection.execute(own.values(collection_id=target.id)).rowcount:
        raise _missing(request.alias)
    return pb.Alias(alias=request.alias, collection=target.name)


def delete_alias(connection: sa.Connection, name: str) -> None:
    if not connection.execute(aliases.delete().where(aliases.c.name == name)).rowcount:
        raise _missing(name)


def list_aliases(
    connection: sa.Connection, request: pb.ListAliasesRequest
) -> pb.ListAliasesResponse:
    query = sa.select(aliases.c.id, aliases.c.name, collections.c.name).join(collections)
    if request.collection:
        query = query.where(collections.c.id == find_collection(connection, request.collection).id)
    rows, token = paging.select_page(connection, query, aliases.c.id, request)
    found = [pb.Alias(alias=alias, collection=collection) for _, alias, collection in rows]
    return pb.ListAliasesResponse(aliases=found, next_page_token=token)


def check_deletable(connection: sa.Connection, collection: Collection, asked_as: str) -> None:
    """Refuse a delete that may have meant an alias, or that would break an alias's users."""
    if asked_as != collection.name:
        raise FailedPrecondition(
            f"{quote(asked_as)} is an alias of collection {quote(collection.name)}; "
            "delete the alias, or give the collection's own name"
        )
    own = sa.select(aliases.c.name).where(aliases.c.collection_id == collection.id)
    if (alias := connection.scalar(own.order_by(aliases.c.id))) is not None:
        raise FailedPrecondition(
            f"alias {quote(alias)} points to collection {quote(collection.name)}; "
            "repoint or delete the alias first"
        )


def _missing(name: str) -> NotFound:
    return NotFound(f"alias {quote(name)} does not exist; check the name, or create it")
