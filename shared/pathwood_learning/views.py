"""The views of a collection: compact unit vectors that rankers learn on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from pathwood_learning.arrays import Matrix, SparseMatrix, unit
from pathwood_learning.graph import nearest_among, neighbour_graph

_SMOOTHING = {"meaning": 0.7, "look": 0.5}


@dataclass(frozen=True)
class Basis:
    """What was fitted on a collection, and gives views to rows that come later."""

    projections: Mapping[str, tuple[Matrix, Matrix]]
    tag_axes: Matrix
    neighbours: int

    def place(
        self, families: Mapping[str, Matrix], tags: SparseMatrix, among: Mapping[str, Matrix]
    ) -> dict[str, Matrix]:
        """Give views to new rows, smoothed against their neighbours in existing views."""
        views = self._project(families, tags)
        for name, rows in views.items():
            nearest, _ = nearest_among(rows, among[name], self.neighbours)
            if nearest.size:
                share = _SMOOTHING[name]
                views[name] = unit((1 - share) * rows + share * among[name][nearest].mean(axis=1))
        return views

    def _project(self, families: Mapping[str, Matrix], tags: SparseMatrix) -> dict[str, Matrix]:
        blocks = {}
        for name, (centre, axes) in self.projections.items():
            rows = families.get(name, np.zeros((len(families["embedding"]), len(axes)), np.float32))
            blocks[name] = unit((rows - centre) @ axes) * rows.any(axis=1)[:, None]
        known = min(tags.shape[1], len(self.tag_axes))
        meaning = np.hstack(
            [blocks.pop("embedding"), 0.6 * unit(tags[:, :known] @ self.tag_axes[:known])]
        )
        views = {"meaning": unit(meaning)}
        if blocks:
            views["look"] = unit(np.hstack([meaning, *(0.9 * block for block in blocks.values())]))
        return views


def fit_views(
    families: Mapping[str, Matrix], tags: SparseMatrix
) -> tuple[Basis, dict[str, Matrix]]:
    """Fit a basis to a collection, and give every row its views."""
    count = len(families["embedding"])
    sample = np.random.default_rng(0).permutation(count)[:10_000]
    projections = {}
    for name in ("embedding", "colour", "early"):
        if name in families:
            rows = families[name][sample]
            rows = rows[rows.any(axis=1)]
            if len(rows):
                centre = rows.sum(axis=0) / np.float32(len(rows) + 50)
                _, spread, axes = randomized_svd(
                    rows - centre, 128 if name == "embedding" else 64, random_state=0
                )
                if name != "embedding":
                    axes *= (spread**2 + 0.1 * np.mean(spread**2))[:, None] ** -0.25
                projections[name] = centre, axes.T
    tag_axes = np.zeros((tags.shape[1], 0), np.float32)
    if tags.nnz:
        rarity = np.sqrt(
            np.log((count + 1) / (np.bincount(tags.indices, minlength=tags.shape[1]) + 1))
        )
        tag_axes = randomized_svd(tags[sample] @ sparse.diags_array(rarity), 128, random_state=0)[
            2
        ].T
        tag_axes = (rarity[:, None] * tag_axes).astype(np.float32)
    basis = Basis(projections, tag_axes, min(12, count // 20))
    views = basis._project(families, tags)
    for name, rows in views.items():
        graph = neighbour_graph(rows, basis.neighbours)
        pull = _SMOOTHING[name] / np.maximum(graph.sum(axis=1), 1e-30)[:, None]
        smoothed = rows
        for _ in range(3):
            smoothed = (1 - _SMOOTHING[name]) * rows + pull * (graph @ smoothed)
        views[name] = unit(smoothed)
    return basis, views
