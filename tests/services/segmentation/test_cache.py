import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pathwood_services.segmentation.cache import Cache


def test_it_keeps_what_was_used_last_within_its_budget():
    cache = Cache(350_000)
    for key in "abcad":
        cache.get(key, lambda: np.zeros(100_000, np.uint8))
    assert len(cache.get("huge", lambda: np.zeros(400_000, np.uint8))) == 400_000
    assert [key for key in [*"abcd", "huge"] if cache.peek(key) is not None] == ["a", "c", "d"]


def test_threads_that_want_one_thing_make_it_once():
    cache, together = Cache(1 << 24), threading.Barrier(4)

    def ask(_):
        together.wait()
        return cache.get("key", lambda: np.random.default_rng(0).random(10**6))

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(ask, range(4))
    assert all(other is first for other in others)


def test_a_failure_is_not_remembered():
    cache = Cache(10_000)
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: 1 / 0)
    assert cache.get("key", lambda: np.ones(1)) == 1
