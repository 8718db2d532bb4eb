from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit

from pathwood_services.tags import factorisation
from pathwood_services.tags.experts import TagLists
from pathwood_services.tags.factorisation import Descent, Factorisation, alias_table
from tests.services.tags.planted import TAGS, ignore, lessons_of, lists, matrix, planted


def step(kernel, *sampling):
    """One visit to an image that carries tag 0 at confidence 0.5; vectors before and after."""
    before = np.random.default_rng(0).normal(size=(3, 16)).astype(np.float32)
    after, given, rejected = before.copy(), matrix([[0.5, 0]]), matrix([[0, 0]])
    arrays = given.indptr, given.indices, given.data, rejected.indptr, rejected.indices
    kernel(*sampling, 0, 1, *arrays, after[:1], after[1:], np.float32(0.1), np.float32(0.2))
    return before, after


def test_a_bpr_step_follows_the_gradient():
    (w, i, j), after = step(factorisation._bpr, *alias_table(np.array([0.0, 1])), 1)
    pull = 0.5 * expit(-w @ (i - j))
    gradients = [pull * (i - j) - 0.2 * w, pull * w - 0.2 * i, -pull * w - 0.2 * j]
    assert np.allclose(after, [w, i, j] + 0.1 * np.array(gradients), atol=1e-6)


def test_a_funksvd_step_follows_the_gradient():
    (w, i, j), after = step(factorisation._funksvd)
    error = 0.5 - w @ i
    gradients = [error * i - 0.2 * w, error * w - 0.2 * i, 0 * j]
    assert np.allclose(after, [w, i, j] + 0.1 * np.array(gradients), atol=1e-6)


def test_the_alias_table_gives_each_tag_its_exact_chance():
    weights = np.append(np.floor(1e6 / np.arange(1, 3000) ** 1.7), 0)
    bars, aliases = alias_table(weights)
    stays = np.minimum(bars / 2**32, 1)
    chances = (stays + np.bincount(aliases, 1 - stays, len(weights))) / len(weights)
    assert chances == pytest.approx(weights / weights.sum(), rel=1e-5, abs=1e-12)


def test_averaged_shards_learn_the_topics(monkeypatch):
    monkeypatch.setattr(factorisation, "_SHARD_PAIRS", 300)
    monkeypatch.setattr(factorisation, "_BLOCK_PAIRS", 100)
    with ThreadPoolExecutor(2) as threads:
        model = Factorisation(
            lessons_of(planted(400)[0]), Descent(16, 30, 0.1, 0.01), 0, threads, True
        )
        for _ in range(30):
            model.run_epoch(ignore)
    scores = model.expert().scores(TagLists.of(lists(*range(TAGS))))
    assert (np.argsort(-scores)[:, :5] // 5 == np.arange(TAGS)[:, None] // 5).all()
