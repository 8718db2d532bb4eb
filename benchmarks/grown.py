"""Many vectors that behave like real ones: embeddings mixed with their neighbours, and noise."""

from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from harness import serving

from pathwood.tables import read_labels
from pathwood_learning.arrays import unit

_NEIGHBOURS = 10
_ROWS_AT_ONCE = 50_000


class Real(NamedTuple):
    vectors: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(cls, folder: Path, work: Path) -> "Real":
        """A data set's embeddings by the default encoder, and its classes by number."""
        if not (kept := work / f"{folder.name}.npz").exists():
            with serving(work) as server:
                items = list(server.ingest(folder.name, folder / "images").items(vectors=True))
            np.savez(kept, names=[each.id for each in items], x=[each.vector for each in items])
        stored, labels = np.load(kept), read_labels(folder / "classes.csv")
        classes = [labels[Path(name).stem] for name in stored["names"]]
        return cls(stored["x"], np.unique(classes, return_inverse=True)[1])


class Catalogue(NamedTuple):
    """Grown vectors, 1,000 more as queries, and metadata to filter by."""

    vectors: np.ndarray
    queries: np.ndarray
    classes: np.ndarray
    prices: np.ndarray
    """From 0 to 1, at random."""

    @classmethod
    def of(cls, real: Real, count: int) -> "Catalogue":
        vectors, sources = grow(real.vectors, count, seed=0)
        prices = np.random.default_rng(2).random(count)
        return cls(vectors, grow(real.vectors, 1000, seed=1)[0], real.classes[sources], prices)

    def metadata(self, rows: slice) -> list[dict[str, object]]:
        pairs = zip(self.classes[rows].tolist(), self.prices[rows].tolist(), strict=True)
        return [{"class": f"c{number}", "price": price} for number, price in pairs]


def grow(
    real: np.ndarray, count: int, seed: int, noise: float = 0.35
) -> tuple[np.ndarray, np.ndarray]:
    """Unit rows, and the real row that each mostly came from.

    Each moves up to halfway to one of its source's ten neighbours, and gets `noise` times a draw
    from the data's own covariance.
    """
    real, random = unit(real), np.random.default_rng(seed)
    neighbours = faiss.knn(real, real, _NEIGHBOURS + 1)[1][:, 1:]
    variances, axes = np.linalg.eigh(np.cov(real.T))
    colouring = (noise * axes * np.sqrt(variances.clip(0))).T.astype(np.float32)
    sources, grown = (
        random.integers(len(real), size=count),
        np.empty((count, real.shape[1]), np.float32),
    )
    for start in range(0, count, _ROWS_AT_ONCE):
        own = sources[start : start + _ROWS_AT_ONCE]
        others = neighbours[own, random.integers(_NEIGHBOURS, size=len(own))]
        shares = random.random((len(own), 1), np.float32) / 2
        jitter = random.standard_normal((len(own), real.shape[1]), np.float32) @ colouring
        grown[start : start + len(own)] = unit(
            (1 - shares) * real[own] + shares * real[others] + jitter
        )
    return grown, sources
