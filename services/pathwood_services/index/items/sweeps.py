"""Acting on the items that match a filter, in transactions of bounded size.

The matches are taken from one snapshot. An item that has not been written since still matches.
Any other is tested again while its batch holds the write lock, so that nothing can change between
the test and the commit.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sqlalchemy as sa
from google.protobuf import struct_pb2

from pathwood import wire
from pathwood.errors import DeadlineExceeded, InvalidArgument, NotFound, Unavailable, quote
from pathwood.v1 import managing_pb2
from pathwood_runtime import calls
from pathwood_runtime.catalog.collections import Collection, collection_by_id
from pathwood_runtime.catalog.items import count_unwritten
from pathwood_runtime.database import Reply
from pathwood_runtime.runtime import Runtime
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.queries.filters import matching
from pathwood_services.index.replication.replicas import Replicas
from pathwood_services.index.replication.snapshot import Snapshot

Action: TypeAlias = Callable[[sa.Connection, Collection, Sequence[str]], int]
"""Acts on items that exist, and counts those that it changed."""
Request: TypeAlias = managing_pb2.UpdateItemsRequest | managing_pb2.DeleteMatchingItemsRequest

_BATCH = 2000


class Tally(NamedTuple):
    matched: int = 0
    changed: int = 0


class Selector:
    def __init__(self, runtime: Runtime, replicas: Replicas) -> None:
        self._runtime, self._replicas = runtime, replicas

    def run(
        self,
        request: Request,
        act: Action,
        reply_type: type[Reply],
        describe: Callable[[Tally], Reply],
    ) -> Reply:
        """The reply commits with the last batch, so a repeat either gets it or does the rest."""
        catalog, conditions = self._runtime.catalog, request.selection.filter
        with catalog.read() as connection:
            if (earlier := catalog.earlier_reply(connection, request, reply_type)) is not None:
                return earlier
        snapshot = self._snapshot_of(request.collection)
        rows = self._matching(snapshot, conditions).rows
        seen, done = snapshot.collection, Tally()
        if not request.selection.everything and _is_vacuous(wire.unpack_struct(conditions)):
            raise InvalidArgument(
                "the filter sets no condition, so it matches every item of collection "
                f'{quote(seen.name)}; give a condition, or ask for "everything" if you mean that'
            )

        def apply(connection: sa.Connection, names: Sequence[str]) -> Tally:
            if not _is_untouched(connection, seen, names):
                names = self._still_matching(seen, conditions, names)
            try:
                changed = act(connection, seen, names)
            except InvalidArgument as error:
                if not done.changed:
                    raise
                raise type(error)(f"{error} ({done.changed} items have been changed)") from None
            return Tally(done.matched + len(names), done.changed + changed)

        *batches, last = np.split(rows, range(_BATCH, len(rows), _BATCH))
        for batch in batches:
            names = self._prepare(seen, snapshot.names_of(batch), done)
            with catalog.write() as connection:
                done = apply(connection, names)
        names = self._prepare(seen, snapshot.names_of(last), done)
        return catalog.write_once(request, reply_type, lambda own: describe(apply(own, names)))

    def _prepare(self, seen: Collection, names: Sequence[str], done: Tally) -> Sequence[str]:
        """What comes before a batch takes the lock. It also gives other writers their turn."""
        progress = f"after {done.changed} items were changed; send the call again for the rest"
        if self._runtime.stopping.is_set():
            raise Unavailable(f"the server began to stop {progress}")
        if (left := calls.seconds_left()) is not None and left <= 0:
            raise DeadlineExceeded(f"the deadline passed {progress}")
        with self._runtime.catalog.read() as connection:
            untouched = _is_untouched(connection, seen, names)
        if not untouched:
            # Catching up now leaves little of it to do under the lock.
            self._snapshot_of(seen.name)
        return names

    def _still_matching(
        self, seen: Collection, conditions: struct_pb2.Struct, names: Sequence[str]
    ) -> Sequence[str]:
        latest = self._snapshot_of(seen.name)
        if latest.collection.id != seen.id:
            raise NotFound(f"collection {quote(seen.name)} has been deleted")
        named = self._matching(latest, wire.pack_struct({"$id": {"$in": names}}, "the batch"))
        return latest.names_of((named & self._matching(latest, conditions)).rows)

    def _snapshot_of(self, name: str) -> Snapshot:
        """With every committed write, acknowledged or not."""
        collection = self._runtime.collection(name)
        return self._replicas[collection].caught_up(collection.version)

    def _matching(self, snapshot: Snapshot, conditions: struct_pb2.Struct) -> Selection:
        return matching(snapshot, conditions, self._runtime.settings.max_filter_depth)


def _is_untouched(connection: sa.Connection, seen: Collection, names: Sequence[str]) -> bool:
    # An edit of the vocabulary can change what a filter means without writing any item.
    same_vocabulary = collection_by_id(connection, seen.id).tags_version == seen.tags_version
    return same_vocabulary and count_unwritten(connection, seen, names) == len(names)


def _is_vacuous(conditions: Mapping[str, Any]) -> bool:
    """Whether a valid filter matches anything at all, as one built from an empty list may."""

    def always_holds(key: str, value: Any) -> bool:
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(map(_is_vacuous, value))
        if key == "$not":
            return all(test == {"$in": []} for test in value.values()) and bool(value)
        return isinstance(value, dict) and all(
            name in ("$all", "$nin") and not operand for name, operand in value.items()
        )

    return all(always_holds(key, value) for key, value in conditions.items())
