import operator
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from pathwood import FailedPrecondition, InvalidArgument, LimitExceeded
from pathwood_runtime.encoders.classic import Classic
from tests.samples import (
    DIMENSIONS,
    clusters,
    file_bytes,
    fill_with_clusters,
    group_of,
    ids_of,
    picture,
)
from tests.servers import InlineServer

RANGES = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
VALUES = {"tags": list("abcd"), "price": [0, 1, 2.5, 7], "box.shop": list("xyz")}


def passes(conditions, fields):
    """The filter language, one item at a time. `fields` has a list of values for each field."""
    [(key, value)] = conditions.items()
    if key == "$not":
        return not passes(value, fields)
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(passes(each, fields) for each in value)
    [(test, operand)] = value.items()
    held = fields[key]
    if test in RANGES:
        return any(RANGES[test](each, operand) for each in held)
    if test == "$exists":
        return bool(held) == operand
    found = [each in held for each in (operand if isinstance(operand, list) else [operand])]
    return all(found) if test == "$all" else any(found) == (test in ("$eq", "$in"))


def some(random, values):
    return [value for value in values if random.random() < 0.35]


def random_filter(random, depth=0):
    if depth < 2 and (join := random.choice(["$and", "$or", "$not", "", ""])):
        inner = [random_filter(random, depth + 1) for _ in range(2)]
        return {str(join): inner[0] if join == "$not" else inner}
    field = str(random.choice(list(VALUES)))
    tests = ["$eq", "$ne", "$in", "$nin", "$all", "$exists", *(() if field == "tags" else RANGES)]
    test = str(random.choice(tests))
    if test in ("$in", "$nin", "$all"):
        return {field: {test: some(random, VALUES[field])}}
    operands = [True, False] if test == "$exists" else VALUES[field]
    return {field: {test: operands[random.integers(len(operands))]}}


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def write_at_random(random, collection, model):
    ids = [f"item-{number}" for number in random.choice(400, 150, replace=False)]
    if random.random() < 0.3:
        gone = [each for each in ids if model.pop(each, None)]
        assert collection.delete(ids, missing_ok=True) == len(gone)
        return
    fields = [{key: some(random, values) for key, values in VALUES.items()} for _ in ids]
    vectors = random.standard_normal((len(ids), 8))
    metadata = [{"price": each["price"], "box": {"shop": each["box.shop"]}} for each in fields]
    collection.upsert(ids, vectors, tags=[each["tags"] for each in fields], metadata=metadata)
    model.update(zip(ids, zip(vectors, fields, strict=True), strict=True))


def test_search_equals_brute_force_through_writes_compaction_and_restarts(tmp_path):
    random, model = np.random.default_rng(0), {}
    for life, steps in enumerate([25, 4, 4]):
        with InlineServer(tmp_path, ["index"]) as server:
            if not life:
                server.client.create_collection("shop", dimensions=8)
            shop = server.client.collection("shop")
            assert ids_of(shop.items()) == sorted(model)
            for _ in range(steps):
                write_at_random(random, shop, model)
                for conditions in [random_filter(random) for _ in range(4)]:
                    query, limit = random.standard_normal(8), int(random.choice([1, 10, 1000]))
                    scores = {
                        name: cosine(vector, query)
                        for name, (vector, fields) in model.items()
                        if passes(conditions, fields)
                    }
                    best = sorted(scores.values(), reverse=True)[:limit]
                    hits = shop.search(vector=query, limit=limit, filter=conditions)
                    assert len(set(ids_of(hits))) == len(hits)
                    assert [hit.score for hit in hits] == pytest.approx(best, abs=1e-5)
                    assert [scores[hit.id] for hit in hits] == pytest.approx(best, abs=1e-5)
                    assert shop.count(conditions) == len(scores)


def test_filters_keep_full_recall_from_one_in_ten_thousand_to_all(client, name):
    vectors = np.random.default_rng(0).standard_normal((10_000, 8))
    shop = client.create_collection(name, dimensions=8)
    shop.upsert(range(10_000), vectors, metadata=[{"n": n} for n in range(10_000)])
    cosines = vectors @ vectors[-1] / np.linalg.norm(vectors, axis=1)
    for matches in (1, 10, 1000, 10_000):
        hits = shop.search(vector=vectors[-1], limit=50, filter={"n": {"$lt": matches}})
        assert ids_of(hits) == list(map(str, np.argsort(-cosines[:matches])[:50]))
    assert len(shop.search(vector=vectors[0], limit=10_000)) == 10_000


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"number": {"$near": 1}}, '"number": "\\$near" is not an operator'),
        ({"number": {"$in": 1}}, "takes a list"),
        ({"number": {"$lt": "5"}}, "give a number"),
        ({"number": {}}, "no operator"),
        ({"number": [1, 2]}, "use \\$in"),
        ({"tags": {"$gt": "a"}}, "metadata only"),
        ({"tags": 3}, "must be text"),
        ({"$or": []}, "one or more"),
        ({"$nor": [{}]}, "cannot stand here"),
        ({"id": "cat-1"}, 'use "\\$id"'),
        ("number < 3", "must be a dict"),
    ],
)
def test_a_bad_filter_names_its_fault(client, name, conditions, message):
    animals = fill_with_clusters(client, name, each=2)
    for call in (animals.search, animals.start_session):
        with pytest.raises(InvalidArgument, match=message):
            call(item="cat-0", filter=conditions)


def test_filters_have_a_depth_limit(animals):
    conditions = {"$id": "cat-1"}
    for _ in range(15):
        conditions = {"$not": conditions}
    assert animals.count(conditions) == 119
    with pytest.raises(LimitExceeded, match="PATHWOOD_MAX_FILTER_DEPTH"):
        animals.count({"$not": conditions})


def test_a_thousand_copies_tie_by_id_and_can_be_collapsed(animals):
    vector = animals.get("cat-0")[0].vector
    copies = [f"copy-{number}" for number in np.random.default_rng(0).permutation(1000)]
    animals.upsert(copies, np.tile(vector, (1000, 1)))
    for limit in (1, 7, 500, 1001):
        hits = animals.search(vector=vector, limit=limit)
        assert ids_of(hits) == sorted(["cat-0", *copies])[:limit]
    assert len(animals.search(vector=vector, limit=2000)) == 1120
    collapsed = ids_of(animals.search(item="cat-1", limit=30, collapse=0.999))
    assert set(map(group_of, collapsed[:29])) == {"cat"}
    page = animals.start_session(item="cat-1", collapse=0.999, page_size=20).page
    assert set(map(group_of, ids_of(page.results))) == {"cat"}


def test_scores_are_cosines_at_any_scale(client, name):
    shop = client.create_collection(name, dimensions=2)
    shop.upsert(["huge", "tiny"], [[3e38, 3e38], [1e-42, 0]])
    for size in (1e-40, 1, 1e38):
        hits = shop.search(vector=[size, 0])
        assert {hit.id: hit.score for hit in hits} == pytest.approx({"tiny": 1, "huge": 0.5**0.5})


@pytest.mark.parametrize("vector", [[np.nan] * DIMENSIONS, [0] * DIMENSIONS, [1, 2], []])
def test_a_bad_query_vector_is_refused(animals, vector):
    with pytest.raises(InvalidArgument, match="the example: vector"):
        animals.search(vector=vector)


def test_words_match_tags_or_name_the_encoder_that_reads_them(animals):
    hits = animals.search(text="a Cat, please", limit=100)
    assert set(ids_of(hits)) == {f"cat-{number}" for number in range(0, 30, 2)}
    with pytest.raises(FailedPrecondition, match="siglip2"):
        animals.search(text="giraffe")


def test_another_revision_of_the_encoder_is_refused(inline, monkeypatch):
    photos = inline.client.create_collection("photos", encoder="classic")
    monkeypatch.setattr(Classic, "revision", Classic.revision + 1)
    with pytest.raises(FailedPrecondition, match="was encoded by revision"):
        photos.upsert(["a"], images=[picture("red")])


def test_views_follow_writes_before_and_after_a_refit(client, name):
    animals = fill_with_clusters(client, name, each=150)
    animals.wait_indexed()
    ids, vectors = clusters(each=10, seed=1)
    for batch in range(3):
        new = [f"{each}-new{batch}" for each in ids]
        animals.upsert(new, vectors)
        animals.delete(f"cat-{batch + 1}")
        for _ in range(2):
            hits = ids_of(animals.rank(item="cat-0", page_size=1000).results)
            assert sorted([*hits, "cat-0"]) == ids_of(animals.items())
            only_new = animals.rank(item="cat-0", filter={"$id": {"$in": new}}).results
            assert set(map(group_of, ids_of(only_new))) == {"cat"}
            animals.wait_indexed()


def test_readers_see_whole_batches_while_writes_go_on(client, name):
    animals, done = fill_with_clusters(client, name, each=130), threading.Event()
    ids, vectors = clusters(each=10, seed=1)
    new = [f"{each}-new" for each in ids]

    def read(call):
        while not done.is_set():
            hits = call()
            assert len(set(ids_of(hits))) == len(hits) in (519, 559)

    with ThreadPoolExecutor() as pool:
        readers = [
            pool.submit(read, lambda: animals.search(item="cat-0", limit=1000)),
            pool.submit(read, lambda: animals.rank(item="cat-0", page_size=1000).results),
        ]
        try:
            for _ in range(20):
                animals.upsert(new, vectors)
                assert len(animals.search(item="cat-0", limit=1000)) == 559
                animals.delete(new)
        finally:
            done.set()
    for reader in readers:
        reader.result()


def test_collapse_hides_resized_copies_and_keeps_similar_photos(client, name):
    photos = client.create_collection(name, encoder="classic")
    temple, flower = map(Image.fromarray, load_sample_images().images)
    pictures = {
        "query": flower,
        "temple": temple,
        "temple, smaller": file_bytes(temple.resize((384, 256)), "JPEG", quality=75),
        "temple, its left side": temple.crop((0, 0, 480, 427)),
    }
    photos.upsert(pictures, images=list(pictures.values()))
    for hits in (
        photos.search(item="query", collapse=True),
        photos.rank(item="query", collapse=True).results,
    ):
        assert len(hits) == 2
        assert "temple, its left side" in ids_of(hits)
