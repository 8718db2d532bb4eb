"""What a simulated user knows: each item's class, and which items carry each tag."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Self

import numpy as np

from pathwood import Collection, InvalidArgument
from pathwood.errors import quote
from pathwood.tables import IdMatcher

SMALLEST_CLASS = 20


@dataclass(frozen=True)
class Query:
    """The items that a user wants, and the example or words that the search starts from."""

    wanted: Set[str]
    item: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class Truth:
    members: Mapping[str, Set[str]]
    """The items of each class."""
    carriers: Mapping[str, Set[str]]
    """The items that carry each tag."""
    unlabelled: int = 0
    """How many items have no class. No query wants them."""
    unmatched: int = 0
    """How many labels name no item."""

    @classmethod
    def read(cls, collection: Collection, labels: Mapping[str, str]) -> Self:
        """`labels` gives classes by id. As in any table, an id may lack its suffix."""
        tags = {item.id: item.tags for item in collection.items()}
        matched, unmatched = IdMatcher(tags).match_all(labels)
        if not matched:
            raise InvalidArgument(
                f"no label names an item of collection {quote(collection.name)}; "
                "use the items' ids, with or without their suffixes"
            )
        classes: dict[str, str] = {}
        for table_id, item in matched.items():
            if classes.setdefault(item, labels[table_id]) != labels[table_id]:
                raise InvalidArgument(f"item {quote(item)} has more than one class; keep one")
        return cls(
            _group((label, item) for item, label in classes.items()),
            _group((tag, item) for item, own in tags.items() for tag in own),
            len(tags) - len(classes),
            len(unmatched),
        )

    def queries(self, count: int, seed: int = 0) -> list[Query]:
        """Up to `count` distinct items from large enough classes. A shorter draw is a prefix."""
        wanted = {
            item: members
            for members in self.members.values()
            if len(members) >= SMALLEST_CLASS
            for item in members
        }
        if not wanted:
            raise InvalidArgument(
                f"no class has the {SMALLEST_CLASS} items that a query needs; label more items"
            )
        items = sorted(wanted)
        drawn = np.random.default_rng(seed).permutation(len(items))[:count]
        return [Query(wanted[items[at]], items[at]) for at in drawn]


def _group(pairs: Iterable[tuple[str, str]]) -> dict[str, Set[str]]:
    groups = defaultdict(list)
    for name, item in pairs:
        groups[name].append(item)
    return {name: frozenset(items) for name, items in groups.items()}
