"""The tags and metadata of many items, to and from the JSON columns of a bulk upsert."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from pathwood import rules, wire
from pathwood.errors import InvalidArgument
from pathwood.v1 import index_pb2


class Annotations(NamedTuple):
    """Checked columns. One that was not given is empty, and an entry of None keeps a value."""

    tags: list[list[str] | None]
    metadata: list[str | None]
    """As it is stored."""

    def part(self, rows: slice) -> "Annotations":
        return Annotations(self.tags[rows], self.metadata[rows])

    def as_json(self) -> tuple[str, str]:
        metadata = ",".join([text or "null" for text in self.metadata])
        return rules.JSON.encode(self.tags) if self.tags else "", metadata and f"[{metadata}]"


def check_annotations(
    tags: Iterable[Any] | None,
    metadata: Iterable[Any] | None,
    subject: str,
    limits: index_pb2.ItemLimits,
) -> Annotations:
    its_metadata = f"{subject}: its metadata"
    return Annotations(
        [
            None if own is None else rules.clean_tags(own, subject, limits)
            for own in (() if tags is None else tags)
        ],
        [
            None
            if own is None
            else rules.metadata_json(wire.plain_object(own, its_metadata), subject, limits)
            for own in (() if metadata is None else metadata)
        ],
    )


def read_json(text: str, subject: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{subject} is not JSON ({error}); correct it") from None


def read_column(text: str, field: str, count: int) -> list[Any] | None:
    """The unchecked entries of a column, or None if it was not given."""
    if not text:
        return None
    entries = read_json(text, field)
    if not isinstance(entries, list) or len(entries) != count:
        raise InvalidArgument(f"{field} must be an array with an entry for each of the {count} ids")
    return entries
