import pytest

from pathwood import FailedPrecondition, InvalidArgument, JobFailed, NotFound
from tests.samples import GROUPS, clusters, fill_with_clusters, group_of, ids_of

LABELS = {f"{group}-{number}": group for group in GROUPS for number in range(3)}


@pytest.mark.parametrize(
    "options",
    [{}, {"forest": "semi_supervised", "plan": "cheapest_class", "distance": "cosine"}],
    ids=["defaults", "others"],
)
def test_a_classifier_labels_new_vectors(animals, options):
    animals.train_classifier("kinds", LABELS, **options).wait(120)
    ids, vectors = clusters(each=40, seed=1)
    predictions = animals.classify("kinds", item="dog-9", vector=vectors)
    assert [each.label for each in predictions] == ["dog", *map(group_of, ids)]
    assert all(0 <= each.confidence <= 1 for each in predictions)


def test_training_again_replaces_a_classifier_and_deleting_removes_it(animals):
    animals.train_classifier("kinds", LABELS).wait(120)
    assert animals.classify("kinds", item="ant-1")[0].label == "ant"
    animals.train_classifier("kinds", tags=["cat", "dog"]).wait(120)
    assert [(each.version, each.labels) for each in animals.classifiers()] == [(2, ["cat", "dog"])]
    assert animals.classify("kinds", item="ant-1")[0].label != "ant"
    with pytest.raises(InvalidArgument, match="words"):
        animals.classify("kinds", text="cat")
    animals.delete_classifier("kinds")
    with pytest.raises(NotFound, match="train it first"):
        animals.classify("kinds", item="ant-1")


def test_a_damaged_model_and_deleted_labels_are_reported(inline):
    animals = fill_with_clusters(inline.client, "animals")
    animals.train_classifier("kinds", LABELS)
    inline.run_jobs()
    [model] = inline.runtime.settings.data_dir.glob("blobs/*/models/*")
    model.write_bytes(model.read_bytes()[:-1])
    with pytest.raises(FailedPrecondition, match="damaged"):
        animals.classify("kinds", item="ant-1")
    job = animals.train_classifier("kinds", {"ant-0": "ant", "bee-0": "bee"})
    animals.delete("bee-0")
    inline.run_jobs()
    with pytest.raises(JobFailed, match="fewer than two classes"):
        job.wait()


@pytest.mark.parametrize(
    "option",
    [
        ("forest", "semi_supervised"),
        ("plan", "cheapest_class"),
        ("optimisation", "local"),
        ("feedback", "planned"),
        ("distance", "cosine"),
        ("irrelevance", "direct"),
        ("features", "embedding"),
    ],
    ids="=".join,
)
def test_each_option_ranks(animals, option):
    marks = {"relevant": ["cat-1"], "irrelevant": ["dog-1", "ant-1", "bee-1"]}
    page = animals.rank(item="cat-0", method="opf", options=dict([option]), **marks)
    assert list(map(group_of, ids_of(page.results))) == ["cat"] * 10


def test_features_that_the_collection_lacks_are_refused(animals):
    with pytest.raises(FailedPrecondition, match="choose from embedding"):
        animals.rank(item="cat-0", method="opf", options={"features": "sift"})
