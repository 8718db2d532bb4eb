"""Tags and their assignments to items."""

import functools
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence, Set
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from pathwood.rules import LEVELS, ancestors, tag_key
from pathwood.wire import slices
from pathwood_runtime.catalog.collections import Collection, next_version
from pathwood_runtime.catalog.schema import items, tag_assignments, tags
from pathwood_runtime.database import Lookup, insert_columns, insert_rows, listed


class TagState(StrEnum):
    GIVEN = "given"
    MACHINE = "machine"
    ACCEPTED = "accepted"
    """A suggestion that a person confirmed."""
    REJECTED = "rejected"
    """A suggestion that a person turned down. The item does not carry it."""
    ABSENT = "absent"
    """Given with a confidence of 0. Unlike a rejection, the next import replaces it."""


SUPPLIED = (TagState.GIVEN, TagState.ABSENT)
BY_PEOPLE = (TagState.GIVEN, TagState.ACCEPTED)
CARRIED = (*BY_PEOPLE, TagState.MACHINE)

_IN_ORDER = (
    sa.select(
        tag_assignments.c.item_id,
        tags.c.name,
        tag_assignments.c.state,
        # SQLite's JSON would round a number to 15 digits, and `quote` keeps them all.
        sa.case(
            (tag_assignments.c.confidence == 1, "1"),
            else_=sa.func.quote(tag_assignments.c.confidence),
        ).label("confidence"),
    )
    .join(tags)
    .where(tag_assignments.c.item_id.in_(listed("items")))
    .order_by(
        tag_assignments.c.item_id,
        sa.and_(*(tag_assignments.c.state != state.value for state in SUPPLIED)),
        tag_assignments.c.position,
        tag_assignments.c.confidence.desc(),
    )
    .subquery()
)
# As one row, since fetching each further row gives the GIL up and waits for it again.
_TARGET = tags.alias()
_ALIASES = Lookup(
    sa.select(tags.c.key, _TARGET.c.name)
    .join(_TARGET, tags.c.alias_of == _TARGET.c.id)
    .where(tags.c.collection_id == sa.bindparam("collection"), tags.c.alias_of > 0)
)
_ASSIGNMENTS = Lookup(sa.select(*map(sa.func.json_group_array, _IN_ORDER.c)))
_CLEAR_SUPPLIED = tag_assignments.delete().where(
    tag_assignments.c.state.in_(SUPPLIED), tag_assignments.c.item_id.in_(listed("items"))
)


class Assignment(NamedTuple):
    tag: str
    state: str
    confidence: float


class MachineTag(NamedTuple):
    item_id: int
    tag: str
    confidence: float


def assignments_of(
    connection: sa.Connection, item_ids: Sequence[int]
) -> dict[int, list[Assignment]]:
    """Each item's assignments in every state: given tags in their order, then the others."""
    [columns] = _ASSIGNMENTS.rows(connection, items=json.dumps(item_ids))
    owners, *fields = map(json.loads, columns)
    found: dict[int, list[Assignment]] = {}
    for item_id, assignment in zip(owners, map(_assignment, *fields), strict=True):
        found.setdefault(item_id, []).append(assignment)
    return found


@functools.lru_cache(1 << 14)
def _assignment(tag: str, state: str, confidence: str) -> Assignment:
    return Assignment(tag, state, float(confidence))


def read_aliases(connection: sa.Connection, collection: Collection) -> dict[str, str]:
    """The tag that each alias stands for, by the alias's key."""
    return dict(_ALIASES.rows(connection, collection=collection.id))


def resolve_alias(tag: str, aliases: Mapping[str, str]) -> str:
    """The tag that a name stands for. An alias of a level also stands in the tags under it."""
    for name in (tag, *ancestors(tag)[::-1]) if aliases else ():
        if (meant := aliases.get(tag_key(name))) is not None:
            return LEVELS.join([meant, *tag.split(LEVELS)[name.count(LEVELS) + 1 :]])
    return tag


def subtree(collection: Collection, tag: str) -> sa.ColumnElement[bool]:
    """The condition on `tags` for a tag and all under it."""
    key = tag_key(tag)
    # A range, which the index serves, and in which no character is special.
    start, end = key + LEVELS, key + chr(ord(LEVELS) + 1)
    within = (
        (tags.c.key >= key) & (tags.c.key < end) & ((tags.c.key == key) | (tags.c.key >= start))
    )
    return (tags.c.collection_id == collection.id) & within


def ensure_tags(
    connection: sa.Connection, collection: Collection, names: Iterable[str]
) -> dict[str, int]:
    """The id that each name stands for. A tag that is new takes the first of its spellings."""
    keys = {name: tag_key(name) for name in dict.fromkeys(names)}
    meant = sa.func.coalesce(tags.c.alias_of, tags.c.id)
    known = sa.select(tags.c.key, meant).where(tags.c.collection_id == collection.id)
    ids: dict[str, int] = {}
    for some in slices(list(keys.values())):
        ids.update(connection.execute(known.where(tags.c.key.in_(some))).all())
    spellings = {key: name for name, key in reversed(keys.items()) if key not in ids}
    if spellings:
        new = [
            {"collection_id": collection.id, "key": key, "name": name}
            for key, name in spellings.items()
        ]
        ids.update(connection.execute(tags.insert().returning(tags.c.key, tags.c.id), new).all())
    return {name: ids[key] for name, key in keys.items()}


def replace_given_tags(
    connection: sa.Connection, collection: Collection, given: Mapping[int, Mapping[str, float]]
) -> None:
    """Set these items' given tags, with confidences. Each replaces any other state of that tag."""
    if not given:
        return
    names = list(itertools.chain.from_iterable(given.values()))
    ids = ensure_tags(connection, collection, names)
    connection.execute(_CLEAR_SUPPLIED, {"items": json.dumps(list(given))})
    states = (TagState.ABSENT.value, TagState.GIVEN.value)
    confidences = [confidence for own in given.values() for confidence in own.values()]
    columns: dict[str, Sequence[object]] = {
        "item_id": [item_id for item_id, own in given.items() for _ in own],
        "tag_id": [ids[name] for name in names],
        "position": [position for own in given.values() for position in range(len(own))],
        "state": [states[confidence > 0] for confidence in confidences],
        "confidence": confidences,
    }
    insert_columns(connection, tag_assignments, columns, replace=True)


def touch_items(
    connection: sa.Connection, item_ids: Sequence[int] | sa.Select[int], version: int
) -> int:
    """Tell replicas that these items' tags have changed, and count them."""
    touched = items.update().values(version=version)
    parts = [item_ids] if isinstance(item_ids, sa.Select) else slices(item_ids)
    return sum(connection.execute(touched.where(items.c.id.in_(some))).rowcount for some in parts)


def add_machine_tags(
    connection: sa.Connection, collection: Collection, new: Sequence[MachineTag], job_id: int
) -> None:
    """Add assignments that do not exist yet in any state."""
    if not new:
        return
    ids = ensure_tags(connection, collection, (each.tag for each in new))
    alike = {"state": TagState.MACHINE.value, "position": 0, "origin": job_id}
    rows = [
        {"item_id": item_id, "tag_id": ids[tag], "confidence": confidence, **alike}
        for item_id, tag, confidence in new
    ]
    insert_rows(connection, tag_assignments, rows)
    touch_items(
        connection, sorted({each.item_id for each in new}), next_version(connection, collection)
    )


def remove_machine_tags(connection: sa.Connection, collection: Collection, job_id: int) -> int:
    """Take back what one job wrote and nobody has judged since, and count it."""
    written = tag_assignments.c.origin == job_id
    carriers = sa.select(tag_assignments.c.item_id).where(written)
    if not connection.scalar(sa.select(carriers.exists())):
        return 0
    touch_items(connection, carriers, next_version(connection, collection))
    return connection.execute(tag_assignments.delete().where(written)).rowcount


def blocked_keys(connection: sa.Connection, collection: Collection) -> set[str]:
    query = sa.select(tags.c.key).where(tags.c.collection_id == collection.id, tags.c.blocked)
    return set(connection.scalars(query))


def is_blocked(tag: str, blocked: Set[str]) -> bool:
    """Blocking a level of a hierarchy blocks all that is under it."""
    return bool(blocked) and not blocked.isdisjoint(map(tag_key, [tag, *ancestors(tag)]))
