from collections import Counter

import numpy as np
import pytest

from pathwood import Example, InvalidArgument, LimitExceeded, NotFound
from pathwood_learning.arrays import unit
from pathwood_services.index.replication.views import IndexedViews, ProvisionalViews
from tests.services.index.clusters import CLUSTERS, WIDTH, Mirror, queries

COUNT = 10_000
QUERY = queries(1)[0]


@pytest.fixture(scope="module")
def large(indexing):
    return Mirror(indexing, "large", COUNT).indexed()


def ids(hits):
    return [hit.id for hit in hits]


def all_pages(collection, between=lambda hits: None, **arguments):
    hits, cursor = [], None
    while True:
        page = collection.search_page(cursor, **arguments)
        hits += page.hits
        if not (cursor := page.cursor):
            return hits
        between(page.hits)


@pytest.mark.parametrize("count", [0, 1, 10, 100, 1000, 5000, COUNT])
def test_a_filter_of_any_selectivity_keeps_recall(large, count):
    assert large.recall(queries(20), lambda n: n < count, filter={"n": {"$lt": count}}) >= 0.99


@pytest.mark.parametrize("count", [1, 4, 12])
def test_a_filter_that_follows_the_clusters_keeps_recall(large, count):
    tags = {"tags": {"$in": [f"kind{each}" for each in range(count)]}}
    assert large.recall(queries(20), lambda n: n % CLUSTERS < count, filter=tags) >= 0.99


@pytest.mark.parametrize("limit", [1, 10, 1000, COUNT])
def test_any_limit_is_filled(large, limit):
    assert large.recall(queries(30 if limit <= 10 else 2), limit=limit) >= 0.96


def test_queries_far_from_all_items_keep_recall(large):
    strangers = unit(np.random.default_rng(3).normal(size=(10, WIDTH)).astype(np.float32))
    assert large.recall(strangers) >= 0.95
    assert large.recall(strangers, recall=1) == 1


def test_a_batch_gives_what_single_searches_give(large):
    search, batch = large.collection.search, large.collection.search_batch
    examples = [Example(item="7"), Example(vector=QUERY), Example(text="kind3")]
    assert batch(examples) == [search(examples=[each]) for each in examples]
    assert batch(list(queries(3))) == [search(vector=each) for each in queries(3)]
    assert batch([]) == batch(np.empty((0, WIDTH))) == []
    assert {int(each) % CLUSTERS for each in ids(search(text="kind3"))} == {3}


def test_min_score_keeps_a_hit_that_meets_it(large):
    hits = large.collection.search(vector=QUERY, limit=30, recall=1)
    assert large.collection.search(vector=QUERY, limit=500, min_score=hits[-1].score) == hits
    assert all_pages(large.collection, vector=QUERY, limit=7, min_score=hits[-1].score) == hits
    assert large.collection.search(vector=QUERY, min_score=1.5) == []


@pytest.mark.parametrize(("field", "value"), [("cluster", int), ("tags", "kind{}".format)])
def test_groups_hold_the_best_of_the_best_values(large, field, value):
    expected = {}
    for name in large.scores(QUERY):
        expected.setdefault(value(int(name) % CLUSTERS), []).append(name)
    groups = large.collection.search_groups(field, 3, vector=QUERY, limit=4, recall=0.999)
    assert [(group.value, ids(group.hits)) for group in groups] == [
        (each, names[:3]) for each, names in list(expected.items())[:4]
    ]
    assert large.collection.search_groups("absent", vector=QUERY) == []


def test_diversity_keeps_the_best_hit_and_spreads_the_rest(large):
    plain, diverse = (large.collection.search(vector=QUERY, diversity=d) for d in (0, 0.7))
    spread = [np.var([large.vectors[int(h.id)] for h in hits], 0) for hits in (plain, diverse)]
    assert (diverse[0], len(set(diverse))) == (plain[0], 10)
    assert spread[1].sum() > spread[0].sum()
    assert large.collection.search(vector=QUERY, diversity=1, filter={"n": -1}) == []


@pytest.mark.parametrize("count", [0, 25, 7003])
def test_facets_count_what_passes_the_filter(large, count):
    counted = Counter(n % CLUSTERS for n in range(count))
    conditions = {"n": {"$lt": count}}
    assert large.collection.facets("cluster", conditions, limit=7) == counted.most_common(7)
    assert dict(large.collection.facets("tags", conditions, limit=99)) == {
        f"kind{each}": n for each, n in counted.items()
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.search(vector=QUERY, recall=0), "recall"),
        (lambda c: c.search(vector=QUERY, recall=float("nan")), "recall"),
        (lambda c: c.search(vector=QUERY, diversity=2), "diversity"),
        (lambda c: c.search(vector=QUERY, min_score=float("nan")), "min_score"),
        (lambda c: c.search(vector=QUERY, min_score="high"), "min_score"),
        (lambda c: c.search_page("nonsense", vector=QUERY), "token"),
        (lambda c: c.search_page(2, vector=QUERY), "cursor"),
        (lambda c: c.search_page(vector=QUERY, diversity=0.5), "choose one"),
        (lambda c: c.search_groups("n", 0, vector=QUERY), "size"),
        (lambda c: c.search_groups(5, vector=QUERY), "not a field"),
        (lambda c: c.search_groups("$id", vector=QUERY), "not a field"),
        (lambda c: c.search_batch(QUERY), "matrix"),
        (lambda c: c.search_batch(5), "batch"),
        (lambda c: c.search_batch([[1, 2]]), str(WIDTH)),
        (lambda c: c.search_batch([QUERY, Example(item="1")]), "batch"),
        (lambda c: c.search_batch([QUERY, QUERY * np.nan]), "batch"),
        (lambda c: c.search_batch([QUERY * 0]), "zero"),
        (lambda c: c.upsert(["void"], [QUERY * 0]), "void"),
        (lambda c: c.upsert(["void"], [QUERY * np.nan]), "void"),
        (lambda c: c.facets(None), "not a field"),
        (lambda c: c.facets("n", limit=0), "limit"),
        (lambda c: c.duplicates(cosine=0), "cosine"),
    ],
)
def test_bad_input_is_named(large, call, message):
    with pytest.raises(InvalidArgument, match=message):
        call(large.collection)


def test_limits_and_missing_items_are_reported(large):
    with pytest.raises(LimitExceeded, match="MAX_RESULTS"):
        large.collection.search_groups("n", 200, vector=QUERY, limit=200)
    with pytest.raises(NotFound, match="absent"):
        large.collection.search_batch([Example(item="1"), Example(item="absent")])


def test_examples_that_cancel_out_give_finite_scores(large):
    hits = large.collection.search(vector=[QUERY, -QUERY])
    assert [hit.score for hit in hits] == [0] * 10


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_thousand_copies_trap_nothing(indexing, name, no_background, rebuilt):
    mirror = Mirror(indexing, name, 1500).indexed()
    copies = sorted(map(str, range(5000, 6000)))
    mirror.put(copies, [QUERY] * 1000)
    collection = (mirror.indexed() if rebuilt else mirror).collection
    assert mirror.recall(queries(20)) >= 0.96
    assert mirror.recall([QUERY], limit=1050) >= 0.99
    beside = unit(QUERY + 0.3 * np.eye(WIDTH)[0])
    collapsed = ids(collection.search(vector=beside, collapse=True))
    assert (len(collapsed), set(collapsed) & set(copies)) == (10, {copies[0]})
    assert collection.duplicates(cosine=0.999) == [copies]
    assert collection.duplicates({"n": {"$lt": 5002}}, cosine=1) == [copies[:2]]
    paged = all_pages(
        collection,
        lambda hits: collection.delete(hits[0].id),
        vector=QUERY,
        limit=300,
        min_score=0.999,
    )
    assert ids(paged) == copies


def test_items_of_a_new_kind_are_found_at_once(indexing, name, no_background):
    mirror = Mirror(indexing, name, 1500).indexed()
    strangers = unit(np.random.default_rng(4).normal(size=(300, WIDTH)).astype(np.float32))
    mirror.put(range(2000, 2300), strangers)
    assert mirror.recall(strangers[:100], limit=1) == 1
    assert mirror.recall(strangers[:50]) >= 0.95


@pytest.mark.parametrize("views", [ProvisionalViews, IndexedViews])
def test_sessions_learn_on_either_form_of_views(indexing, name, no_background, views):
    mirror = Mirror(indexing, name, 4000)
    collection = (mirror.indexed() if views is IndexedViews else mirror).collection
    for turn, method in enumerate(("auto", "opf", "harmonic")):
        for query in ({"item": "3"}, {"text": "kind3"}, {"vector": mirror.vectors[3]}):
            session = collection.start_session(method=method, filter={"n": {"$gte": 50}}, **query)
            page = session.mark(relevant=["23"], irrelevant=["4", "5"], relevant_tags=["kind3"])
            assert [int(each) % CLUSTERS for each in ids(page.results)] == [3] * 10
            assert min(map(int, ids(page.results + page.to_judge))) >= 50
        gone, new = int(page.results[0].id), 5003 + CLUSTERS * turn
        mirror.delete([gone])
        mirror.put([new], seed=new)
        ranked = ids(session.ranking(400))
        assert str(new) in ranked
        assert str(gone) not in ranked
        assert len(collection.rank(method=method, irrelevant=["4"]).results) == 10
        assert ids(collection.rank(method=method, item="3", filter={"n": 9}).results) == ["9"]
        assert collection.rank(method=method, item="3", filter={"n": -1}).results == []
    assert isinstance(mirror.replica.views, views)
