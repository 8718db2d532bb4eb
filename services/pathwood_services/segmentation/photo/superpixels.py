"""A photo as a graph of a few thousand superpixels, on which paths and cuts take milliseconds.

SLIC (Achanta et al., 2012) is linear in the pixels and runs once for each image. The number of
superpixels is fixed, so whatever is tuned on the graph holds at any image size.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from skimage.segmentation import slic

from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, Vector
from pathwood_services.segmentation.photo.appearance import Planes

_WANTED = 4000
_COMPACTNESS = 0.1
_ITERATIONS = 4
_MOST_PIXELS = 250_000
# Unblurred, texture shatters the clusters into shards that slic merges blindly.
_SIGMA = 1.0


@dataclass(frozen=True)
class Superpixels:
    """N connected regions and the E borders between them."""

    owners: NDArray[np.int32]
    """(H, W): the superpixel of each pixel."""
    sizes: Indices
    """(N,), in pixels."""
    firsts: Indices
    """(E,): the lower-numbered side of each border."""
    seconds: Indices
    lengths: Vector
    """(E,), in widths of a mean superpixel."""

    @classmethod
    def of(cls, guide: Planes) -> "Superpixels":
        """Divide an image along the edges of its guide."""
        owners = _cluster(guide)
        sizes = np.bincount(owners.ravel())
        here = np.concatenate([owners[:, :-1].ravel(), owners[:-1].ravel()])
        there = np.concatenate([owners[:, 1:].ravel(), owners[1:].ravel()])
        crossing = here != there
        here, there = here[crossing].astype(np.intp), there[crossing].astype(np.intp)
        borders, pixels = np.unique(
            np.minimum(here, there) * len(sizes) + np.maximum(here, there), return_counts=True
        )
        firsts, seconds = np.divmod(borders, len(sizes))
        lengths = (pixels / np.sqrt(sizes.mean())).astype(np.float32)
        return cls(owners, sizes, firsts, seconds, lengths)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def nbytes(self) -> int:
        """The memory held."""
        return sum(array.nbytes for array in vars(self).values())

    def links(self, weights: Vector) -> SparseMatrix:
        """Make the upper triangle of the adjacency matrix. A border of weight 0 is no link."""
        links = sparse.csr_array((weights, (self.firsts, self.seconds)), shape=(len(self),) * 2)
        links.eliminate_zeros()
        return links

    def means(self, planes: Planes) -> Matrix:
        """Average each of P planes over each superpixel, giving (P, N)."""
        sums = [np.bincount(self.owners.ravel(), plane.ravel()) for plane in planes]
        return (np.array(sums) / self.sizes).astype(np.float32)

    def steps(self, values: Matrix) -> Vector:
        """Measure how far (P, N) values jump across each border."""
        jumps = values[:, self.firsts] - values[:, self.seconds]
        return np.asarray(np.linalg.norm(jumps, axis=0), np.float32)


def _cluster(guide: Planes) -> NDArray[np.int32]:
    height, width = guide.shape[1:]
    if height * width <= 2 * _WANTED:
        return np.arange(height * width, dtype=np.int32).reshape(height, width)
    scale = min(1, np.sqrt(_MOST_PIXELS / (height * width)))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    small = np.dstack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in guide])
    # slic stretches its input to 0..1, which would change the meaning of compactness.
    extent = max(float(np.ptp(small)), 1e-3)
    owners = slic(
        small,
        _WANTED,
        compactness=_COMPACTNESS / extent,
        max_num_iter=_ITERATIONS,
        sigma=_SIGMA,
        convert2lab=False,
        min_size_factor=0.25,
        start_label=0,
    ).astype(np.int32)
    return np.asarray(
        cv2.resize(owners, (width, height), interpolation=cv2.INTER_NEAREST_EXACT), np.int32
    )
