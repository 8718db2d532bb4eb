import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from pathwood_services.opf.forest import UNLABELLED, OptimumPathForest, Plan
from pathwood_services.opf.spanning import Distance, spanning_tree

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
CLOSE = {"abs": 2e-4}


@st.composite
def problems(draw):
    """Samples in general position, their labels, new vectors and a distance."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, width = draw(st.integers(2, 40)), draw(st.integers(3, 8))
    points = random.normal(size=(count + 10, width)).astype(np.float32)
    labels = 3 * points[:count, : draw(st.integers(2, 3))].argmax(axis=1)
    labels[random.random(count) < draw(st.sampled_from([0, 0.6]))] = UNLABELLED
    labels[:2] = 0, 3
    return points[:count], labels, points[count:], draw(st.sampled_from(Distance))


def minimax(distances):
    """The cheapest path between every pair, by Floyd and Warshall."""
    costs = distances.copy()
    np.fill_diagonal(costs, 0)
    for middle in range(len(costs)):
        costs = np.minimum(costs, np.maximum(costs[:, [middle]], costs[[middle]]))
    return costs


def oracle(samples, labels, distance):
    """Roots, costs and labels on the complete graph, with no spanning tree."""
    distances = cdist(samples, samples, distance.value)
    known = np.flatnonzero(labels != UNLABELLED)
    among_known = distances[np.ix_(known, known)]
    # An edge is in the spanning tree exactly when no detour is cheaper.
    borders = (among_known == minimax(among_known)) & (labels[known, None] != labels[known])
    is_root = np.isin(np.arange(len(samples)), known[borders.any(axis=1)])
    costs, conquered, done = np.where(is_root, 0, np.inf), labels.copy(), np.zeros_like(is_root)
    for _ in samples:
        cheapest = np.where(done, np.inf, costs).argmin()
        done[cheapest] = True
        offers = np.maximum(costs[cheapest], distances[cheapest])
        conquered[offers < costs] = conquered[cheapest]
        costs = np.minimum(costs, offers)
    assert costs == pytest.approx(minimax(distances)[is_root].min(axis=0))
    return is_root, costs, conquered


@seeded
@given(problems())
def test_roots_costs_and_labels_equal_the_oracle(problem):
    samples, labels, _, distance = problem
    is_root, costs, conquered = oracle(samples, labels, distance)
    forest = OptimumPathForest.grow(samples, labels, distance)
    assert forest.is_root.tolist() == is_root.tolist()
    assert forest.costs == pytest.approx(costs, **CLOSE)
    assert forest.labels.tolist() == conquered.tolist()


@seeded
@given(problems())
def test_plan_a_takes_the_cheapest_offer(problem):
    samples, labels, vectors, distance = problem
    _, costs, conquered = oracle(samples, labels, distance)
    offers = np.maximum(costs, cdist(vectors, samples, distance.value))
    winners = conquered[offers.argmin(axis=1)]
    rivals = np.where(conquered == winners[:, None], np.inf, offers).min(axis=1)
    prediction = OptimumPathForest.grow(samples, labels, distance).predict(vectors)
    assert prediction.labels.tolist() == winners.tolist()
    assert prediction.costs == pytest.approx(offers.min(axis=1), **CLOSE)
    assert prediction.confidences == pytest.approx(1 - offers.min(axis=1) / rivals, abs=1e-3)


@seeded
@given(problems())
def test_plan_b_takes_the_lowest_mean_over_roots(problem):
    samples, labels, vectors, distance = problem
    is_root, _, _ = oracle(samples, labels, distance)
    forest = OptimumPathForest.grow(samples, labels, distance)
    costs = forest.class_costs(vectors, Plan.CHEAPEST_CLASS)
    chosen = forest.predict(vectors, Plan.CHEAPEST_CLASS).labels
    for vector, found, label in zip(vectors, costs, chosen, strict=True):
        points = np.vstack([samples, vector])
        paths = minimax(cdist(points, points, distance.value))[-1, :-1]
        means = {each: paths[is_root & (labels == each)].mean() for each in forest.classes}
        assert found == pytest.approx(list(means.values()), **CLOSE)
        assert means[label] == pytest.approx(min(means.values()), **CLOSE)


@seeded
@given(st.integers(0, 2**32), st.integers(1, 30), st.integers(2, 4))
def test_costs_are_minimax_among_copies_and_ties(seed, count, side):
    random = np.random.default_rng(seed)
    samples = random.integers(side, size=(count, 2)).astype(np.float32)
    labels = random.integers(3, size=count)
    forest = OptimumPathForest.grow(samples, labels)
    expected = minimax(cdist(samples, samples))[forest.is_root].min(axis=0)
    assert forest.costs == pytest.approx(expected, abs=2e-3)
    assert forest.labels.tolist() == labels.tolist()
    for plan in Plan:
        confidences = forest.predict(samples, plan).confidences
        assert ((confidences >= 0) & (confidences <= 1)).all()


@seeded
@given(problems(), st.integers(2, 9))
def test_the_tree_from_blocks_is_the_tree_of_the_whole(problem, block):
    samples, _, _, distance = problem
    expected = csgraph.minimum_spanning_tree(np.triu(cdist(samples, samples, distance.value), 1))
    tree = spanning_tree(samples, distance, block)
    assert {frozenset(edge) for edge in zip(tree.heads, tree.tails, strict=True)} == {
        frozenset(edge) for edge in zip(*expected.nonzero(), strict=True)
    }
    assert tree.lengths.sum() == pytest.approx(expected.sum(), rel=1e-3)


def test_memory_stays_far_below_the_distance_matrix():
    points = np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32)
    tracemalloc.start()
    spanning_tree(points, Distance.EUCLIDEAN, block=500)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3000 * 3000 * 4 / 6


def line(*positions):
    return np.array(positions, np.float32)[:, None]


def test_unlabelled_samples_carry_a_class_past_a_nearer_rival():
    samples, labels = line(0, 10, *range(1, 8)), np.array([0, 1, *[UNLABELLED] * 7])
    assert OptimumPathForest.grow(samples[:2], labels[:2]).predict(line(7.5)).labels == [1]
    assert OptimumPathForest.grow(samples, labels).predict(line(7.5)).labels == [0]


def test_joined_samples_extend_their_trees_and_add_no_root():
    forest = OptimumPathForest.grow(line(0, 10), np.array([0, 1]))
    for position in (2, 4.5, 6):
        forest = forest.joined(line(position))
    assert forest.labels.tolist() == [0, 1, 0, 0, 0]
    assert forest.costs == pytest.approx([0, 0, 2, 2.5, 2.5])
    assert forest.is_root.tolist() == [True, True, False, False, False]


def test_a_labelled_sample_joins_its_own_class_however_far():
    forest = OptimumPathForest.grow(line(0, 10), np.array([0, 1])).joined(line(1), np.array([1]))
    assert (forest.labels[-1], forest.parents[-1], forest.costs[-1]) == (1, 1, pytest.approx(9))
    assert forest.class_costs(line(1), Plan.CHEAPEST_CLASS)[0] == pytest.approx([1, 9])


def test_a_large_offset_loses_no_precision():
    forest = OptimumPathForest.grow(line(0, 1, 3, 4) + 1e6, np.array([0, 0, 1, 1]))
    assert forest.costs == pytest.approx([1, 0, 0, 1])


@pytest.mark.parametrize("plan", Plan)
def test_one_class_is_predicted_with_no_rival(plan):
    prediction = OptimumPathForest.grow(line(0, 1), np.array([4, 4])).predict(line(0, 9), plan)
    assert (prediction.labels.tolist(), prediction.confidences.tolist()) == ([4, 4], [1, 1])


@pytest.mark.parametrize("plan", Plan)
def test_a_stored_forest_predicts_the_same(plan):
    points = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)
    forest = OptimumPathForest.grow(points[:40], points[:40].argmax(axis=1), Distance.COSINE)
    stored = safetensors.numpy.save(forest.to_arrays())
    restored = OptimumPathForest.from_arrays(safetensors.numpy.load(stored))
    np.testing.assert_array_equal(restored.predict(points, plan), forest.predict(points, plan))


@pytest.mark.parametrize(
    ("samples", "labels", "message"),
    [
        (line(0, np.nan), [0, 1], "vector 1 holds NaN"),
        (line(1e30, 0), [0, 1], "vector 0 holds NaN or a value beyond"),
        (line(0, 1), [-1, -1], "no sample has a class"),
        (line(0, 1), [0, -2], "label -2 is negative"),
        (line(0, 1), [0], "one for each of 2 vectors"),
        (np.zeros(2, np.float32), [0, 1], "one row for each"),
    ],
)
def test_bad_training_data_is_refused(samples, labels, message):
    with pytest.raises(ValueError, match=message):
        OptimumPathForest.grow(samples, np.array(labels))


def test_bad_input_to_a_grown_forest_is_refused():
    forest = OptimumPathForest.grow(line(0, 1), np.array([0, 1]))
    with pytest.raises(ValueError, match="3 dimensions, but the forest grew on 1"):
        forest.predict(np.zeros((1, 3), np.float32))
    with pytest.raises(ValueError, match="class 2 has no tree"):
        forest.joined(line(5), np.array([2]))
    with pytest.raises(ValueError, match="lacks distance"):
        OptimumPathForest.from_arrays({})
