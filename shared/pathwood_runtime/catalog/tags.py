"""Tags and their assignments to items."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from pathwood.rules import tag_key
from pathwood_runtime.catalog.collections import Collection, next_version
from pathwood_runtime.catalog.schema import items, tag_assignments, tags
from pathwood_runtime.database import insert_rows, slices


class TagState(StrEnum):
    GIVEN = "given"
    MACHINE = "machine"
    ACCEPTED = "accepted"
    """A suggestion that a person confirmed."""
    REJECTED = "rejected"
    """A suggestion that a person turned down. The item does not carry it."""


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
    query = (
        sa.select(tag_assignments.c.item_id, tags.c.name, *tag_assignments.c["state", "confidence"])
        .join(tags)
        .order_by(
            tag_assignments.c.item_id,
            tag_assignments.c.state != TagState.GIVEN,
            tag_assignments.c.position,
            tag_assignments.c.confidence.desc(),
        )
    )
    found: dict[int, list[Assignment]] = {}
    for some in slices(item_ids):
        rows = connection.execute(query.where(tag_assignments.c.item_id.in_(some)))
        for item_id, tag, state, confidence in rows.all():
            found.setdefault(item_id, []).append(Assignment(tag, state, confidence))
    return found


def ensure_tags(
    connection: sa.Connection, collection: Collection, names: Iterable[str]
) -> dict[str, int]:
    """The id for each name. A tag that is new takes the first of its spellings."""
    keys = {name: tag_key(name) for name in dict.fromkeys(names)}
    known = sa.select(tags.c.key, tags.c.id).where(tags.c.collection_id == collection.id)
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
    connection: sa.Connection, collection: Collection, given: Mapping[int, Sequence[str]]
) -> None:
    """Set these items' given tags. A person's word also replaces any other state of that tag."""
    ids = ensure_tags(connection, collection, (name for names in given.values() for name in names))
    for some in slices(list(given)):
        connection.execute(
            tag_assignments.delete().where(
                tag_assignments.c.item_id.in_(some), tag_assignments.c.state == TagState.GIVEN
            )
        )
    alike = {"state": TagState.GIVEN.value, "confidence": 1.0}
    rows = [
        {"item_id": item_id, "tag_id": ids[name], "position": position, **alike}
        for item_id, names in given.items()
        for position, name in enumerate(names)
    ]
    insert_rows(connection, tag_assignments.insert().prefix_with("OR REPLACE"), rows)


def add_machine_tags(
    connection: sa.Connection, collection: Collection, new: Sequence[MachineTag], job_id: int
) -> None:
    """Add assignments that do not exist yet in any state."""
    if not new:
        return
    ids = ensure_tags(connection, collection, (each.tag for each in new))
    connection.execute(
        tag_assignments.insert().values(state=TagState.MACHINE, position=0, origin=job_id),
        [
            {"item_id": item_id, "tag_id": ids[tag], "confidence": confidence}
            for item_id, tag, confidence in new
        ],
    )
    version = next_version(connection, collection)
    for some in slices(sorted({each.item_id for each in new})):
        connection.execute(items.update().where(items.c.id.in_(some)).values(version=version))


def remove_machine_tags(connection: sa.Connection, collection: Collection, job_id: int) -> int:
    """Take back what one job wrote and nobody has confirmed since, and count it."""
    written = (tag_assignments.c.origin == job_id) & (tag_assignments.c.state == TagState.MACHINE)
    carriers = sa.select(tag_assignments.c.item_id).where(written)
    if not connection.scalar(sa.select(carriers.exists())):
        return 0
    version = next_version(connection, collection)
    connection.execute(items.update().where(items.c.id.in_(carriers)).values(version=version))
    return connection.execute(tag_assignments.delete().where(written)).rowcount
