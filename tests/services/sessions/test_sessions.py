from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pathwood import Conflict, Example, FailedPrecondition, InvalidArgument, NotFound, Page
from pathwood.v1 import ranking_pb2, sessions_pb2
from tests.samples import DIMENSIONS, fill_with_clusters, group_of, ids_of, picture, sideways_jpeg
from tests.servers import wait_until

every_method = pytest.mark.parametrize("method", ["auto", "opf", "harmonic"])


def groups(hits):
    return set(map(group_of, ids_of(hits)))


def assert_sound(page, marked=()):
    scores = [hit.score for hit in page.results]
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)
    assert len(set(ids_of(page.results))) == len(scores)
    assert not set(marked) & set(ids_of(page.results + page.to_judge))


@every_method
def test_marks_settle_an_ambiguous_query(animals, method):
    between = np.eye(DIMENSIONS)[2:4].sum(axis=0)
    session = animals.start_session(vector=between, method=method)
    page = session.mark(relevant=["cat-1", "cat-2", "cat-3"], irrelevant=["dog-1", "dog-2"])
    assert groups(page.results) == {"cat"}
    assert len(page.results) == len(page.to_judge) == 10


@every_method
@pytest.mark.parametrize(
    "marks",
    [
        {},
        {"relevant": ["cat-1", "cat-2"]},
        {"irrelevant": ["dog-1", "bee-2"]},
        {"relevant": ["cat-1"], "irrelevant": ["cat-copy"]},
        {"relevant_tags": ["cat", "unheard of"], "irrelevant_tags": ["dog"]},
        {"grades": {"cat-1": 0.5, "dog-1": -0.25}},
        {"relevant": [np.eye(DIMENSIONS)[2]], "irrelevant": [np.eye(DIMENSIONS)[0]]},
    ],
    ids="+".join,
)
def test_every_mix_of_marks_gives_a_sensible_page(animals, method, marks):
    animals.upsert(["cat-copy"], [animals.get("cat-1")[0].vector])
    page = animals.start_session(item="cat-0", method=method, page_size=5).mark(**marks)
    assert_sound(page, ["cat-0"])
    assert groups(page.results) == {"cat"}
    assert page.skipped_tags == marks.get("relevant_tags", [])[1:]


@every_method
def test_turning_down_a_copy_of_the_example_only_hides_that_copy(animals, method):
    animals.upsert(["copy"], [animals.get("cat-0")[0].vector])
    page = animals.rank(item="cat-0", irrelevant="copy", method=method)
    assert groups(page.results) == {"cat"}


@every_method
def test_irrelevant_marks_alone_lead_away_from_them(animals, method):
    page = animals.rank(irrelevant=["cat-0", "cat-1", "cat-2"], method=method)
    assert_sound(page)
    assert len(page.results) == 10
    assert "cat" not in groups(page.results)


@every_method
@pytest.mark.parametrize("size", [1, 2, 4])
def test_an_untagged_collection_smaller_than_a_page(client, name, method, size):
    tiny = client.create_collection(name, dimensions=4)
    with pytest.raises(FailedPrecondition, match="is empty"):
        tiny.start_session(vector=[1, 0, 0, 0], method=method)
    tiny.upsert(range(size), np.eye(size, 4) + 0.1)
    session = tiny.start_session(item=0, method=method)
    assert_sound(session.page)
    assert len(session.page.results) == size - 1
    assert session.mark(irrelevant=session.page.results, relevant_tags=["x"]).results == []
    assert ids_of(session.ranking()) == ["0"]


@every_method
def test_deleted_items_are_skipped_even_the_example(client, animals, method):
    session = animals.start_session(item="cat-0", method=method)
    shown = session.mark(relevant=["cat-1"]).results[0].id
    animals.delete(["cat-0", "cat-1", shown])
    assert shown not in ids_of(client.session(session.id).page.results)
    page = session.mark(irrelevant=["dog-0"])
    assert (page.skipped_items, groups(page.results)) == (["cat-1"], {"cat"})


@pytest.mark.parametrize(
    ("marks", "error", "message"),
    [
        (
            {"relevant": "ant-1", "irrelevant": "ant-1"},
            InvalidArgument,
            '"ant-1" is marked as both',
        ),
        ({"relevant_tags": "Ant", "irrelevant_tags": "ant"}, InvalidArgument, "marked as both"),
        ({"relevant": "nope"}, NotFound, 'item "nope"'),
        ({"grades": {"ant-1": 2}}, InvalidArgument, "use -1 to 1"),
        ({"grades": {"ant-1": np.nan}}, InvalidArgument, "use -1 to 1"),
        ({"relevant": [[1, 2]]}, InvalidArgument, "2 dimensions"),
        ({"text": "giraffe"}, FailedPrecondition, "siglip2"),
    ],
)
def test_a_bad_round_is_refused_and_leaves_no_trace(client, name, marks, error, message):
    session = fill_with_clusters(client, name, each=3).start_session(item="cat-0")
    with pytest.raises(error, match=message):
        session.mark(**marks)
    assert (session.refresh().round, session.marks) == (0, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "svm"}, "auto, opf, harmonic"),
        ({"options": {"plan": "b"}}, "has none"),
        ({"method": "opf", "options": {"plan": "b"}}, "cheapest_root"),
        ({"method": "harmonic", "options": {"keyword_share": 2}}, "share"),
        ({"ttl": 0}, "ttl"),
        ({"ttl": np.inf}, "ttl"),
        ({"page_size": 0}, "page_size"),
        ({"collapse": 2}, "cosine"),
        ({"item": None}, "needs an example"),
    ],
)
def test_a_bad_start_is_refused(client, name, arguments, message):
    animals = fill_with_clusters(client, name, each=3)
    with pytest.raises(InvalidArgument, match=message):
        animals.start_session(**{"item": "cat-0"} | arguments)
    assert list(animals.sessions()) == []


@every_method
def test_undo_and_resume_give_back_the_same_pages(client, animals, method):
    session = animals.start_session(item="cat-0", method=method)
    pages = [session.page, session.mark(relevant=["cat-1"]), session.mark(irrelevant=["dog-1"])]
    resumed = client.session(session.id)
    assert (resumed.round, resumed.method, resumed.page) == (2, method, pages[2])
    assert resumed.undo() == pages[1]
    assert resumed.mark(irrelevant=["dog-1"]) == pages[2]
    assert [resumed.undo(), resumed.undo()] == [pages[1], pages[0]]
    with pytest.raises(FailedPrecondition, match="no round to undo"):
        resumed.undo()


@every_method
def test_the_ranking_and_the_export_agree_with_the_page(client, animals, method):
    session = animals.start_session(item="cat-0", method=method)
    session.mark(relevant=["cat-1"], irrelevant=["dog-1"])
    page = session.mark(relevant=["cat-2"])
    ranking = session.ranking(limit=500)
    assert ids_of(ranking[:3]) == ["cat-0", "cat-1", "cat-2"]
    assert (ranking[3:13], len(ranking)) == (page.results, 119)
    request = sessions_pb2.ExportSessionRequest(session=session.id)
    exported = client.connection.sessions.ExportSession(request)
    assert Page.read(client.connection.rank(exported), origin=None) == page


def test_a_later_grade_replaces_an_earlier_one_and_zero_takes_it_back(animals):
    session = animals.start_session(item="cat-0")
    first = session.page
    session.mark(grades={"cat-1": 0.5})
    session.mark(irrelevant="cat-1")
    assert "cat-1" not in ids_of(session.ranking(500))
    assert session.mark(grades={"cat-1": 0}).results == first.results
    assert [(mark.grade, mark.round) for mark in session.marks] == [(0.5, 1), (-1, 2), (0, 3)]


@every_method
def test_the_filter_holds_for_the_whole_session(animals, method):
    session = animals.start_session(item="cat-20", method=method, filter={"number": {"$lt": 5}})
    page = session.mark(relevant=["cat-21", "cat-1"])
    allowed = set(ids_of(animals.items({"number": {"$lt": 5}})))
    assert set(ids_of(page.results + page.to_judge)) < allowed
    assert set(ids_of(session.ranking())) == allowed


@every_method
def test_words_start_a_session_or_join_one(animals, method):
    assert groups(animals.start_session(text="bee", method=method).page.results) == {"bee"}
    session = animals.start_session(vector=np.eye(DIMENSIONS)[:4].sum(axis=0), method=method)
    first = session.page
    assert groups(session.mark(text="dog").results[:5]) == {"dog"}
    assert session.undo() == first


def test_a_session_outlives_the_tag_that_its_words_matched(animals):
    session = animals.start_session(text="bee")
    session.mark(relevant=["bee-1"])
    tagged = ids_of(animals.items({"tags": "bee"}))
    animals.upsert(tagged, tags=[[]] * len(tagged))
    page = session.mark(relevant=["bee-3"])
    assert groups(page.results) == {"bee"}


def test_a_box_is_in_upright_pixels_for_items_and_images(client, name):
    photos = client.create_collection(name, encoder="classic")
    both = picture("red", size=(1200, 300))
    both.paste(picture("blue", size=(600, 300)))
    plain = [picture(colour, size=(256, 256)) for colour in ("red", "blue", "green")]
    photos.upsert(["both", "red", "blue", "green"], images=[sideways_jpeg(both), *plain])
    others = {"$id": {"$ne": "both"}}
    for source in ({"item": "both"}, {"image": sideways_jpeg(both)}):
        assert photos.search(**source, box=(0, 0, 500, 300), filter=others)[0].id == "blue"
        right = Example(**source, box=(700, 0, 1200, 300))
        assert photos.start_session(examples=[right], filter=others).page.results[0].id == "red"
        with pytest.raises(InvalidArgument, match="1200 × 300"):
            photos.search(**source, box=(0, 0, 300, 1200))


def test_sessions_go_on_request_by_ttl_and_with_their_collection(client, animals):
    kept, deleted = (animals.start_session(item="cat-0", ttl=ttl) for ttl in (3600, None))
    expired = animals.start_session(item="cat-0", ttl=0.05)
    deleted.delete()
    wait_until(lambda: ids_of(animals.sessions()) == [kept.id])
    client.delete_collection(animals.name)
    for session in (kept, deleted, expired):
        with pytest.raises(NotFound, match=session.id):
            session.mark(relevant=["cat-1"])


def test_threads_marking_one_session_lose_nothing(client, animals):
    session, ids = animals.start_session(item="cat-0"), [f"cat-{n}" for n in range(1, 13)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: client.session(session.id).mark(relevant=each), ids))
    assert sorted(mark.target for mark in session.marks) == sorted(ids)
    assert [mark.round for mark in session.marks] == list(range(1, 13))
    assert_sound(session.refresh().page, ids)


def test_a_repeated_round_is_played_once_and_a_stale_one_not_at_all(client, animals):
    session = animals.start_session(item="cat-0")
    marks = [ranking_pb2.Mark(item="cat-1", grade=1)]
    request = sessions_pb2.AddMarksRequest(session=session.id, marks=marks, revision=0)
    add_marks = client.connection.sessions.AddMarks
    assert add_marks(request) == add_marks(request)
    request.request_id = ""
    with pytest.raises(Conflict, match="revision 1"):
        add_marks(request)
    assert session.refresh().round == 1


@every_method
def test_apply_has_a_preview_and_a_way_back(animals, method):
    animals.upsert(["cat-5"], tags=[["Pet"]])
    session = animals.start_session(item="cat-0", method=method)
    session.mark(relevant=["cat-1", "cat-2"], irrelevant=["ant-1", "bee-1", "dog-1"])
    ranking = session.ranking(500)
    threshold = ranking[24].score
    expected = {hit.id for hit in ranking if hit.score >= threshold}
    preview = session.apply("pet", threshold, dry_run=True).wait(120)
    assert set(ids_of(preview.outcomes())) == expected
    assert animals.count({"tags": "pet"}) == 1
    job = session.apply("pet", threshold).wait(120)
    assert set(ids_of(animals.items({"tags": "pet"}))) == expected | {"cat-5"}
    assert animals.get("cat-1")[0].machine_tags == {"Pet": 1}
    assert job.revert_tags() == len(expected - {"cat-5"})
    assert ids_of(animals.items({"tags": "pet"})) == ["cat-5"]
    with pytest.raises(InvalidArgument, match="from 0 to 1"):
        session.apply("pet", 1.5)


def test_scores_agree_beyond_the_pool(client, name):
    """A long ranking and an applied search reach more items than one round learns on."""
    animals = fill_with_clusters(client, name, each=1400)
    for method in ("auto", "opf", "harmonic"):
        session = animals.start_session(item="cat-0", method=method)
        page = session.mark(relevant=["cat-1"], irrelevant=["ant-1", "bee-1", "dog-1"])
        assert session.ranking(500)[2:12] == page.results, method
        scores = {hit.id: hit.score for hit in session.ranking(3000)}
        assert [scores[hit.id] for hit in page.results] == pytest.approx(
            [hit.score for hit in page.results], abs=1e-4
        ), method
        outcomes = session.apply("found", 0, dry_run=True).wait(120).outcomes()
        applied = {outcome.id: outcome.confidence for outcome in outcomes}
        assert len(applied) == 5600 - 3
        assert {each: applied[each] for each in scores} == pytest.approx(scores, abs=1e-4), method
