import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from pathwood_learning.arrays import unit
from pathwood_services.tags import factorisation
from pathwood_services.tags.training import ModelKind, Options, train
from tests.services.tags.planted import (
    LOOKS,
    TAGS,
    TOPIC_TAGS,
    TOPICS,
    columns,
    corpus_of,
    lists,
    matrix,
    planted,
    suggested,
    trained,
)

RANKING_MODELS = ["auto", "bpr", "ease"]


def as_bytes(completer):
    return {name: array.tobytes() for name, array in completer.to_arrays().items()}


@pytest.mark.parametrize("model", RANKING_MODELS)
def test_the_planted_topics_are_found(model):
    completer = trained(corpus_of(planted(400)[0]), model)
    for first in range(0, TAGS, TOPIC_TAGS):
        assert columns(suggested(completer, [first])) == set(range(first + 1, first + TOPIC_TAGS))
    assert completer.metrics["ndcg"] > 0.7


@pytest.mark.parametrize("model", ModelKind)
def test_a_seed_gives_the_same_bytes_on_any_number_of_threads(model, monkeypatch):
    monkeypatch.setattr(factorisation, "_SHARD_PAIRS", 100)
    corpus = corpus_of(*planted(200))
    options = {} if model == "ease" else {"epochs": 6}
    first = as_bytes(trained(corpus, model, threads=1, **options))
    assert as_bytes(trained(corpus, model, threads=3, **options)) == first
    assert as_bytes(trained(corpus, model, seed=1, **options)) != first


@pytest.mark.parametrize("model", RANKING_MODELS)
def test_rejections_lower_a_tag(model):
    given = planted(400)[0]
    dense = given.toarray()
    refused = np.zeros_like(dense)
    refused[(dense[:, 0] == 1) & (dense[:, 1] == 0), 1] = 1
    scores = [
        trained(corpus_of(given, rejected=rejected), model).confidences(lists([0]), None)[0]
        for rejected in (None, matrix(refused))
    ]
    before, after = (row[1] / row[2:5].mean() for row in scores)
    assert after < 0.9 * before


def test_training_stops_when_validation_stops_improving():
    noise = matrix(np.random.default_rng(0).random((600, 30)) < 0.15)
    assert trained(corpus_of(noise), epochs=1000).metrics["epochs"] < 100


@pytest.mark.parametrize("model", ["auto", "bpr", "funksvd"])
def test_a_diverging_run_names_the_learning_rate(model):
    with pytest.raises(ValueError, match=r"diverged in epoch 1: lower learning_rate from 1e\+06"):
        trained(corpus_of(planted(200)[0]), model, learning_rate=1e6)


def test_progress_only_rises_and_can_cancel():
    corpus, seen = corpus_of(*planted(200)), []
    train(corpus, Options(epochs=6), lambda done, total: seen.append(done / total), 1)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)

    def cancel(done, total):
        if done > total / 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(corpus, Options(ModelKind.BPR, epochs=6), cancel, 2)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros((0, 0)), "no image has a tag"),
        (np.zeros((5, 3)), "no image has a tag"),
        (np.ones((5, 1)), "only one tag"),
        (np.eye(4), "no image has two tags"),
    ],
)
@pytest.mark.parametrize("model", ModelKind)
def test_nothing_to_learn_names_the_cause(model, given, cause):
    with pytest.raises(ValueError, match=cause):
        trained(corpus_of(matrix(given)), model)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "svd"},
        {"seed": -1},
        {"factors": 0},
        {"epochs": 10**6},
        {"learning_rate": float("nan")},
        {"regularisation": -1.0},
        {"model": "ease", "epochs": 3},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{list(options)[-1]} "):
        Options(**options)


@pytest.mark.parametrize("model", RANKING_MODELS)
def test_tiny_collections(model):
    alone = trained(corpus_of(lists([0, 1], tags=2)), model)
    assert columns(suggested(alone, [0])) == {1}
    assert suggested(alone, [0, 1]) == []
    few = trained(corpus_of(lists([0, 1], [0, 1], [2, 3], [2, 3], [], [4], tags=5)), model)
    assert [suggested(few, [tag])[0].column for tag in range(4)] == [1, 0, 3, 2]


@pytest.mark.parametrize("seed", range(24))
def test_any_small_corpus_gives_finite_confidences(seed):
    random = np.random.default_rng(seed)
    images, tags = random.integers(1, 14), random.integers(2, 7)
    given = (random.random((images, tags)) < random.random()) * random.uniform(0.1, 1, tags)
    given[random.integers(images), : 2 if seed % 3 else None] = 1
    rejected = (given == 0) & (random.random(given.shape) < 0.2)
    looks = random.normal(size=(images, 3)) * (seed % 5 > 0) + 1
    embeddings = unit(looks * (random.random((images, 1)) < 0.7))
    names = unit(random.normal(size=(tags, 3))) if seed % 4 == 0 else None
    corpus = corpus_of(matrix(given), embeddings, names, matrix(rejected))
    model = ["auto", "auto", "auto", "auto", "bpr", "funksvd", "ease"][seed % 7]
    completer = trained(corpus, model, **({} if model == "ease" else {"epochs": 2}))
    for chances in (
        completer.confidences(corpus.given, embeddings),
        completer.support(corpus.given, embeddings),
    ):
        assert ((chances >= 0) & (chances <= 1)).all()


def test_single_tags_are_learned_from_pixels_and_exclude_each_other():
    embeddings = planted(200)[1]
    completer = trained(corpus_of(matrix(np.eye(TOPICS)[np.arange(200) % TOPICS]), embeddings))
    best = suggested(completer, [], LOOKS[3])[0]
    assert (best.column, best.confidence > 0.8) == (3, True)
    assert suggested(completer, [3], LOOKS[3])[0].confidence < 0.1


def test_names_score_tags_that_no_image_carries():
    given, embeddings = planted(400)
    given = sparse.hstack([given, matrix(np.zeros((400, TOPICS)))], format="csr")
    names = np.vstack([LOOKS.repeat(TOPIC_TAGS, axis=0), LOOKS])
    completer = trained(corpus_of(given, embeddings, names))
    assert columns(suggested(completer, [0], LOOKS[0], limit=5)) == {1, 2, 3, 4, TAGS}
    assert columns(suggested(completer, [0, TAGS], LOOKS[0], limit=99)).isdisjoint({0, TAGS})
    assert max(columns(suggested(completer, [0], None, limit=99))) < TAGS

    untagged = trained(corpus_of(matrix(np.zeros((400, TOPICS))), embeddings, LOOKS))
    assert suggested(untagged, [], LOOKS[5])[0].column == 5


def test_a_huge_vocabulary_fits_in_little_memory(monkeypatch):
    monkeypatch.setattr("pathwood_services.tags.ease.SOLVED_TAGS", 64)
    tags = 20_000
    pairs = np.arange(2 * tags) // 2, np.arange(2 * tags) % tags
    given = sparse.csr_array((np.ones(2 * tags, np.float32), pairs))
    tracemalloc.start()
    completer = trained(corpus_of(given), "ease")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert suggested(completer, [7_776])[0].column == 7_777
