import numpy as np
import pytest
from sklearn.linear_model import Ridge

from pathwood_learning.arrays import unit
from pathwood_services.tags import pixels
from tests.services.tags.planted import TAGS, ignore, lessons_of, matrix, planted

GIVEN, EMBEDDINGS = planted(120)


@pytest.fixture
def regression(monkeypatch):
    monkeypatch.setattr(pixels, "_RARITY", 0)
    monkeypatch.setattr(pixels, "_LANDMARKS", 80)
    return pixels.PixelRegression(lessons_of(GIVEN), EMBEDDINGS, ignore)


def oracle(regression, learned, asked):
    def features(embeddings):
        centred, nearness = regression.landmarks.features(embeddings)
        return np.hstack([nearness, regression._gain * centred, np.ones((len(centred), 1))])

    model = Ridge(0.3, fit_intercept=False)
    return model.fit(features(EMBEDDINGS[learned]), GIVEN[learned].toarray()).predict(
        features(asked)
    )


def test_a_new_image_is_scored_by_ridge_regression(regression):
    new = planted(9, seed=1)[1]
    scores, echoes = regression.solve(0.3).scores(*regression.landmarks.features(new), TAGS)
    assert np.allclose(scores, oracle(regression, np.arange(120), new), atol=1e-3)
    assert not echoes.any()


def test_a_learned_image_is_scored_as_if_it_had_been_left_out(regression):
    model, own = regression.solve_with_leverages(0.3, ignore), EMBEDDINGS[[7]]
    scores, echoes = model.scores(*regression.landmarks.features(own), TAGS)
    expected = oracle(regression, np.delete(np.arange(120), 7), own)
    assert np.allclose(scores - echoes * GIVEN[[7]].toarray(), expected, atol=1e-3)


def test_tags_on_a_circle_are_told_apart_though_no_line_parts_them():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 700)
    embeddings = unit(np.c_[np.cos(angles), np.sin(angles)])
    sectors = (angles // (np.pi / 3) % 2).astype(int)
    regression = pixels.PixelRegression(
        lessons_of(matrix(np.eye(2)[sectors[:500]])), embeddings, ignore
    )
    scores, _ = regression.solve(0.3).scores(*regression.landmarks.features(embeddings[500:]), 2)
    assert np.mean(scores.argmax(axis=1) == sectors[500:]) > 0.9
