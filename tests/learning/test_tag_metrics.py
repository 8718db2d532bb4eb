import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics

from pathwood_learning.tag_metrics import (
    Split,
    annotation_scores,
    ranking_scores,
    split_pairs,
)


def matrix(rows):
    return sparse.csr_array(np.asarray(rows, np.float32))


def test_a_split_hides_a_fifth_of_the_pairs_and_repeats():
    tags = sparse.random_array((2000, 50), density=0.1, rng=0, format="csr", dtype=np.float32)
    known, hidden = split_pairs(tags, seed=1)
    assert (known + hidden != tags).nnz == known.multiply(hidden).nnz == 0
    assert hidden.nnz / tags.nnz == pytest.approx(0.2, abs=0.015)
    assert (split_pairs(tags, seed=1).hidden != hidden).nnz == 0
    assert (split_pairs(tags, seed=2).hidden != hidden).nnz > 0


@pytest.mark.parametrize("levels", [3, 10**6], ids=["tied", "distinct"])
def test_ranking_agrees_with_scikit_learn(levels):
    random = np.random.default_rng(0)
    split = split_pairs(matrix(random.random((80, 70)) < random.random((80, 1)) * 0.8), seed=0)
    scores = random.integers(levels, size=(80, 70)).astype(np.float32)
    ndcgs, aucs, hits, wanted = [], [], [], []
    for known, hidden, row in zip(*(part.toarray() for part in split), scores, strict=True):
        truth, ranked = hidden[known == 0], row[known == 0]
        if truth.any():
            ndcgs.append(metrics.ndcg_score([truth], [ranked], k=10))
            aucs.append(metrics.roc_auc_score(truth, ranked))
            top = np.argsort(-ranked)[:10]
            hits.append(np.sum([truth[ranked == ranked[at]].mean() for at in top]))
            wanted.append(truth.sum())
    expected = np.mean(hits) / 10, np.mean(np.divide(hits, wanted)), np.mean(aucs), np.mean(ndcgs)
    assert ranking_scores(scores.__getitem__, split) == pytest.approx((*expected, len(hits)))


def test_an_image_with_every_tag_has_no_auc():
    split = Split(matrix([[1, 1, 0], [1, 0, 0]]), matrix([[0, 0, 1], [0, 1, 0]]))
    scores = ranking_scores(lambda rows: np.float32([[3, 2, 1], [9, 1, 2]])[rows], split)
    assert scores.auc == 0
    assert scores.ndcg == pytest.approx((1 + 1 / np.log2(3)) / 2)


def test_nothing_hidden_and_nan_scores_are_refused():
    with pytest.raises(ValueError, match="no tag was held out"):
        ranking_scores(np.zeros, Split(matrix([[1, 0]]), matrix([[0, 0]])))
    with pytest.raises(ValueError, match="NaN"):
        ranking_scores(
            lambda _: np.float32([[0, np.nan]]), Split(matrix([[1, 0]]), matrix([[0, 1]]))
        )


def test_annotation_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.random((60, 30)) < 0.1
    truth[:, 7] = False
    scores = (random.random(truth.shape) + 0.3 * truth).astype(np.float32)
    chosen = scores >= np.sort(scores)[:, [-5]]
    precision, recall, _, _ = metrics.precision_recall_fscore_support(
        truth, chosen, labels=np.flatnonzero(truth.any(axis=0)), average="macro", zero_division=0
    )
    expected = precision, recall, 2 / (1 / precision + 1 / recall)
    assert annotation_scores(scores, matrix(truth)) == pytest.approx(expected)
