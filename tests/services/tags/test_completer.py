from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load, save
from scipy import sparse

from pathwood_learning.tag_metrics import hide, split_pairs
from pathwood_services.tags.completer import Completer
from pathwood_services.tags.experts import TagLists
from pathwood_services.tags.training import ModelKind
from tests.services.tags.planted import (
    LOOKS,
    TAGS,
    columns,
    corpus_of,
    lists,
    matrix,
    planted,
    suggested,
    trained,
)

GIVEN, EMBEDDINGS = planted(600)


@pytest.fixture(scope="module")
def completers():
    names = LOOKS.repeat(5, axis=0)
    return {model: trained(corpus_of(GIVEN, EMBEDDINGS, names), model) for model in ModelKind}


@pytest.fixture(params=ModelKind)
def completer(request, completers):
    return completers[request.param]


@pytest.fixture
def auto(completers):
    return completers["auto"]


@pytest.mark.parametrize("known", [[], [7], [12, 3, 11, 3]])
@pytest.mark.parametrize("embedding", [None, LOOKS[2], np.zeros(24, np.float32)])
def test_suggestions_are_the_best_confidences(completer, known, embedding):
    chances = completer.confidences(lists(known), None if embedding is None else embedding[None])[0]
    assert not chances[known].any()
    excluded = np.argsort(-chances)[[0, 2]]
    chances[excluded] = 0
    found = suggested(completer, known, embedding, 6, excluded)
    assert [each.confidence for each in found] == pytest.approx(np.sort(chances)[:-7:-1], rel=1e-4)
    for each in found:
        assert each.confidence == pytest.approx(chances[each.column], rel=1e-4)
        assert set(each.because) <= set(known)


def test_the_list_gets_shorter_rather_than_repeat_a_tag(completer):
    assert columns(suggested(completer, range(2, TAGS), limit=10**9, excluded=[0])) == {1}
    assert suggested(completer, range(TAGS)) == suggested(completer, [1], limit=0) == []
    assert not completer.confidences(lists(range(TAGS)), None).any()


def test_a_model_survives_storage(completer):
    stored = Completer.from_arrays(load(save(completer.to_arrays())))
    stored.warm_up()
    assert stored.metrics == completer.metrics
    assert suggested(stored, [1, 2], LOOKS[0]) == suggested(completer, [1, 2], LOOKS[0])
    assert stored.threshold_for(0.5) == completer.threshold_for(0.5)


def test_columns_outside_the_model_are_refused(auto):
    for column in -1, TAGS:
        with pytest.raises(ValueError, match="outside the model's 40 tags"):
            suggested(auto, [column])
    with pytest.raises(ValueError, match="41 columns"):
        auto.confidences(lists([40], tags=41), None)


def test_reasons_name_the_tags_of_the_same_topic(auto):
    reasons = {each.column: each.because for each in suggested(auto, [0, 1, 20], limit=7)}
    assert set(reasons[2][:2]) == {0, 1}
    assert reasons[21][0] == 20


def test_a_blank_image_gets_pixels_or_else_popularity(auto, completers):
    assert columns(suggested(auto, [], LOOKS[1], limit=5)) == {5, 6, 7, 8, 9}
    counts = GIVEN.sum(axis=0)
    assert counts[suggested(auto, [])[0].column] == counts.max()
    assert [model for model in ModelKind if completers[model].uses_embeddings] == ["auto"]


def test_ease_is_ranked_by_its_own_scores(completers):
    known = lists([0, 9])
    scores = completers["ease"].experts.links.scores(TagLists.of(known))[0]
    candidates = np.setdiff1d(np.argsort(scores), [0, 9], assume_unique=True)
    assert (np.diff(completers["ease"].confidences(known, None)[0, candidates]) >= 0).all()


def test_a_row_does_not_depend_on_its_batch_or_thread(auto):
    embeddings = EMBEDDINGS[:40] * (np.arange(40) % 2 == 0)[:, None]
    with ThreadPoolExecutor(4) as threads:
        alone = threads.map(lambda i: auto.confidences(GIVEN[[i]], embeddings[[i]])[0], range(40))
    assert np.allclose(auto.confidences(GIVEN[:40], embeddings), list(alone), rtol=1e-3)


@pytest.mark.parametrize("pictured", [False, True])
def test_confidences_and_thresholds_hold_on_new_images(auto, pictured):
    tags, embeddings = planted(3000, seed=1)
    random = np.random.default_rng(0)
    sizes = [size for size in np.diff(tags.indptr) if size]
    lost = [random.permutation(size) >= random.integers(1, max(size, 2)) for size in sizes]
    known, hidden = hide(tags, np.concatenate(lost))
    chances, right = auto.confidences(known, embeddings if pictured else None), hidden.toarray()
    for low, high in (0, 0.1), (0.1, 0.6), (0.6, 1):
        among = (chances > low) & (chances <= high)
        assert right[among].mean() == pytest.approx(chances[among].mean(), abs=0.08)


def test_a_target_precision_holds_on_lists_that_are_mostly_complete(auto):
    tags, embeddings = planted(2000, seed=3)
    known, hidden = split_pairs(tags, seed=1)
    chances, right = auto.confidences(known, embeddings), hidden.toarray()
    assert right[chances >= auto.threshold_for(0.4)].mean() == pytest.approx(0.4, abs=0.07)
    assert auto.threshold_for(0.2) < auto.threshold_for(0.4) < 1 < auto.threshold_for(1.01)


def test_support_is_the_confidence_without_the_tag(completer):
    tags, embeddings = planted(6, seed=2)
    expected = []
    for row, column in zip(*tags.nonzero(), strict=True):
        others = lists(np.setdiff1d(tags[[row]].indices, column))
        expected.append(completer.confidences(others, embeddings[[row]])[0, column])
    assert completer.support(tags, embeddings) == pytest.approx(expected, rel=1e-3)


def test_a_wrong_tag_has_the_least_support_though_it_was_learned():
    spoiled = GIVEN + sparse.csr_array(([np.float32(1)], ([0], [33])), shape=GIVEN.shape)
    support = trained(corpus_of(spoiled, EMBEDDINGS)).support(spoiled, EMBEDDINGS)
    assert tuple(np.transpose(spoiled.nonzero())[support.argmin()]) == (0, 33)
    assert support.min() < 0.02


def test_a_tag_that_nothing_describes_is_never_suggested():
    completer = trained(corpus_of(matrix(GIVEN.toarray() * (np.arange(TAGS) != 4))), "ease")
    assert 4 not in columns(suggested(completer, [0], limit=TAGS))
