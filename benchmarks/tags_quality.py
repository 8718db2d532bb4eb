"""Measure tag completion beside EASE and implicit, and print Markdown tables.

Every model is scored by the one evaluator on the same 4:1 split. Peers are tuned on a second split
of the known pairs and then trained on all of them. Pathwood's models run with their defaults.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from harness import make_parser, print_table, serving
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse
from sklearn.metrics import roc_auc_score

from pathwood.tables import read_labels, read_tags
from pathwood_learning.arrays import Indices, Matrix, SparseMatrix, unit
from pathwood_learning.tag_metrics import (
    Scorer,
    Split,
    annotation_scores,
    hide,
    ranking_scores,
    split_pairs,
)
from pathwood_runtime.encoders import Encoders
from pathwood_runtime.settings import Settings
from pathwood_services.tags.completer import Completer
from pathwood_services.tags.training import Corpus, ModelKind, Options, train

SETS = {"corel5k": (None, 1), "openimages": (20_000, 5), "nuswide81": (20_000, 1)}
"""For each folder, the images to sample and the uses that a tag needs among them."""
RIDGES = 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000
IMPLICIT_GRID = list(itertools.product((32, 128), (0.01, 0.05), (0.01, 0.05), (200,)))
"""Factors, learning rate, regularisation and epochs."""
POPULARITY_WEIGHTS = 0.1, 0.25, 0.5, 0.75, 1, 1.5
FUNKSVD_GRID = list(itertools.product((0.005, 0.02), (0.05, 0.2)))
"""Learning rate and regularisation."""
BANDS = 0.1, 0.3, 0.5, 0.7, 1.01

Setting = TypeVar("Setting")


@dataclass(frozen=True)
class Tagged:
    ids: list[str]
    names: list[str]
    tags: SparseMatrix


def load(folder: Path) -> Tagged:
    sample, least_uses = SETS[folder.name]
    lists = read_tags(folder / "tags.csv")
    ids = sorted(lists)
    if sample:
        ids = sorted(np.random.default_rng(0).choice(ids, sample, replace=False).tolist())
    pairs = [(row, tag) for row, image in enumerate(ids) for tag in set(lists[image])]
    names, columns = np.unique([tag for _, tag in pairs], return_inverse=True)
    rows = np.array([row for row, _ in pairs])
    tags = sparse.csr_array((np.ones(len(pairs), np.float32), (rows, columns)))
    kept = np.flatnonzero(tags.sum(axis=0) >= least_uses)
    return Tagged(ids, names[kept].tolist(), tags[:, kept].sorted_indices())


def nothing_like(tags: SparseMatrix) -> SparseMatrix:
    return sparse.csr_array(tags.shape, dtype=np.float32)


def fit(
    given: SparseMatrix,
    options: Options,
    embeddings: Matrix | None = None,
    name_vectors: Matrix | None = None,
) -> Completer:
    corpus = Corpus(given, nothing_like(given), embeddings, name_vectors)
    return train(corpus, options, lambda *_: None, threads=1)


def pathwood(known: SparseMatrix, options: Options, embeddings: Matrix | None = None) -> Scorer:
    return fit(known, options, embeddings).confidences(known, embeddings).__getitem__


def log_popularity(known: SparseMatrix) -> Matrix:
    return np.broadcast_to(np.log1p(known.sum(axis=0)), known.shape)


def or_popularity(scores: Matrix, known: SparseMatrix, rows: Indices) -> Matrix:
    """A peer has nothing to say about an image with no known tag, so popularity speaks for it."""
    return np.where(np.diff(known.indptr)[rows, None] > 0, scores, log_popularity(known)[:1])


def ease(known: SparseMatrix, ridge: float) -> Scorer:
    """As its paper has it, dense and in double precision."""
    inverse = np.linalg.inv((known.T @ known).toarray() + ridge * np.eye(known.shape[1]))
    weights = np.eye(len(inverse)) - inverse / inverse.diagonal()
    return lambda rows: or_popularity(known[rows] @ weights, known, rows)


def implicit(known: SparseMatrix, setting: tuple[int, float, float, int]) -> Matrix:
    factors, rate, regularisation, epochs = setting
    model = BayesianPersonalizedRanking(
        factors, rate, regularisation, iterations=epochs, num_threads=1, random_state=0
    )
    matrix = sparse.csr_matrix(known)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    model.fit(matrix, show_progress=False)
    scores = model.user_factors @ model.item_factors.T
    return or_popularity(scores, known, np.arange(len(scores)))


def tuned(
    model: Callable[[SparseMatrix, Setting], Scorer], grid: Iterable[Setting], known: SparseMatrix
) -> tuple[Setting, Scorer]:
    inner = split_pairs(known, seed=1000)
    best = max(grid, key=lambda setting: ranking_scores(model(inner.known, setting), inner).ndcg)
    return best, model(known, best)


def tuned_implicit(known: SparseMatrix) -> Iterator[tuple[str, Scorer]]:
    """The plain form and the fair one. It samples negatives by popularity, and so loses that."""
    inner = split_pairs(known, seed=1000)
    results = {}
    for setting in IMPLICIT_GRID:
        scores = implicit(inner.known, setting)
        for weight in (0, *POPULARITY_WEIGHTS):
            fair = scores + weight * log_popularity(inner.known)
            results[setting, weight] = ranking_scores(fair.__getitem__, inner).ndcg
    plain = max(IMPLICIT_GRID, key=lambda setting: results[setting, 0])
    yield f"implicit BPR {plain}", implicit(known, plain).__getitem__
    setting, weight = max(results, key=results.__getitem__)
    fair = implicit(known, setting) + weight * log_popularity(known)
    yield f"implicit BPR {setting} + {weight} × log-popularity", fair.__getitem__


def funksvd(known: SparseMatrix, setting: tuple[float, float]) -> Scorer:
    rate, regularisation = setting
    options = Options(ModelKind.FUNKSVD, learning_rate=rate, regularisation=regularisation)
    return pathwood(known, options)


def ranking_rows(split: Split, embeddings: Matrix | None) -> Iterator[list[object]]:
    known = split.known
    ridge, peer = tuned(ease, RIDGES, known)
    bar = ranking_scores(peer, split).ndcg

    def row(name: str, scorer: Scorer) -> list[object]:
        scores = ranking_scores(scorer, split)
        return [name, scores.ndcg, scores.ndcg / bar, scores.precision, scores.recall, scores.auc]

    yield row("Popularity", log_popularity(known).__getitem__)
    yield from itertools.starmap(row, tuned_implicit(known))
    yield row(f"EASE, ridge {ridge}", peer)
    setting, scorer = tuned(funksvd, FUNKSVD_GRID, known)
    yield row(f"`funksvd` {setting}", scorer)
    for model in ModelKind.BPR, ModelKind.EASE, ModelKind.AUTO:
        yield row(f"`{model}`", pathwood(known, Options(model)))
    if embeddings is not None:
        yield row("`auto` with pixels", pathwood(known, Options(), embeddings))


def seed_row(name: str, tags: SparseMatrix, embeddings: Matrix | None) -> list[object]:
    ratios = []
    for seed in 1, 2:
        split = split_pairs(tags, seed)
        ours = ranking_scores(pathwood(split.known, Options(), embeddings), split).ndcg
        ratios.append(ours / ranking_scores(tuned(ease, RIDGES, split.known)[1], split).ndcg)
    return [name, *ratios]


def standard_split(folder: Path, corel: Tagged) -> tuple[Indices, Indices, Indices]:
    """The training rows, the test rows and the columns of the 260 words."""
    parts = read_labels(folder / "split.csv")
    tested = np.array([parts[image] == "test" for image in corel.ids])
    words = (folder / "vocabulary260.txt").read_text().splitlines()
    return (
        np.flatnonzero(~tested),
        np.flatnonzero(tested),
        np.flatnonzero(np.isin(corel.names, words)),
    )


def annotation_row(
    name: str, folder: Path, corel: Tagged, embeddings: Matrix, names: Matrix | None = None
) -> list[object]:
    learned, tested, words = standard_split(folder, corel)
    given, truth = corel.tags[learned][:, words], corel.tags[tested][:, words]
    completer = fit(given, Options(), embeddings[learned], None if names is None else names[words])
    scores = completer.confidences(nothing_like(truth), embeddings[tested])
    return [name, *annotation_scores(scores, truth)]


def unseen_rows(
    folder: Path, corel: Tagged, embeddings: Matrix, names: Matrix
) -> Iterator[list[object]]:
    """Take every fifth word off all training images, and look for it in the test images."""
    learned, tested, words = standard_split(folder, corel)
    given, truth = corel.tags[learned][:, words], corel.tags[tested][:, words]
    given = hide(given, given.indices % 5 == 0).known
    completer = fit(given, Options(), embeddings[learned], names[words])
    chances = completer.confidences(nothing_like(truth), embeddings[tested])[:, ::5]
    right = truth[:, ::5].toarray()
    right, chances = right[:, right.any(axis=0)], chances[:, right.any(axis=0)]
    auc = roc_auc_score(right, chances)
    yield [right.shape[1], float(auc), float(chances.mean()), float(right.mean())]


def calibration_rows(
    name: str, tags: SparseMatrix, embeddings: Matrix | None
) -> Iterator[list[object]]:
    """Suggest for a fifth of the images, which are new to the model and have lost some tags."""
    new = np.random.default_rng(0).random(tags.shape[0]) < 0.2
    learned, seen = (None, None) if embeddings is None else (embeddings[~new], embeddings[new])
    completer = fit(tags[~new], Options(), learned)
    draws = np.random.default_rng(1).random(tags[new].nnz)
    conditions = [(0.2, "all"), (0.2, "incomplete"), (0.5, "all")]
    for lost, lists in conditions if embeddings is None else [*conditions, (1, "all")]:
        known, hidden = hide(tags[new], draws < lost)
        counted = (np.diff(hidden.indptr) > 0) | (lists == "all")
        chances, right = completer.confidences(known, seen)[counted], hidden[counted].toarray()
        bands = [(chances >= low) & (chances < high) for low, high in itertools.pairwise(BANDS)]
        cells = [
            f"{chances[among].mean():.2f}: {right[among].mean():.2f}" if among.any() else "none"
            for among in (*bands, chances >= completer.threshold_for(0.5))
        ]
        yield [name, f"{lost:.0%}", lists, *cells]


def wrong_tag_row(name: str, tags: SparseMatrix, embeddings: Matrix | None) -> list[object]:
    """Give one image in twenty a tag of another image, and see how low its support is."""
    random = np.random.default_rng(0)
    rows = np.flatnonzero(random.random(tags.shape[0]) < 0.05)
    pairs = rows, random.choice(tags.indices, len(rows))
    spoiled = tags.maximum(sparse.csr_array((np.ones(len(rows), np.float32), pairs), tags.shape))
    support = fit(spoiled, Options(), embeddings).support(spoiled, embeddings)
    return [name, roc_auc_score(tags[spoiled.nonzero()], support)]


def encoded(work: Path, folder: Path, ids: list[str], encoder: str | None = None) -> Matrix:
    with serving(work) as server:
        items = server.labelled(folder, encoder)[0].items(vectors=True)
        vectors = {Path(item.id).stem: item.vector for item in items}
    return unit(np.array([vectors[image] for image in ids]))


def main() -> None:
    tables = ["ranking", "seeds", "annotation", "calibration", "support", "names"]
    parser = make_parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables, help="to print")
    arguments = parser.parse_args()
    folder, wanted = arguments.data / "corel5k", arguments.tables
    sets = {name: load(arguments.data / name) for name in SETS}
    corel = sets["corel5k"]
    pixels = encoded(arguments.work, folder, corel.ids)
    cases = [(name, each.tags, None) for name, each in sets.items()]
    pictured = [*cases, ("corel5k with pixels", corel.tags, pixels)]

    for name, each in sets.items() if "ranking" in wanted else ():
        print_table(
            f"{name}: {len(each.ids):,} images, {len(each.names)} tags, {each.tags.nnz:,} pairs",
            ["Model", "NDCG@10", "× EASE", "Precision@10", "Recall@10", "AUC"],
            ranking_rows(split_pairs(each.tags, 0), pixels if each is corel else None),
        )
    if "seeds" in wanted:
        rows = itertools.starmap(seed_row, [*cases[:2], pictured[-1]])
        print_table("`auto` over EASE on other splits", ["Set", "Seed 1", "Seed 2"], rows)
    headings = ["Encoder", "Precision", "Recall", "F1"]
    if "annotation" in wanted:
        print_table(
            "Pixels alone", headings, [annotation_row("dinov2-small", folder, corel, pixels)]
        )
    if "calibration" in wanted:
        print_table(
            "Mean confidence: share that was right",
            ["Set", "Tags lost", "Lists", *(f"From {low}" for low in BANDS[:-1]), "Target 0.5"],
            itertools.chain.from_iterable(itertools.starmap(calibration_rows, pictured)),
        )
    if "support" in wanted:
        print_table(
            "Planted wrong tags", ["Set", "AUC"], itertools.starmap(wrong_tag_row, pictured)
        )
    if "names" in wanted:
        pixels = encoded(arguments.work, folder, corel.ids, "siglip2")
        encoder = Encoders(Settings().model_dir).get("siglip2")
        names = np.array([encoder.encode_text(name) for name in corel.names])
        annotate = partial(annotation_row, folder=folder, corel=corel, embeddings=pixels)
        print_table(
            "Pixels alone", headings, [annotate("siglip2"), annotate("with names", names=names)]
        )
        print_table(
            "Words that no training image carries",
            ["Words", "Mean AUC", "Mean confidence", "Share that was right"],
            unseen_rows(folder, corel, pixels, names),
        )


if __name__ == "__main__":
    main()
