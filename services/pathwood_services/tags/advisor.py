"""The live model joined to today's vocabulary, which may have changed since it was trained."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sa

from pathwood.errors import FailedPrecondition, quote
from pathwood.rules import LEVELS, ancestors, tag_key
from pathwood_learning.arrays import Matrix, SparseMatrix, Vector, indicator_rows, unit
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.features import stored_vectors
from pathwood_runtime.catalog.items import StoredItem
from pathwood_runtime.catalog.schema import tags
from pathwood_runtime.catalog.tags import (
    BY_PEOPLE,
    CARRIED,
    Assignment,
    is_blocked,
    read_aliases,
    resolve_alias,
)
from pathwood_runtime.models import ModelRegistry
from pathwood_services.tags import store
from pathwood_services.tags.completer import Suggestion

NEVER = -1.0
"""The confidence in a tag that must not be suggested."""


@dataclass
class Standing:
    """One image's tags, as the model's columns."""

    known: list[int] = field(default_factory=list)
    settled: list[int] = field(default_factory=list)
    """Not to be suggested: known, implied by a known tag, rejected, or already a machine tag."""
    unknown: list[str] = field(default_factory=list)


class Advisor:
    def __init__(
        self,
        connection: sa.Connection,
        collection: Collection,
        registry: ModelRegistry[store.TagModel],
    ) -> None:
        live = connection.execute(registry.live_versions(collection)).first()
        if live is None:
            raise FailedPrecondition(
                f"collection {quote(collection.name)} has no tag model yet; train one with "
                "train_tags() or `pathwood tags train`"
            )
        self.version: int = live.version
        self.tags_version = collection.tags_version
        self.completer, tag_ids = registry.load(live)
        if self.completer.uses_embeddings:
            registry.check_features(live, collection)
        self._layout = collection.layout
        vocabulary = connection.execute(
            tags.select().where(tags.c.collection_id == collection.id)
        ).all()
        column_of = {tag_id: column for column, tag_id in enumerate(tag_ids.tolist())}
        self._columns = {
            tag.key: column_of[meant]
            for tag in vocabulary
            if (meant := tag.alias_of or tag.id) in column_of
        }
        self._aliases = read_aliases(connection, collection)
        names = {tag.id: tag.name for tag in vocabulary if tag.alias_of is None}
        self.names: list[str] = [names.get(tag_id, "") for tag_id in column_of]
        """Empty for a tag that has been merged into another."""
        blocked = {tag.key for tag in vocabulary if tag.blocked}
        self._withdrawn = [
            at for at, name in enumerate(self.names) if not name or is_blocked(name, blocked)
        ]
        self._under: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            for above in ancestors(name):
                self._under.setdefault(tag_key(above), []).append(column)

    def standing(self, assignments: Iterable[Assignment]) -> Standing:
        standing = Standing()
        for written, state, _ in assignments:
            tag = (
                written
                if tag_key(written) in self._columns
                else resolve_alias(written, self._aliases)
            )
            column = self._columns.get(tag_key(tag))
            if column is not None:
                standing.settled.append(column)
                tag = self.names[column]
            if state not in CARRIED:
                standing.settled += self._under.get(tag_key(tag), ())
            elif LEVELS in tag:
                above = (self._columns.get(tag_key(each)) for each in ancestors(tag))
                standing.settled += [each for each in above if each is not None]
            if state in BY_PEOPLE and column is None:
                standing.unknown.append(written)
            elif state in BY_PEOPLE and column is not None and column not in standing.known:
                standing.known.append(column)
        return standing

    def suggest(self, standing: Standing, embedding: Vector | None, limit: int) -> list[Suggestion]:
        excluded = np.array(self._withdrawn + standing.settled, np.intp)
        return self.completer.suggest(np.array(standing.known, np.intp), embedding, excluded, limit)

    def confidences(self, items: Sequence[StoredItem]) -> Matrix:
        """A row for each item, with `NEVER` for the tags that are not to be suggested."""
        standings = [self.standing(item.tags) for item in items]
        chances = self.completer.confidences(
            self.matrix([each.known for each in standings]), self.embeddings(items)
        )
        chances[:, self._withdrawn] = NEVER
        chances[self.matrix([each.settled for each in standings]).nonzero()] = NEVER
        return chances

    def embeddings(self, items: Sequence[StoredItem]) -> Matrix | None:
        if not self.completer.uses_embeddings:
            return None
        return unit(stored_vectors(self._layout, [item.features for item in items]))

    def matrix(self, lists: Sequence[Sequence[int]]) -> SparseMatrix:
        return indicator_rows(lists, len(self.names))
