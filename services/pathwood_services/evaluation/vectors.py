"""A whole collection's embeddings and views, fetched so that peers can rank on them too."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pathwood import Client, Collection, wire
from pathwood.v1 import index_pb2, types_pb2
from pathwood_learning.arrays import Matrix

_MIX_STEPS = 4


@dataclass(frozen=True)
class Vectors:
    ids: Sequence[str]
    embedding: Matrix
    views: Mapping[str, Matrix]

    @classmethod
    def fetch(cls, client: Client, collection: Collection) -> Self:
        """Ask for a pool that has one item as its example and all the others as candidates."""
        first = next(collection.items()).id
        request = index_pb2.GetPoolRequest(
            query=types_pb2.Query(
                collection=collection.name, examples=[types_pb2.Example(item=first)]
            ),
            candidates=collection.count(),
            features=["embedding", "views"],
        )
        pieces = list(client.connection.index.GetPool(request))
        features = {
            name: np.concatenate([wire.unpack_matrix(piece.features[name]) for piece in pieces])
            for name in sorted(pieces[0].features)
        }
        return cls([first, *pieces[0].summary.candidates], features.pop("embedding"), features)

    def mixes(self) -> Iterator[tuple[str, Matrix]]:
        """Each mix of the views in quarters: its name, and rows whose cosines are mixed so."""
        for steps in itertools.product(range(_MIX_STEPS + 1), repeat=len(self.views)):
            if sum(steps) == _MIX_STEPS:
                pairs = zip(self.views, steps, strict=True)
                shares = {name: step / _MIX_STEPS for name, step in pairs if step}
                yield (
                    " + ".join(f"{share:g} {name}" for name, share in shares.items()),
                    np.hstack([share**0.5 * self.views[name] for name, share in shares.items()]),
                )
