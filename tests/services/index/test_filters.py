import operator
import zlib
from datetime import UTC, datetime

import numpy as np
import pytest

from pathwood_services.index.columns import names, postings
from pathwood_services.index.columns.names import Names

TIMES = [
    "2024-03-09",
    "2024-03-10",
    "2024-03-10T00:00:00Z",
    "2024-03-10T01:00:00+02:00",
    "2024-03-10T23:59:59.500000",
    "2024-03-10T23:00:00-05:00",
    "2024-03-11",
]
VALUES = {
    "number": [-1.5, 0, 1, 2, 40],
    "word": ["", "a", "b", "é"],
    "mixed": [True, False, 1, 0, "1"],
    "time": TIMES,
    "box.side": [1, 2],
    "tags": ["red", "blue", "green"],
}
RANGES = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
COLLIDING = ("plumless", "buckeroo")


def draw_item(random):
    return {
        field: [values[at] for at in random.integers(len(values), size=random.integers(3))]
        for field, values in VALUES.items()
    }


def as_metadata(item):
    plain = {field: own[0] if len(own) == 1 else own or None for field, own in item.items()}
    return {"box": {"side": plain.pop("box.side")}} | plain


def within(field, value, name, bound):
    if field != "time":
        return RANGES[name](value, bound)
    times = [datetime.fromisoformat(each) for each in (value, bound)]
    times = [each.replace(tzinfo=each.tzinfo or UTC).astimezone(UTC) for each in times]
    return RANGES[name](*(times if "T" in bound else [each.date() for each in times]))


def holds(item, conditions):
    [(key, test)] = conditions.items()
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(holds(item, each) for each in test)
    if key == "$not":
        return not holds(item, test)
    name, operand = next(iter(test.items()))
    if name in RANGES:
        return any(all(within(key, v, *bound) for bound in test.items()) for v in item[key])
    if name == "$exists":
        return bool(item[key]) == operand
    wanted = operand if isinstance(operand, list) else [operand]
    found = [repr(each) in map(repr, item[key] or [None]) for each in wanted]
    return all(found) if name == "$all" else any(found) == (name in ("$eq", "$in"))


def all_filters():
    simple = []
    for field, values in VALUES.items():
        tests = [{"$exists": True}, {"$exists": False}]
        tests += [{name: each} for name in ("$eq", "$ne") for each in values]
        tests += [{name: values[:n]} for name in ("$in", "$nin", "$all") for n in (0, 2)]
        if field != "tags":
            tests.append({"$eq": None})
        if field not in ("tags", "mixed"):
            tests += [{name: each} for name in RANGES for each in values]
            tests.append({"$gt": values[0], "$lte": values[1]})
        simple += [{field: test} for test in tests]
    pairs = np.random.default_rng(0).choice(simple, (15, 2)).tolist()
    return [*simple, *({"$or": each} for each in pairs), *({"$not": {"$and": e}} for e in pairs)]


def test_every_operator_agrees_with_a_plain_reading(indexing, name, no_background, monkeypatch):
    monkeypatch.setattr(postings, "_UNSORTED_PAIRS", 0)
    collection = indexing.client.create_collection(name, encoder=None)
    random, items = np.random.default_rng(0), {}

    def write_and_compare(numbers):
        new = {str(n): draw_item(random) for n in numbers}
        tags = [each["tags"] for each in new.values()]
        collection.upsert(list(new), tags=tags, metadata=list(map(as_metadata, new.values())))
        items.update(new)
        collection.delete(items.popitem()[0])
        for conditions in all_filters():
            expected = sorted(each for each, item in items.items() if holds(item, conditions))
            assert [item.id for item in collection.items(conditions)] == expected, conditions

    write_and_compare(range(60))
    # This sorts the postings, so the next writes leave them partly sorted.
    collection.wait_indexed()
    write_and_compare(range(50, 80))


@pytest.mark.parametrize("recent", [0, 2, 100])
def test_ids_with_the_same_hash_stay_apart(monkeypatch, recent):
    monkeypatch.setattr(names, "_RECENT_KEYS", recent)
    first, second = COLLIDING
    assert zlib.crc32(first.encode()) == zlib.crc32(second.encode())
    one = Names.empty().extended([first, "é"])
    both = one.extended([second]).extended([first])
    assert one.latest([second, first]).tolist() == [-1, 0]
    for each in (both, Names.from_arrays(both.to_arrays())):
        assert each.latest([first, second, "é", "absent"]).tolist() == [3, 2, 1, -1]
