import numpy as np
import pytest

import pathwood
from pathwood.v1 import tags_pb2
from tests.samples import COLOURS, DIMENSIONS, TOPICS, fill_with_topics, picture
from tests.servers import InlineServer


def tags_of(suggestions):
    return [each.tag for each in suggestions]


@pytest.fixture
def trained(client, name):
    collection = fill_with_topics(client, name)
    collection.train_tags("ease").wait()
    return collection


@pytest.mark.parametrize("model", ["auto", "bpr", "ease"])
def test_a_model_finds_the_missing_tag_and_says_why(client, name, model):
    collection = fill_with_topics(client, name)
    job = collection.train_tags(model).wait()
    assert job.metrics["ndcg"] > 0.5
    assert job.done == job.total > 0
    best, *rest = collection.suggest_tags(item="cat-1", limit=5)
    assert best.tag == "purr"
    assert best.because
    assert set(best.because) <= {"whiskers", "milk", "sofa"}
    assert 1 >= best.score > rest[0].score >= 0
    assert not {"whiskers", "milk", "sofa"} & set(tags_of(rest))


def test_a_seed_repeats_whatever_the_order_of_writes(client, name):
    first = fill_with_topics(client, name)
    items = list(first.items())[::-1]
    second = client.create_collection(f"{name}-b", encoder=None)
    second.upsert(items, tags=[item.tags for item in items])
    for collection in (first, second):
        collection.train_tags("funksvd", seed=3, epochs=5).wait()
    assert first.suggest_tags(tags=["bone"]) == second.suggest_tags(tags=["bone"])


def test_any_list_is_completed_and_unknown_tags_are_reported(trained):
    suggestions = trained.suggest_tags(tags=[" HIVE ", "honey", "zeppelin"], limit=2)
    assert set(tags_of(suggestions)) == {"flower", "wax"}
    assert suggestions.unknown_tags == ["zeppelin"]
    assert len(trained.suggest_tags(tags=["zeppelin"])) == len(trained.suggest_tags()) == 10


def test_an_item_with_every_tag_gets_no_suggestion(trained):
    trained.upsert(["all"], tags=[[tag for own in TOPICS.values() for tag in own]])
    assert trained.suggest_tags(item="all") == []


def test_vectors_tag_an_item_that_has_no_tags(client, name):
    collection = fill_with_topics(client, name, with_vectors=True)
    collection.train_tags().wait()
    dog = np.eye(DIMENSIONS)[3]
    collection.upsert(["new"], [dog])
    assert set(tags_of(collection.suggest_tags(item="new", limit=4))) == set(TOPICS["dog"])
    assert set(tags_of(collection.suggest_tags(vector=dog, limit=4))) == set(TOPICS["dog"])


def test_a_new_image_is_tagged_from_its_pixels(client, name):
    collection = client.create_collection(name, encoder="classic")
    pairs = [(colour, seed) for colour in COLOURS for seed in range(8)]
    images = [picture(*pair) for pair in pairs]
    collection.upsert(map(str, pairs), images=images, tags=[[colour] for colour, _ in pairs])
    collection.train_tags().wait()
    assert collection.suggest_tags(image=picture("green", seed=99))[0].tag == "green"


def test_a_model_of_tags_alone_refuses_a_vector(client, name):
    collection = fill_with_topics(client, name, with_vectors=True)
    collection.train_tags("ease").wait()
    with pytest.raises(pathwood.FailedPrecondition, match="learned from tags alone"):
        collection.suggest_tags(vector=np.ones(DIMENSIONS))


def test_rejected_and_blocked_tags_never_come_back(trained):
    trained.tags.review(reject=[("cat-1", "purr")])
    trained.tags.block("honey")
    for _ in range(2):
        assert "purr" not in tags_of(trained.suggest_tags(item="cat-1", limit=100))
        assert "honey" not in tags_of(trained.suggest_tags(tags=["hive"], limit=100))
        trained.train_tags("ease").wait()
    trained.tags.complete(threshold=0).wait()
    assert "purr" not in trained.get("cat-1")[0].tags
    assert "honey" not in trained.get("bee-1")[0].tags
    trained.tags.unblock("honey")
    assert "honey" in tags_of(trained.suggest_tags(item="bee-1"))


def test_the_model_follows_renames_merges_and_aliases(trained):
    trained.tags.rename("purr", "Purring")
    trained.tags.alias("couch", "sofa")
    trained.tags.merge("milk", "whiskers")
    suggestions = trained.suggest_tags(tags=["couch"], limit=100)
    assert set(tags_of(suggestions[:2])) == {"Purring", "whiskers"}
    assert not {"purr", "milk", "sofa", "couch"} & set(tags_of(suggestions))
    assert suggestions.unknown_tags == []


def test_a_level_that_a_known_tag_implies_is_not_suggested(client, name):
    collection = client.create_collection(name, encoder=None)
    lists = [["Places|Hungary", "Places|Hungary|Budapest", "bridge"], ["bridge", "river"]] * 10
    collection.upsert(range(20), tags=lists)
    collection.train_tags("ease").wait()
    assert tags_of(collection.suggest_tags(tags=["places | hungary | budapest"])) == [
        "bridge",
        "river",
    ]


def test_an_alias_of_a_level_stands_in_the_known_tags_under_it(client, name):
    collection = client.create_collection(name, encoder=None)
    lists = [["Places|Hungary", "Places|Hungary|Budapest", "bridge"], ["bridge", "river"]] * 10
    collection.upsert(range(20), tags=lists)
    collection.train_tags("ease").wait()
    collection.tags.alias("Orte", "Places")
    suggestions = collection.suggest_tags(tags=["Orte|Hungary|Budapest"])
    assert tags_of(suggestions) == ["bridge", "river"]
    assert suggestions.unknown_tags == []
    unseen = collection.suggest_tags(tags=["Orte|Hungary|Eger"])
    assert "Places|Hungary" not in tags_of(unseen)
    assert unseen.unknown_tags == ["Orte|Hungary|Eger"]

    collection.upsert(["given", "judged"], tags=[["Orte|Hungary|Budapest"], ["bridge"]])
    collection.tags.review(reject=[("judged", "Orte|Hungary")])
    assert tags_of(collection.suggest_tags(item="given")) == ["bridge", "river"]
    assert tags_of(collection.suggest_tags(item="judged")) == ["river"]


def test_scores_agree_with_suggestions(trained):
    tags, scores = trained.tags.scores(["dog-2", "ant-0"])
    best = trained.suggest_tags(item="ant-0")[0]
    assert tags[scores[1].argmax()] == best.tag
    assert scores[1].max() == pytest.approx(best.score, abs=1e-5)
    assert {tags[at] for at in np.flatnonzero(scores[0] < 0)} == {"leash", "bone", "park"}


def test_versions_go_live_on_every_replica_and_roll_back(trained, server):
    with InlineServer(server.data_dir) as replica:
        other = replica.client.collection(trained.name)
        before = other.suggest_tags(item="dog-2")
        trained.train_tags("funksvd", epochs=2).wait()
        assert (before.model_version, other.suggest_tags(item="dog-2").model_version) == (1, 2)
        assert trained.tags.roll_back().model == "ease"
        assert other.suggest_tags(item="dog-2") == before
    assert [(each.version, each.live) for each in trained.tags.models()] == [(2, False), (1, True)]
    with pytest.raises(pathwood.FailedPrecondition, match="no earlier"):
        trained.tags.roll_back()
    with pytest.raises(pathwood.NotFound, match="kept are: 2, 1"):
        trained.tags.roll_back(7)
    assert trained.tags.roll_back(2).live


def test_a_diverging_or_cancelled_run_leaves_the_last_model_live(trained):
    with pytest.raises(pathwood.JobFailed, match=r"learning.rate"):
        trained.train_tags("funksvd", learning_rate=1e6).wait()
    job = trained.train_tags("bpr", epochs=10_000, factors=512).cancel()
    assert job.state == "cancelled"
    assert trained.suggest_tags(item="cat-1").model_version == 1


@pytest.mark.parametrize(
    ("lists", "cause"),
    [([], "is empty"), ([[], []], "no image has a tag"), ([["a"], ["a"]], "only one tag")],
)
def test_nothing_to_learn_is_a_clear_error(client, name, lists, cause):
    collection = client.create_collection(name, encoder=None)
    collection.upsert(range(len(lists)), tags=lists)
    with pytest.raises(pathwood.JobFailed, match=cause):
        collection.train_tags().wait()
    with pytest.raises(pathwood.FailedPrecondition, match="no tag model yet"):
        collection.suggest_tags(tags=["a"])


def test_bad_requests_are_refused_before_any_job(trained):
    for call, cause in [
        (lambda: trained.train_tags("magic"), "choose auto, bpr"),
        (lambda: trained.train_tags("bpr", factors=0), "factors"),
        (lambda: trained.tags.complete(threshold=2), "from 0 to 1"),
        (lambda: trained.tags.complete(precision=0), "above 0"),
        (
            lambda: trained.tags.review(accept=[("cat-1", "x")], reject=[("cat-1", "X")]),
            "both accepted and",
        ),
    ]:
        with pytest.raises(pathwood.InvalidArgument, match=cause):
            call()
    with pytest.raises(pathwood.NotFound, match='"nobody"'):
        trained.suggest_tags(item="nobody")


def test_completion_can_be_previewed_reviewed_and_taken_back(trained):
    before = list(trained.tags.rows())
    preview = trained.tags.complete(threshold=0, limit=1, dry_run=True).wait()
    assert list(trained.tags.rows()) == before
    job = trained.tags.complete(threshold=0, limit=1).wait()
    assert list(job.outcomes()) == list(preview.outcomes())
    assert job.counts == {"tagged": 160}
    assert (preview.metrics, job.metrics) == ({"tags_written": 0}, {"tags_written": 160})
    assert trained.count({"tags": "purr"}) == 40
    assert list(trained.get("cat-1")[0].machine_tags) == ["purr"]
    assert "purr" not in tags_of(trained.suggest_tags(item="cat-1"))

    first, second, *others = trained.tags.review_queue("purr")
    assert len(others) == 8
    assert trained.tags.review(accept=[first], reject=[second]) == 2
    assert list(trained.tags.review_queue("purr")) == others
    assert job.revert_tags() == 158
    kept = [row for row in trained.tags.rows() if row not in before]
    assert kept == [{"id": first.id, "tag": "purr"}]
    assert list(trained.tags.review_queue()) == []


def test_a_reopened_tag_waits_as_it_did_and_belongs_to_its_job(client, trained):
    job = trained.tags.complete(threshold=0, limit=1).wait()
    calls, name = client.connection.tags, trained.name
    first_page = tags_pb2.ListReviewQueueRequest(collection=name, page_size=3)
    before = calls.ListReviewQueue(first_page)
    accepted, rejected, _ = before.pending
    trained.tags.review(accept=[(accepted.id, accepted.tag)], reject=[(rejected.id, rejected.tag)])
    assert (before.total, calls.ListReviewQueue(first_page).total) == (160, 158)

    given = tags_pb2.PendingTag(id="dog-2", tag="leash")
    request = tags_pb2.ReviewTagsRequest(collection=name, reopen=[*before.pending, given])
    assert calls.ReviewTags(request).count == 2
    assert calls.ListReviewQueue(first_page) == before
    assert trained.count({"$id": rejected.id, "tags": rejected.tag}) == 1
    assert job.revert_tags() == 160


def test_a_deleted_tag_is_no_longer_suggested(trained):
    trained.tags.delete("honey")
    assert "honey" not in tags_of(trained.suggest_tags(tags=["hive"], limit=100))


def test_the_queue_pages_through_equal_confidences(client, name):
    collection = fill_with_topics(client, name, each=100)
    collection.train_tags("ease").wait()
    written = collection.tags.complete(threshold=0, limit=4).wait().counts["tagged"]
    queue = list(collection.tags.review_queue())
    assert len(set(queue)) == len(queue) == written > 1000
    assert queue == sorted(queue, key=lambda each: each.confidence)


def test_a_target_precision_writes_only_the_likely_tags(trained):
    with pytest.raises(pathwood.FailedPrecondition, match="never reached"):
        trained.tags.complete(precision=0.95)
    trained.upsert(["short"], tags=[["hive"]])
    job = trained.tags.complete(precision=0.4, dry_run=True).wait()
    written = list(job.outcomes())
    assert {each.tag for each in written if each.id == "short"} == {"honey", "flower", "wax"}
    assert all(each.tag in TOPICS[each.id[:3]] for each in written if each.id != "short")


def test_verdicts_feed_the_next_training(trained):
    trained.tags.review(accept=[(f"dog-{number}", "stick") for number in range(30)])
    trained.train_tags("ease").wait()
    assert "stick" in tags_of(trained.suggest_tags(item="dog-35", limit=2))


def test_a_tag_that_does_not_fit_is_the_most_doubtful(trained):
    trained.upsert(["bee-0"], tags=[["honey", "flower", "wax", "leash"]])
    trained.train_tags("ease").wait()
    worst = trained.tags.doubtful(3)[0]
    assert (worst.id, worst.tag) == ("bee-0", "leash")
