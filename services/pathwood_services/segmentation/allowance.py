"""A bound on the memory of the blocks that a process works on, however many cores it has."""

import ctypes
import mmap
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pathwood_learning.cores import Result, Task, in_parallel

# Above any block of a flat image, whose strokes are quicker for reusing freed memory.
_WORTH_TRIMMING = 256 << 20
# Memory that was given back is slow to get again, so a small process keeps it.
_RESIDENT_BYTES_TO_KEEP = 1100 << 20


class Allowance:
    def __init__(self, budget: int) -> None:
        self._budget = self._free = budget
        self._changed = threading.Condition()

    def in_parallel(
        self, work: Callable[[Task], Result], tasks: Iterable[Task], bytes_each: int
    ) -> Iterator[Result]:
        """Each task waits for its bytes, so `work` must not itself draw on this allowance.

        One that needs more than the budget runs alone.
        """
        needed = min(bytes_each, self._budget)

        def when_there_is_room(task: Task) -> Result:
            with self._changed:
                self._changed.wait_for(lambda: self._free >= needed)
                self._free -= needed
            try:
                return work(task)
            finally:
                if needed > _WORTH_TRIMMING:
                    _return_freed_memory()
                with self._changed:
                    self._free += needed
                    self._changed.notify_all()

        # More than fit would only hold threads that the running ones can use, and pile up results.
        return in_parallel(when_there_is_room, tasks, self._budget // needed + 1)


def _return_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread, which adds up over many."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        if pages * mmap.PAGESIZE > _RESIDENT_BYTES_TO_KEEP:
            trim(0)


BLOCKS = Allowance(960 << 20)
"""Room for two blocks of a volume, and beside them for a stroke on a flat image."""
