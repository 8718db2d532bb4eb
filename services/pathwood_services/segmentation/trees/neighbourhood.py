"""The neighbourhood cleaning rule (Laurikkala, 2001): dropping doubtful samples of large classes.

A stroke that strays over a border labels a few pixels wrongly, and those crowd a small class out.
"""

import faiss
import numpy as np

from pathwood_learning.arrays import Mask
from pathwood_services.segmentation.trees.lanes import Codes

_NEIGHBOURS = 3


def trusted_samples(samples: Codes, labels: Codes) -> Mask:
    """False for a sample that its neighbours outvote, or that helps to outvote a rarer one.

    The smallest class is kept whole, and so is any class that would lose all its samples.
    """
    trusted = np.ones(len(labels), bool)
    if len(labels) <= _NEIGHBOURS:
        return trusted
    points = samples.astype(np.float32)
    points -= points.mean(axis=0)
    found = faiss.knn(points, points, _NEIGHBOURS + 1)[1]
    # A sample with copies need not come first among its own neighbours.
    others = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")
    neighbours = np.take_along_axis(found, others[:, :_NEIGHBOURS], axis=1)
    sizes = np.bincount(labels)[labels]
    outvoted = 2 * (labels[neighbours] == labels[:, None]).sum(axis=1) < _NEIGHBOURS
    trusted[outvoted & (sizes > sizes.min())] = False
    trusted[neighbours[outvoted[:, None] & (sizes[neighbours] > sizes[:, None])]] = False
    return trusted | ~np.isin(labels, labels[trusted])
