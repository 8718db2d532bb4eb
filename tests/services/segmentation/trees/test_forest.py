from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import QuantileTransformer

from pathwood_services.segmentation.trees import forest as forest_module
from pathwood_services.segmentation.trees.forest import Bags, Criterion, Forest, ForestOptions
from pathwood_services.segmentation.trees.lanes import MISSING, pack_samples
from pathwood_services.segmentation.trees.neighbourhood import trusted_samples


def planted(count=400, classes=3, *, noise=0.1, missing=0.0, seed=0):
    """Of six features, the third alone tells the class."""
    random = np.random.default_rng(seed)
    samples = random.integers(255, size=(count, 6))
    labels = 1 + samples[:, 2] * classes // 255
    labels = np.where(random.random(count) < noise, random.permutation(labels), labels)
    samples[random.random(samples.shape) < missing] = MISSING
    return samples.astype(np.uint8), labels.astype(np.uint8)


def goes_left(split, samples):
    return (samples[:, split["feature"]].astype(int) + split["shift"]) % 256 <= split["bound"]


def plain_walk(forest, samples):
    """The leaf that each sample reaches, as (trees, samples)."""
    splits = forest.splits.tolist()

    def leaf(node, sample):
        while node >= 0:
            left, right, feature, shift, bound = splits[node]
            node = left if (sample[feature] + shift) % 256 <= bound else right
        return ~node

    rows = samples.tolist()
    return np.array([[leaf(root, row) for row in rows] for root in forest.roots.tolist()])


def tally(forest, leaves, counted=1):
    """As (samples, classes)."""
    weights = forest.weights[:, None].astype(int) * counted
    return np.stack([((leaves == at) * weights).sum(0) for at in range(len(forest.classes))], 1)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (planted(), {}),
        (planted(noise=0.4), {"weighted_votes": True}),
        (planted(missing=0.2), {}),
        (planted(3000, 255), {"trees": 8}),
        (planted(30), {"trees": 1000, "weighted_votes": True}),
        (planted(classes=1), {}),
        ((np.uint8([[0] * 6] * 3 + [[9] * 6]), np.uint8([1, 1, 2, 2])), {"weighted_votes": True}),
    ],
    ids=["plain", "weighted", "missing", "255 classes", "1000 trees", "only leaves", "some leaves"],
)
def test_the_fast_walk_votes_as_a_plain_one(data, options):
    forest = Forest.grow(*data, ForestOptions(**options))
    samples = planted(150, missing=0.1, seed=1)[0]
    votes = tally(forest, plain_walk(forest, samples))
    (winners, margins), shares = (
        each.transpose(1, 0, 2).reshape(each.shape[1], -1)[:, : len(samples)]
        for each in forest.vote(pack_samples(samples), shares=True)
    )
    exact = 255 * votes / forest.weights.sum()
    second, first = np.sort(np.pad(exact, ((0, 0), (1, 0))))[:, -2:].T
    np.testing.assert_array_equal(winners, votes.argmax(1))
    np.testing.assert_array_equal(forest.predict(samples), forest.classes[winners])
    np.testing.assert_allclose(shares.T, exact, atol=0.501)
    np.testing.assert_allclose(margins, first - second, atol=0.501)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("criterion", Criterion)
def test_each_split_is_the_best_of_all(criterion, missing):
    options = ForestOptions(trees=1, criterion=criterion, features_per_split=6)
    data = planted(50, noise=0.5, missing=missing)
    forest, bags = Forest.grow(*data, options), Bags(*data, options)

    def cost(labels, left):
        sides = [np.bincount(side) for side in (labels[left], labels[~left]) if len(side)]
        if criterion is Criterion.GINI:
            return sum(side.sum() - (side**2).sum() / side.sum() for side in sides)
        return sum(side.sum() * stats.entropy(side) for side in sides)

    def check(node, samples, labels):
        if node < 0:
            assert set(labels) == {~node}
            return
        cuts = (
            (column <= bound) | (missing_left & (column == MISSING))
            for column in samples.T
            for bound in np.unique(column)
            for missing_left in {False, bool(missing)}
        )
        split = forest.splits[node]
        left = goes_left(split, samples)
        assert cost(labels, left) == pytest.approx(min(cost(labels, cut) for cut in cuts))
        check(split["left"], samples[left], labels[left])
        check(split["right"], samples[~left], labels[~left])

    drawn = np.repeat(np.arange(50), bags.draw(0)[0])
    assert len(forest.splits) > 5
    check(forest.roots[0], bags.samples[drawn], bags.ranks[drawn])


@pytest.mark.parametrize(("data", "repeats"), [("digits", 1), ("wine", 3), ("breast_cancer", 1)])
def test_it_is_as_accurate_as_scikit_learn(data, repeats):
    samples, labels = getattr(datasets, f"load_{data}")(return_X_y=True)
    ours, theirs = [], []
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0)
    for seed, (train, test) in enumerate(folds.split(samples, labels)):
        ranks = QuantileTransformer(n_quantiles=100).fit(samples[train]).transform(samples)
        codes, options = np.rint(254 * ranks).astype(np.uint8), ForestOptions(trees=100, seed=seed)
        forest = Forest.grow(codes[train], labels[train].astype(np.uint8), options)
        peer = RandomForestClassifier(100, random_state=seed).fit(samples[train], labels[train])
        ours.append(np.mean(forest.predict(codes[test]) == labels[test]))
        theirs.append(peer.score(samples[test], labels[test]))
    assert np.mean(ours) > np.mean(theirs) - 0.01


def test_a_missing_value_is_learnt_from_or_else_follows_the_majority():
    def predict(values, labels, asked):
        samples = np.repeat(np.uint8(values), 20)[:, None]
        forest = Forest.grow(samples, np.repeat(np.uint8(labels), 20), ForestOptions())
        return forest.predict(np.uint8(asked)[:, None]).tolist()

    assert predict([10, 200, MISSING], [1, 2, 3], [0, 254, MISSING]) == [1, 2, 3]
    assert predict([10, 20, 200], [1, 1, 2], [MISSING]) == [1]
    assert predict([10, 190, 200], [1, 2, 2], [MISSING]) == [2]


@pytest.mark.parametrize(("balance", "drawn"), [(0, [900, 100]), (0.5, [750, 250]), (1, [500] * 2)])
def test_balance_sets_each_share_of_a_bag(balance, drawn):
    labels = np.repeat(np.uint8([7, 9]), [900, 100])
    bags = Bags(planted(1000)[0], labels, ForestOptions(balance=balance))
    assert np.bincount(bags.ranks, bags.draw(3)[0]).tolist() == drawn


def test_cleaning_drops_strays_of_the_larger_class_alone():
    random = np.random.default_rng(0)
    centres = np.repeat([50, 200, 200, 50], [200, 40, 1, 1])
    samples = random.normal(centres[:, None], 5, (len(centres), 4)).astype(np.uint8)
    labels = np.repeat(np.uint8([1, 2, 1, 2]), [200, 40, 1, 1])
    trusted = trusted_samples(samples, labels)
    assert not trusted[240]
    assert trusted[labels == 2].all()
    # The rare class's stray clears its three neighbours.
    assert np.count_nonzero(~trusted[:200]) == 3
    cleaned = Forest.grow(samples, labels, ForestOptions(clean_neighbourhoods=True))
    assert cleaned.predict(samples[240:241]) == [2]


def test_importance_finds_the_planted_feature_and_selection_keeps_it():
    forest = Forest.grow(*planted(), ForestOptions())
    assert forest.importance.sum() == pytest.approx(1)
    assert forest.importance[2] > 0.6
    selected = Forest.grow(*planted(), ForestOptions(features_kept=2))
    assert set(selected.splits["feature"]) == set(np.argsort(forest.importance)[-2:])


def test_weights_and_error_come_from_the_samples_out_of_bag():
    data, options = planted(noise=0.3), ForestOptions(trees=12, weighted_votes=True)
    forest, bags = Forest.grow(*data, options), Bags(*data, options)
    unseen = np.array([bags.draw(tree)[0] == 0 for tree in range(12)])
    leaves = plain_walk(forest, bags.samples)
    right = ((leaves == bags.ranks) & unseen).sum(1)
    merits = np.log(2 * (right + 1) / (unseen.sum(1) - right + 1))
    np.testing.assert_allclose(forest.weights / 64, merits / merits.max(), atol=1 / 64)
    wrong = tally(forest, leaves, unseen).argmax(1) != bags.ranks
    assert bags.out_of_bag_error(forest) == wrong[unseen.any(0)].mean()


def test_there_is_no_error_out_of_bag_when_every_tree_saw_all():
    data = np.uint8([[0], [9]]), np.uint8([1, 2])
    assert np.isnan(
        Bags(*data, ForestOptions()).out_of_bag_error(Forest.grow(*data, ForestOptions()))
    )


def test_one_tree_votes_as_it_does_in_its_forest():
    samples, labels = planted(20, 2)
    samples[2:] = 0
    forest = Forest.grow(samples, labels, ForestOptions(trees=40))
    assert forest.roots.min() < 0 < forest.roots.max()
    for number, leaves in enumerate(plain_walk(forest, samples)):
        np.testing.assert_array_equal(forest.tree(number).predict(samples), forest.classes[leaves])


def test_a_forest_follows_from_its_seed_on_any_number_of_cores(monkeypatch):
    def splits(seed):
        return Forest.grow(*planted(), ForestOptions(seed=seed)).splits.tobytes()

    first = splits(0)
    monkeypatch.setattr(forest_module, "core_count", lambda: 7)
    assert first == splits(0) != splits(1)


def _swap_across_trees(forest):
    left = forest.splits["left"]
    ends = np.flatnonzero(left >= 0)[[0, -1]]
    left[ends] = left[ends[::-1]]
    return forest


def _set(field, value):
    def damage(forest):
        forest.splits[field][1] = value
        return forest

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        _set("feature", 6),
        _set("left", 0),
        _set("right", 10**6),
        _set("left", ~3),
        _swap_across_trees,
        lambda forest: replace(forest, roots=forest.roots[::-1]),
        lambda forest: replace(forest, weights=0 * forest.weights),
        lambda forest: replace(forest, weights=forest.weights[1:]),
        lambda forest: replace(forest, classes=forest.classes[:0]),
    ],
)
def test_a_damaged_forest_is_refused(damage):
    samples, labels = planted()
    forest = Forest.grow(samples, labels, ForestOptions(trees=3))
    copy = Forest.from_arrays(forest.to_arrays(), 6)
    np.testing.assert_array_equal(copy.predict(samples), forest.predict(samples))
    with pytest.raises(ValueError, match="do not fit"):
        Forest.from_arrays(damage(copy).to_arrays(), 6)
