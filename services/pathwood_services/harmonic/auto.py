"""`auto`, the default ranker: kernel regression on the views."""

import numpy as np

from pathwood_learning.pool import Asking, Pool, Ranking

BACKGROUND = 64


def rank(pool: Pool, asking: Asking) -> Ranking:
    """Score the candidates and choose what to ask next."""
    known = np.r_[pool.marks, pool.background]
    similarity = sum(
        weight * pool.features[name] @ pool.features[name][known].T
        for name, weight in pool.view_weights.items()
    )
    kernel = np.exp(1.5 * (np.asarray(similarity) - 1))
    targets, noise = np.zeros(len(known)), np.ones(len(known))
    targets[pool.marks] = np.where(pool.grades > 0, 1, -0.1)
    noise[pool.marks] = 0.1 / np.abs(pool.grades)
    fitted = kernel[pool.candidates] @ np.linalg.solve(kernel[known] + np.diag(noise), targets)
    scores = (1 / (1 + np.exp(3 - 6 * fitted))).astype(np.float32)
    questions = np.argsort(-scores[:220], kind="stable")[: asking.items]
    return Ranking(scores, questions, feature_weights=pool.view_weights)
