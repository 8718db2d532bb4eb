"""Compiling the kernels, or loading them compiled, so that no search waits for that."""

from pathlib import Path

import numpy as np

from pathwood_learning.arrays import unit
from pathwood_services.index.cells.cell_index import CellIndex
from pathwood_services.index.columns.names import Names
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.columns.vectors import Vectors, inner_products

_ROWS = 1300


def warm_up(folder: Path) -> None:
    vectors, rows = Vectors(8, 0, folder), np.arange(_ROWS)
    vectors.extend(unit(np.random.default_rng(0).normal(size=(_ROWS, 8))))
    index = CellIndex.build(vectors.__getitem__, rows, _ROWS)
    query = index[rows[:1]][0]
    index.fits(query, index.shortlist(query, 1, Selection(_ROWS, rows[:9]), 0.9, far=True))
    index.products(rows, query)
    inner_products(index[rows], rows, query)
    names = Names.empty().extended(["id"])
    names.of(names.latest(["id"]))
    vectors.products(index.shortlist(query, 1, Selection(_ROWS, rows), 0.9, far=False), query)
