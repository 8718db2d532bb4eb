"""Choosing a round's candidates: by the plain query, helped by words and relevant tags."""

from collections.abc import Mapping

import numpy as np

from pathwood.v1 import types_pb2
from pathwood_learning.arrays import Indices, Matrix, Vector
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.pools.evidence import Evidence
from pathwood_services.index.queries.choice import Scored, choose, widening, without
from pathwood_services.index.replication.views import POOL_RECALL, Views

_CARRIER_LIFT = 0.5
_SPREAD_SAMPLE = 200


class Chooser:
    def __init__(self, views: Views, query: Mapping[str, Vector], evidence: Evidence) -> None:
        self._views, self._snapshot, self._query = views, views.snapshot, query
        self._words, self._liked = evidence.words, evidence.liked_tags
        self._matches = [words.match(views.snapshot) for words in evidence.words]
        self._family = next((name for name in query if name in views.snapshot.families), None)
        self._marked = evidence.marked_rows

    def choose(
        self, query: types_pb2.Query, allowed: Selection, count: int, shown: Mapping[str, Matrix]
    ) -> Indices:
        def attempt(wanted: int) -> tuple[Scored, bool]:
            listed = self._shortlist(wanted + len(self._marked), allowed)
            rows = without(listed, self._marked)
            found = choose(self._snapshot, query, Scored(rows, self._priority(rows)), count, shown)
            return found, len(found.rows) == count or len(listed) == allowed.count

        return widening(max(count, 1), allowed.count, attempt).rows

    def wording(self, rows: Indices) -> Vector | None:
        """How well rows match the query's words, if it has any."""
        return np.mean([match(rows) for match in self._matches], axis=0) if self._matches else None

    def _shortlist(self, count: int, allowed: Selection) -> Indices:
        snapshot, rows = self._snapshot, self._nearest(count, allowed)
        if len(rows) == allowed.count or not (self._liked or self._words):
            return rows
        # A few rows from anywhere show how widely the affinity spreads.
        sample = snapshot.sample[:_SPREAD_SAMPLE]
        parts = [rows, sample[allowed.mask[sample]]]
        if self._liked:
            carriers = snapshot.carriers(self._liked)
            parts.append(
                self._nearest(count, carriers if allowed is snapshot.living else carriers & allowed)
            )
        texts = (words.vector for words in self._words if words.vector is not None)
        parts += [snapshot.nearest(text, count, allowed, POOL_RECALL) for text in texts]
        return np.unique(np.concatenate(parts))

    def _nearest(self, count: int, allowed: Selection) -> Indices:
        if self._family == "embedding":
            return self._snapshot.nearest(self._query["embedding"], count, allowed, POOL_RECALL)
        return allowed.rows if self._family else self._views.nearest(self._query, count, allowed)

    def _priority(self, rows: Indices) -> Vector:
        if self._family:
            affinity = self._snapshot.families[self._family].products(
                rows, self._query[self._family]
            )
        else:
            affinity = self._views.affinity(rows, self._query)
        if not len(rows) or not (self._liked or self._words):
            return affinity
        lift = _CARRIER_LIFT * (self._snapshot.carried(self._liked, rows) > 0)
        if (wording := self.wording(rows)) is not None:
            lift += wording
        lifted: Vector = affinity + (lift * np.ptp(affinity) / 2).astype(np.float32)
        return lifted
