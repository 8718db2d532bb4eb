"""The Celery worker."""

import warnings
from collections.abc import Iterable, Sequence

from celery import signals
from celery.exceptions import SecurityWarning

from pathwood_runtime.jobs.broker import TASK
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.work import run_chunk
from pathwood_runtime.runtime import Runtime


def run_worker(runtime: Runtime, kinds: Iterable[JobKind], queues: Sequence[str]) -> None:
    """Take chunks from `queues` until a signal stops the process."""
    by_name = {kind.name: kind for kind in kinds}
    app = runtime.jobs.celery

    @app.task(name=TASK)
    def run(chunk_id: int) -> None:
        run_chunk(runtime, by_name, chunk_id)

    signals.worker_shutting_down.connect(lambda **_: runtime.stopping.set(), weak=False)
    # A receiver, even one that does nothing, keeps Celery from replacing the log handlers.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # The warning is about pickled messages, which this worker refuses.
    warnings.simplefilter("ignore", SecurityWarning)
    # Threads share one copy of each encoder, and the heavy libraries release the GIL.
    app.Worker(
        pool="threads",
        concurrency=runtime.settings.worker_threads,
        queues=list(queues),
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
