"""The Celery worker."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from celery import Task, signals
from celery.exceptions import SecurityWarning
from threadpoolctl import threadpool_limits

from pathwood_runtime.jobs.broker import TASK
from pathwood_runtime.jobs.queue import JobKind
from pathwood_runtime.jobs.work import run_chunk
from pathwood_runtime.runtime import Runtime


def run_worker(runtime: Runtime, kinds: Iterable[JobKind], queues: Sequence[str]) -> None:
    """Take chunks from `queues` until a signal stops the process."""
    by_name = {kind.name: kind for kind in kinds}
    app = runtime.jobs.celery

    threads = runtime.settings.worker_threads
    # Training may take hours, so beside ingest it gets threads of its own.
    aside = ThreadPoolExecutor(threads, "training") if len(set(queues)) > 1 else None
    # The limit holds for the whole process, so jobs that run side by side must share one.
    threadpool_limits(1, "blas")

    @app.task(name=TASK, bind=True)
    def run(task: "Task[..., None]", chunk_id: int) -> None:
        if aside and (task.request.delivery_info or {}).get("routing_key") == "training":
            aside.submit(run_chunk, runtime, by_name, chunk_id)
        else:
            run_chunk(runtime, by_name, chunk_id)

    signals.worker_shutting_down.connect(lambda **_: runtime.stopping.set(), weak=False)
    # A receiver, even one that does nothing, keeps Celery from replacing the log handlers.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # The warning is about pickled messages, which this worker refuses.
    warnings.simplefilter("ignore", SecurityWarning)
    # Threads share one copy of each encoder, and the heavy libraries release the GIL.
    app.Worker(
        pool="threads",
        concurrency=threads,
        queues=list(queues),
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
