"""Time the supervised Optimum-Path Forest beside other packages, and print a Markdown table.

Every package gets the same split, Euclidean distance and thread count. Runs are interleaved after
one warm-up, and the table shows medians.
"""

import argparse
import importlib
import logging
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from pathwood_learning.arrays import Indices, Matrix
from pathwood_services.opf.estimator import OPFClassifier

Contender: TypeAlias = tuple[Callable[[], object], Callable[[], ArrayLike]]
"""A fresh model's fit and predict, on data that is already in its package's own form."""


class Split(NamedTuple):
    train: Matrix
    test: Matrix
    train_labels: Indices
    test_labels: Indices


def pathwood(split: Split) -> Contender:
    model = OPFClassifier()
    return lambda: model.fit(split.train, split.train_labels), lambda: model.predict(split.test)


def opfython(split: Split) -> Contender:
    model = importlib.import_module("opfython.models").SupervisedOPF("squared_euclidean")
    return lambda: model.fit(split.train, split.train_labels), lambda: model.predict(split.test)


def opforch(split: Split) -> Contender:
    model = importlib.import_module("opforch.models").SupervisedOPF("euclidean", device="cpu")
    train, test, labels, _ = map(importlib.import_module("torch").from_numpy, split)
    return lambda: model.fit(train, labels), lambda: model.predict(test)


def opfppy(split: Split) -> Contender:
    package = importlib.import_module("opfppy")

    def subgraph(vectors: Matrix, labels: Indices) -> Any:
        graph = package.Subgraph(len(vectors))
        graph.nfeats, graph.nlabels = vectors.shape[1], int(labels.max()) + 1
        for position, (vector, label) in enumerate(zip(vectors, labels, strict=True)):
            node = graph.get_node(position)
            node.feat, node.truelabel, node.position = vector.tolist(), int(label) + 1, position
        return graph

    def predict() -> list[int]:
        model.classify(train, test)
        return [test.get_node(position).label - 1 for position in range(len(split.test))]

    model = package.OPF()
    train = subgraph(split.train, split.train_labels)
    test = subgraph(split.test, np.zeros_like(split.test_labels))
    return lambda: model.train(train), predict


PACKAGES = {package.__name__: package for package in (pathwood, opfython, opforch, opfppy)}


def load(path: Path | None) -> Split:
    if path is None:
        vectors, labels = load_digits(return_X_y=True)
    else:
        with np.load(path) as arrays:
            vectors, labels = arrays["vectors"], arrays["labels"]
    _, labels = np.unique(labels, return_inverse=True)
    vectors = vectors.astype(np.float32)
    return Split(*train_test_split(vectors, labels, test_size=0.3, stratify=labels, random_state=0))


def run(name: str, split: Split) -> tuple[float, float, Indices]:
    fit, predict = PACKAGES[name](split)
    start = time.perf_counter()
    fit()
    fitted = time.perf_counter()
    labels = predict()
    return fitted - start, time.perf_counter() - fitted, np.asarray(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="an .npz file of `vectors` and `labels` (default: scikit-learn's digits)",
    )
    parser.add_argument(
        "--peers", nargs="+", choices=list(PACKAGES)[1:], default=["opfython", "opforch"]
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()

    logging.disable()  # The peers log every call to a file, which would be timed too.
    split, names = load(arguments.data), ["pathwood", *arguments.peers]
    for name in names:  # Loads each library, so that the thread limit reaches it.
        run(name, Split(*(part[:100] for part in split)))
    with threadpool_limits(arguments.threads):
        repeats = [[run(name, split) for name in names] for _ in range(arguments.repeats)]
    seconds = np.median([[result[:2] for result in repeat] for repeat in repeats], axis=0)
    predictions = [labels for _, _, labels in repeats[-1]]

    print(
        f"Fit on {len(split.train):,} and predict {len(split.test):,} vectors "
        f"of {split.train.shape[1]} dimensions. Threads: {arguments.threads}.\n"
    )
    print("| Package | Fit, ms | × ours | Predict, ms | × ours | Accuracy | Labels as ours |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name, (fit, predict), labels in zip(names, seconds, predictions, strict=True):
        print(
            f"| {name} {version(name)} | {fit * 1e3:,.1f} | {fit / seconds[0, 0]:.1f} "
            f"| {predict * 1e3:,.1f} | {predict / seconds[0, 1]:.1f} "
            f"| {np.mean(labels == split.test_labels):.4f} "
            f"| {np.mean(labels == predictions[0]):.2%} |"
        )


if __name__ == "__main__":
    main()
