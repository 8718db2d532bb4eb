import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pathwood_learning import cores
from pathwood_services.segmentation import allowance as allowance_module
from pathwood_services.segmentation.allowance import Allowance


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    with ThreadPoolExecutor(16) as pool:
        monkeypatch.setattr(cores, "core_count", lambda: 16)
        monkeypatch.setattr(cores, "_pool", lambda: pool)
        yield


@pytest.mark.parametrize(("bytes_each", "fitting"), [(30, 3), (500, 1)])
def test_callers_share_one_budget(bytes_each, fitting):
    allowance, room = Allowance(100), threading.Semaphore(fitting)

    def work(task):
        assert room.acquire(blocking=False)
        list(cores.in_parallel(time.sleep, [0.002] * 3))
        room.release()
        return task

    def call(_):
        return list(allowance.in_parallel(work, range(10), bytes_each))

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(call, range(4))) == [list(range(10))] * 4


def test_blocks_large_enough_to_trim_after_give_their_results(monkeypatch):
    monkeypatch.setattr(allowance_module, "_RESIDENT_BYTES_TO_KEEP", 0)
    assert list(Allowance(1 << 30).in_parallel(str, range(3), 1 << 29)) == ["0", "1", "2"]


def test_results_do_not_pile_up_beyond_the_budget():
    tasks = iter(range(100))
    next(Allowance(100).in_parallel(str, tasks, 50))
    assert next(tasks) == 3


def test_a_failed_task_gives_its_bytes_back():
    allowance = Allowance(100)
    with pytest.raises(ValueError, match="invalid literal"):
        list(allowance.in_parallel(int, ["one"], 100))
    assert list(allowance.in_parallel(int, ["1"], 100)) == [1]
