"""Counting and editing a collection's tags. An edit of a tag covers the tags under it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa

from pathwood.errors import AlreadyExists, InvalidArgument, NotFound, quote
from pathwood.rules import LEVELS, ancestors, clean_tag, tag_key
from pathwood.v1 import tags_pb2
from pathwood_runtime.catalog.collections import Collection, next_tags_version
from pathwood_runtime.catalog.schema import items, tag_assignments, tags
from pathwood_runtime.catalog.tags import (
    BY_PEOPLE,
    CARRIED,
    TagState,
    blocked_keys,
    ensure_tags,
    is_blocked,
    read_aliases,
    resolve_alias,
    subtree,
    touch_items,
)

TagRow: TypeAlias = sa.Row[*tuple[Any, ...]]

# When two tags of one item become one, the state that is later here wins.
_PRECEDENCE = (
    TagState.MACHINE,
    TagState.ABSENT,
    TagState.REJECTED,
    TagState.GIVEN,
    TagState.ACCEPTED,
)


def list_tags(connection: sa.Connection, collection: Collection) -> list[tags_pb2.Tag]:
    rows = connection.execute(tags.select().where(tags.c.collection_id == collection.id)).all()
    counted = (
        sa.select(tag_assignments.c.tag_id, tag_assignments.c.state, sa.func.count())
        .join(tags)
        .where(tags.c.collection_id == collection.id, tag_assignments.c.state.in_(CARRIED))
        .group_by(tag_assignments.c.tag_id, tag_assignments.c.state)
    )
    counts: Counter[int] = Counter()
    machine: Counter[int] = Counter()
    for tag_id, state, count in connection.execute(counted):
        counts[tag_id] += count
        machine[tag_id] += count * (state == TagState.MACHINE)
    aliases: dict[int, list[str]] = {}
    for row in (each for each in rows if each.alias_of):
        aliases.setdefault(row.alias_of, []).append(row.name)
    entries = {
        row.key: tags_pb2.Tag(
            name=row.name,
            count=counts[row.id],
            machine_count=machine[row.id],
            aliases=sorted(aliases.get(row.id, ())),
        )
        for row in rows
        if counts[row.id] or row.blocked or row.listed or row.id in aliases
    }
    for key, name in {
        tag_key(above): above for entry in entries.values() for above in ancestors(entry.name)
    }.items():
        entry = entries.setdefault(key, tags_pb2.Tag(name=name))
        entry.count = _carriers(connection, collection, key, CARRIED)
        entry.machine_count = entry.count - _carriers(connection, collection, key, BY_PEOPLE)
    blocked = {row.key for row in rows if row.blocked}
    for entry in entries.values():
        entry.blocked = is_blocked(entry.name, blocked)
    return [entries[key] for key in sorted(entries, key=lambda key: key.split(LEVELS))]


def _carriers(
    connection: sa.Connection, collection: Collection, key: str, states: Sequence[str]
) -> int:
    query = sa.select(sa.func.count(tag_assignments.c.item_id.distinct())).where(
        tag_assignments.c.tag_id.in_(sa.select(tags.c.id).where(subtree(collection, key))),
        tag_assignments.c.state.in_(states),
    )
    return connection.execute(query).scalar_one()


class Editor:
    """Edits within one transaction."""

    def __init__(self, connection: sa.Connection, collection: Collection) -> None:
        self._connection = connection
        self._collection = collection
        self._version = next_tags_version(connection, collection)

    def apply(self, request: tags_pb2.EditVocabularyRequest) -> int:
        """Make one edit, and count the items that it changed."""
        names = [clean_tag(name, "the vocabulary") for name in request.tags]
        if not names:
            raise InvalidArgument("name at least one tag")
        match request.edit:
            case tags_pb2.VOCABULARY_EDIT_RENAME:
                if len(names) > 1:
                    raise InvalidArgument("rename one tag at a time; to join several, merge them")
                self._rename(names[0], clean_tag(request.target, "the new name"))
            case tags_pb2.VOCABULARY_EDIT_MERGE | tags_pb2.VOCABULARY_EDIT_ALIAS:
                for name in names:
                    self._merge(
                        name,
                        clean_tag(request.target, "the target"),
                        remember=request.edit == tags_pb2.VOCABULARY_EDIT_ALIAS,
                    )
            case tags_pb2.VOCABULARY_EDIT_UNALIAS:
                self._unset(names, tags.c.alias_of, None, "an alias")
            case tags_pb2.VOCABULARY_EDIT_UNBLOCK:
                aliases = read_aliases(self._connection, self._collection)
                self._unset(
                    [resolve_alias(name, aliases) for name in names],
                    tags.c.blocked,
                    False,
                    "blocked",
                )
            case tags_pb2.VOCABULARY_EDIT_BLOCK:
                self._set(names, blocked=True)
            case tags_pb2.VOCABULARY_EDIT_ADD:
                self._set(names, listed=True)
            case tags_pb2.VOCABULARY_EDIT_DELETE:
                self._delete(names)
            case _:
                raise InvalidArgument("say which edit to make")
        self._drop_blocked_machine_tags()
        changed = (items.c.collection_id == self._collection.id) & (
            items.c.version == self._version
        )
        return self._connection.execute(sa.select(sa.func.count()).where(changed)).scalar_one()

    def _rename(self, name: str, new_name: str) -> None:
        for row, renamed in self._moves(name, new_name):
            if (taken := self._find(renamed)) is not None and taken.id != row.id:
                if self._in_use(taken):
                    raise AlreadyExists(
                        f"tag {quote(taken.name)} already exists; merge the two instead"
                    )
                self._connection.execute(tags.delete().where(tags.c.id == taken.id))
            self._relabel(row, renamed)

    def _delete(self, names: Sequence[str]) -> None:
        for tag_id in {row.id for name in names for row, _ in self._moves(name, name)}:
            self._touch(tag_assignments.c.tag_id == tag_id)
            own = tags.delete().where(tags.c.collection_id == self._collection.id)
            self._connection.execute(own.where((tags.c.id == tag_id) | (tags.c.alias_of == tag_id)))

    def _merge(self, name: str, target: str, *, remember: bool) -> None:
        if remember:
            # A name may become an alias before anyone has used it, or change what it stands for.
            self._update(tags.c.key == tag_key(name), alias_of=None)
            ensure_tags(self._connection, self._collection, [name])
        for row, merged in self._moves(name, target, must_be_used=not remember):
            found = self._find(merged)
            if found is None:
                # Keeping the row keeps what the live model knows of it.
                self._relabel(row, merged)
                if remember:
                    alias = ensure_tags(self._connection, self._collection, [row.name])[row.name]
                    self._update(tags.c.id == alias, alias_of=row.id)
            elif (target_id := found.alias_of or found.id) != row.id:
                self._pour(row, target_id)
                if remember:
                    self._update(
                        tags.c.id == row.id, alias_of=target_id, blocked=False, listed=False
                    )
                elif not row.blocked:
                    self._connection.execute(tags.delete().where(tags.c.id == row.id))
            elif remember:
                raise InvalidArgument(
                    f"{quote(merged)} is, or stands for, {quote(row.name)} itself; "
                    "choose another target"
                )

    def _moves(
        self, name: str, target: str, *, must_be_used: bool = True
    ) -> list[tuple[TagRow, str]]:
        """Each tag at or under `name`, with the name that it has at or under `target`."""
        key = tag_key(name)
        if key in map(tag_key, ancestors(target)) and self._has_descendants(key):
            raise InvalidArgument(
                f"{quote(target)} lies under {quote(name)}, which has other tags under it; "
                "move those one by one"
            )
        found = tags.select().where(subtree(self._collection, key), tags.c.alias_of.is_(None))
        rows = self._connection.execute(found.order_by(sa.func.length(tags.c.key))).all()
        if must_be_used and not (rows := [row for row in rows if self._in_use(row)]):
            raise NotFound(
                f"there is no tag {quote(name)}; `pathwood tags list` shows those that exist"
            )
        depth = name.count(LEVELS) + 1
        return [
            (row, clean_tag(LEVELS.join([target, *row.name.split(LEVELS)[depth:]]), "the new name"))
            for row in rows
        ]

    def _has_descendants(self, key: str) -> bool:
        under = tags.select().where(subtree(self._collection, key), tags.c.key != key)
        return any(map(self._in_use, self._connection.execute(under).all()))

    def _pour(self, source: TagRow, target_id: int) -> None:
        """Move a tag's assignments and aliases to another."""
        own, other = tag_assignments, tag_assignments.alias()
        self._touch(own.c.tag_id == source.id)

        def strength(table: sa.FromClause) -> sa.ColumnElement[Any]:
            return (
                sa.case({state: at for at, state in enumerate(_PRECEDENCE)}, value=table.c.state)
                * 2
                + table.c.confidence
            )

        rival = sa.exists().where(other.c.item_id == own.c.item_id)
        stronger = rival.where(other.c.tag_id == source.id, strength(other) > strength(own))
        self._connection.execute(own.delete().where(own.c.tag_id == target_id, stronger))
        self._connection.execute(
            own.delete().where(own.c.tag_id == source.id, rival.where(other.c.tag_id == target_id))
        )
        self._connection.execute(
            own.update().where(own.c.tag_id == source.id).values(tag_id=target_id)
        )
        self._update(tags.c.alias_of == source.id, alias_of=target_id)

    def _relabel(self, row: TagRow, name: str) -> None:
        self._update(tags.c.id == row.id, name=name, key=tag_key(name))
        self._touch(tag_assignments.c.tag_id == row.id)

    def _set(self, names: Sequence[str], **flags: bool) -> None:
        for tag_id in ensure_tags(self._connection, self._collection, names).values():
            self._update(tags.c.id == tag_id, **flags)

    def _unset(
        self, names: Sequence[str], column: sa.Column[Any], value: object, being: str
    ) -> None:
        for name in names:
            marked = subtree(self._collection, name) & (column > 0)
            if not self._update(marked, **{column.name: value}):
                raise NotFound(
                    f"{quote(name)} is not itself {being}; `pathwood tags list` shows what is"
                )

    def _drop_blocked_machine_tags(self) -> None:
        for key in blocked_keys(self._connection, self._collection):
            under = sa.select(tags.c.id).where(subtree(self._collection, key))
            unwanted = tag_assignments.c.tag_id.in_(under) & (
                tag_assignments.c.state == TagState.MACHINE
            )
            self._touch(unwanted)
            self._connection.execute(tag_assignments.delete().where(unwanted))

    def _find(self, name: str) -> TagRow | None:
        own = tags.select().where(tags.c.collection_id == self._collection.id)
        return self._connection.execute(own.where(tags.c.key == tag_key(name))).first()

    def _in_use(self, row: TagRow) -> bool:
        assigned = sa.exists().where(tag_assignments.c.tag_id == row.id)
        aliased = sa.exists().where(
            tags.c.collection_id == row.collection_id, tags.c.alias_of == row.id
        )
        return bool(
            row.alias_of
            or row.blocked
            or row.listed
            or self._connection.scalar(sa.select(assigned | aliased))
        )

    def _update(self, which: sa.ColumnElement[bool], **values: object) -> int:
        own = tags.update().where(tags.c.collection_id == self._collection.id, which)
        return self._connection.execute(own.values(**values)).rowcount

    def _touch(self, assignments: sa.ColumnElement[bool]) -> None:
        touch_items(
            self._connection, sa.select(tag_assignments.c.item_id).where(assignments), self._version
        )
