"""Time BPR beside implicit's on a synthetic matrix, and train at the paper's scale.

Both get the same factors, epochs and threads, interleaved after a warm-up. Pathwood's time is all
of `train`: shuffling, validation and calibration too. Each run at scale has a process of its own,
whose peak memory includes the matrix.
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import print_table
from scipy import sparse

from pathwood_learning.arrays import SparseMatrix
from pathwood_services.tags.training import Corpus, ModelKind, Options, train

TAGS = 6000
TAGS_AN_IMAGE = 8
TOPICS, TOPIC_TAGS = 1000, 64
FACTORS = 64


def synthetic_tags(images: int) -> SparseMatrix:
    """Each image has a topic and eight of its tags. Topics share tags by Zipf's law."""
    random = np.random.default_rng(0)
    zipf = 1 / np.arange(10, TAGS + 10)
    topics = np.array(
        [random.choice(TAGS, TOPIC_TAGS, False, zipf / zipf.sum()) for _ in range(TOPICS)], np.int32
    )
    # One tag from each eighth of the topic, so that all differ; early places are likelier.
    run = TOPIC_TAGS // TAGS_AN_IMAGE
    columns = np.empty((images, TAGS_AN_IMAGE), np.int32)
    for block in np.array_split(columns, images // 100_000 + 1):
        places = (run * random.random(block.shape) ** 2).astype(int) + np.arange(0, TOPIC_TAGS, run)
        block[:] = np.sort(topics[random.integers(TOPICS, size=(len(block), 1)), places])
    starts = np.arange(0, columns.size + 1, TAGS_AN_IMAGE, dtype=np.int32)
    ones = np.ones(columns.size, np.float32)
    return sparse.csr_array((ones, columns.ravel(), starts), shape=(images, TAGS))


def time_training(tags: SparseMatrix, options: Options, threads: int) -> tuple[float, int, float]:
    """The seconds, the epochs run, and the validation NDCG@10."""
    corpus = Corpus(tags, sparse.csr_array(tags.shape, dtype=np.float32))
    start = time.perf_counter()
    metrics = train(corpus, options, lambda *_: None, threads).metrics
    return time.perf_counter() - start, int(metrics["epochs"]), metrics["ndcg"]


def time_implicit(tags: SparseMatrix, epochs: int, threads: int) -> float:
    # Imported here, so that the runs at scale do not count its memory.
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    model = BayesianPersonalizedRanking(
        FACTORS, iterations=epochs, num_threads=threads, random_state=0
    )
    matrix = sparse.csr_matrix(tags)
    start = time.perf_counter()
    model.fit(matrix, show_progress=False)
    return time.perf_counter() - start


def speed_rows(images: int, epochs: int, threads: int, runs: int) -> Iterator[list[object]]:
    tags, options = synthetic_tags(images), Options(ModelKind.BPR, factors=FACTORS, epochs=epochs)
    time_training(tags[:1000], options, threads)
    time_implicit(tags[:1000], 1, threads)
    timings = []
    for _ in range(runs):
        seconds, ran, _ = time_training(tags, options, threads)
        timings.append((time_implicit(tags, ran, threads), seconds))
    medians = np.median(timings, axis=0)
    for name, seconds in zip(("implicit", "Pathwood"), medians, strict=True):
        rate = ran * tags.nnz / seconds / 1e6
        yield [name, ran, f"{seconds:.1f}", f"{rate:.1f}", f"{medians[0] / seconds:.1f}×"]


def scale_row(images: int, options: Options, threads: int) -> list[object]:
    seconds, epochs, ndcg = time_training(synthetic_tags(images), options, threads)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [f"`{options.model}`", epochs, f"{seconds:.0f}", f"{peak:.1f}", ndcg]


def scale_rows(images: int, epochs: int, threads: int) -> Iterator[list[object]]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as processes:
        for options in Options(ModelKind.BPR, epochs=epochs), Options(ModelKind.AUTO):
            yield processes.submit(scale_row, images, options, threads).result()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--images", type=int, default=1_000_000, help="beside implicit; 0 skips")
    parser.add_argument("--scale", type=int, default=9_000_000, help="for memory; 0 skips")
    parser.add_argument("--epochs", type=int, default=15, help="of BPR")
    parser.add_argument("--runs", type=int, default=1, help="timings to take the median of")
    parser.add_argument("--threads", type=int, default=2, help="for each package")
    arguments = parser.parse_args()
    # On Linux a child's peak memory starts from its parent's, so this comes first.
    if arguments.scale:
        print_table(
            f"Training on {arguments.scale:,} images, {arguments.threads} threads",
            ["Model", "Epochs", "Seconds", "Peak GB", "Validation NDCG@10"],
            scale_rows(arguments.scale, arguments.epochs, arguments.threads),
        )
    if arguments.images:
        print_table(
            f"BPR on {arguments.images:,} × {TAGS:,}, {arguments.threads} threads",
            ["Package", "Epochs", "Seconds", "Million samples a second", "Speed"],
            speed_rows(arguments.images, arguments.epochs, arguments.threads, arguments.runs),
        )


if __name__ == "__main__":
    main()
