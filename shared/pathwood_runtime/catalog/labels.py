"""Items whose class is known, as the input of a job."""

import sqlalchemy as sa

from pathwood.errors import FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.rules import clean_tag, tag_key
from pathwood.v1 import types_pb2
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.items import item_ids, missing_item
from pathwood_runtime.catalog.schema import items, tag_assignments, tags
from pathwood_runtime.catalog.tags import BY_PEOPLE, read_aliases, resolve_alias, subtree


def resolve_labels(
    connection: sa.Connection, collection: Collection, labels: types_pb2.Labels
) -> types_pb2.Labels:
    """The same labels, checked and with every item listed. Classes follow the rules for tags."""
    if not collection.dimensions:
        raise FailedPrecondition(
            f"collection {quote(collection.name)} holds tags alone, and no vectors to learn on"
        )
    classes = _classes_from_tags(connection, collection, labels)
    existing = item_ids(connection, collection, list(labels.items))
    spellings = {tag_key(label): label for label in classes.values()}
    for name, label in sorted(labels.items.items()):
        if name not in existing:
            raise missing_item(collection, name)
        cleaned = clean_tag(label, f"item {quote(name)}")
        classes[name] = spellings.setdefault(tag_key(cleaned), cleaned)
    if (count := len(set(classes.values()))) < 2:
        raise InvalidArgument(
            f"the labels name {count} classes; label at least one item in each of two or more"
        )
    return types_pb2.Labels(items=classes)


def check_classes_left(count: int) -> None:
    """For a job, whose labelled items may have been deleted since they were resolved."""
    if count < 2:
        raise FailedPrecondition(
            "so many labelled items were deleted that fewer than two classes are left; "
            "label others and start again"
        )


def _classes_from_tags(
    connection: sa.Connection, collection: Collection, labels: types_pb2.Labels
) -> dict[str, str]:
    carriers = (
        sa.select(items.c.name)
        .select_from(tag_assignments.join(items).join(tags))
        .where(tag_assignments.c.state.in_(BY_PEOPLE))
    )
    aliases = read_aliases(connection, collection)
    wanted = (resolve_alias(clean_tag(tag, "a class"), aliases) for tag in labels.tags)
    found: dict[str, set[str]] = {}
    for tag in {tag_key(each): each for each in wanted}.values():
        if not (names := connection.scalars(carriers.where(subtree(collection, tag))).all()):
            raise NotFound(f"no item has been given the tag {quote(tag)}; check its spelling")
        for name in names:
            found.setdefault(name, set()).add(tag)
    return {name: own.pop() for name, own in found.items() if len(own) == 1}
