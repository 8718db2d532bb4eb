"""An item's descriptor families, to and from their stored bytes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pathwood.errors import Conflict
from pathwood_learning.arrays import Matrix, Vector, unit


class PackedFeatures(NamedTuple):
    embedding: bytes
    descriptors: bytes | None = None
    """None for an item that came as a bare vector."""


def pack_features(layout: Mapping[str, int], families: Mapping[str, Vector]) -> PackedFeatures:
    embedding = families["embedding"].astype("<f4", copy=False).tobytes()
    if len(families) == 1 or len(layout) == 1:
        return PackedFeatures(embedding)
    others = [unit(families[family]) for family in layout if family != "embedding"]
    return PackedFeatures(embedding, np.concatenate(others).astype("<f2").tobytes())


def pack_vectors(matrix: Matrix) -> list[PackedFeatures]:
    """Each row of a contiguous matrix as a bare vector."""
    rows = matrix.astype("<f4", copy=False).view(f"V{4 * matrix.shape[1]}")
    return list(map(PackedFeatures, rows.ravel().tolist()))


def stored_vectors(layout: Mapping[str, int], packed: Sequence[PackedFeatures]) -> Matrix:
    """The embeddings, exactly as they were given."""
    data = b"".join(each.embedding for each in packed)
    width = layout.get("embedding", 0)
    if len(data) != 4 * width * len(packed):
        raise Conflict("the collection's encoder changed while its vectors were read; try again")
    return np.frombuffer(data, "<f4").reshape(len(packed), width)


def unpack_features(
    layout: Mapping[str, int], packed: Sequence[PackedFeatures]
) -> dict[str, Matrix]:
    """Unit rows for each family, and zero rows where an item lacks it."""
    if not layout:
        return {}
    families = {"embedding": unit(stored_vectors(layout, packed))}
    width = sum(layout.values()) - layout["embedding"]
    data = b"".join(each.descriptors or bytes(2 * width) for each in packed)
    others = np.frombuffer(data, "<f2").reshape(len(packed), width)
    start = 0
    for family in list(layout)[1:]:
        families[family] = unit(others[:, start : start + layout[family]].astype(np.float32))
        start += layout[family]
    return families
