"""The views of a collection: short unit vectors on which rankers learn.

*Meaning* is the embedding alone. *Look* joins it with colour, the encoder's lower layers and the
tags, where a collection has any of those. Each view is smoothed on a neighbour graph, so that a
mark on one item reaches along its cluster. The cost is linear but for the graph.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pathwood_learning.arrays import Matrix, SparseMatrix, unit
from pathwood_learning.graph import nearest_among, neighbour_graph
from pathwood_learning.projection import Projection, principal_axes, slow_axes, tag_axes

MEANING = "meaning"
LOOK = "look"

_FAMILY_WEIGHTS = {
    "embedding": 1.05,
    "colour": 0.85,
    "texture": 0.55,
    "shape": 0.3,
    "sift": 0.8,
    "early": 1.05,
    "middle": 0.9,
}
_TAG_WEIGHT = 0.95
_WHITENING = 0.35
_SMOOTHING = {MEANING: 0.6, LOOK: 0.5}
_SMOOTHING_STEPS = 3
_NEIGHBOURS = 12
_SAMPLE_ROWS = 10_000
_CHUNK_ROWS = 16_384


@dataclass(frozen=True)
class Basis:
    """What was fitted on a collection, and gives views to the rows that come later."""

    families: Mapping[str, Projection]
    tag_axes: Matrix
    look: Projection | None
    """From the joined families and tags to the look view; None with only an embedding."""

    def place(
        self, families: Mapping[str, Matrix], tags: SparseMatrix, among: Mapping[str, Matrix]
    ) -> dict[str, Matrix]:
        """Give views to new rows, smoothed against their neighbours in the existing views.

        A family may be absent, or zero in some rows. Tags unknown to the basis are ignored. Every
        new row is compared with all of `among`.
        """
        views = self._project(families, tags)
        for name, rows in views.items():
            nearest, _ = nearest_among(rows, among[name], _neighbour_count(len(among[name])))
            if nearest.size:
                around = sum(among[name][column] for column in nearest.T) / nearest.shape[1]
                views[name] = unit((1 - _SMOOTHING[name]) * rows + _SMOOTHING[name] * around)
        return views

    def _project(self, families: Mapping[str, Matrix], tags: SparseMatrix) -> dict[str, Matrix]:
        count = len(families["embedding"])
        views = {MEANING: self.families["embedding"](families["embedding"])}
        if self.look:
            views[LOOK] = np.empty((count, len(self.look.offset)), np.float32)
            for start in range(0, count, _CHUNK_ROWS):
                chunk = slice(start, start + _CHUNK_ROWS)
                part = {name: rows[chunk] for name, rows in families.items()}
                views[LOOK][chunk] = self.look(self._join(part, tags[chunk]))
        return views

    def _join(self, families: Mapping[str, Matrix], tags: SparseMatrix) -> Matrix:
        blocks = [
            _FAMILY_WEIGHTS[name] * project(families[name])
            if name in families
            else np.zeros((tags.shape[0], len(project.offset)), np.float32)
            for name, project in self.families.items()
        ]
        known = min(tags.shape[1], len(self.tag_axes))
        return np.hstack([*blocks, _TAG_WEIGHT * unit(tags[:, :known] @ self.tag_axes[:known])])


def fit_views(
    families: Mapping[str, Matrix], tags: SparseMatrix
) -> tuple[Basis, dict[str, Matrix]]:
    """Fit a basis on a sample of a collection, and give every row its views.

    `families` holds "embedding" and any other descriptors, as unit rows, with a zero row where an
    item lacks one. `tags` is (rows, tags). There is at least one row.
    """
    count = len(families["embedding"])
    chosen = np.sort(np.random.default_rng(0).permutation(count)[:_SAMPLE_ROWS])
    sample = {name: families[name][chosen] for name in _FAMILY_WEIGHTS if name in families}
    projections = {
        name: principal_axes(rows[rows.any(axis=1)], 0 if name == "embedding" else _WHITENING)
        for name, rows in sample.items()
        if rows.any()
    }
    basis = Basis(projections, tag_axes(tags[chosen]), look=None)
    walks = {}
    if len(projections) > 1 or basis.tag_axes.size:
        joined = basis._join(sample, tags[chosen])
        walk = _walk(unit(joined))
        basis = replace(basis, look=slow_axes(joined, walk))
        if len(chosen) == count:
            # Neighbours found before the projection smooth a little better, and are at hand.
            walks[LOOK] = walk
    views = basis._project(families, tags)
    for name, rows in views.items():
        walk = walks[name] if name in walks else _walk(rows)
        views[name] = _smooth(rows, walk, _SMOOTHING[name])
    return basis, views


def _neighbour_count(rows: int) -> int:
    """In a small collection a full neighbourhood would span several kinds of thing."""
    return min(_NEIGHBOURS, rows // 20)


def _walk(rows: Matrix) -> SparseMatrix:
    graph = neighbour_graph(rows, _neighbour_count(len(rows)))
    graph.data /= np.repeat(graph.sum(axis=1), np.diff(graph.indptr))
    return graph


def _smooth(rows: Matrix, walk: SparseMatrix, share: float) -> Matrix:
    """Repeat `z ← (1 − share)·rows + share·walk·z`, in units of `1 − share`."""
    smoothed = rows / np.float32(1 - share)
    for _ in range(_SMOOTHING_STEPS):
        smoothed = walk @ smoothed
        smoothed *= share
        smoothed += rows
    return unit(smoothed)
