"""Segmentation through the client, beside scikit-image with scikit-learn, and OpenCV's GrabCut."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import nibabel
import numpy as np
import psutil
from harness import fresh_server, make_parser, peak_megabytes, print_table, timed
from PIL import Image
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

CORES = len(os.sched_getaffinity(0))


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (found & truth).sum() / (found.sum() + truth.sum()))


def peer_forest() -> RandomForestClassifier:
    return RandomForestClassifier(100, n_jobs=CORES, random_state=0)


class Peer:
    """One image's stroke loop with its features cached, in a process of its own."""

    features = labels = None

    @classmethod
    def stroke(cls, labels: np.ndarray, image: np.ndarray | None) -> tuple[float, np.ndarray]:
        def work() -> np.ndarray:
            if image is not None:
                features = multiscale_basic_features(image, channel_axis=-1, workers=CORES)
                cls.features, cls.labels = features.reshape(labels.size, -1), labels.ravel()
            cls.labels = np.maximum(cls.labels, labels.ravel())
            forest = peer_forest().fit(cls.features[cls.labels > 0], cls.labels[cls.labels > 0])
            return forest.predict(cls.features).reshape(labels.shape)

        return timed(work)


def mosaic(folder: Path, first: int) -> np.ndarray:
    files = sorted(folder.iterdir())[first : first + 4]
    slices = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    return np.block([slices[:2], slices[2:]])


def seeded_strokes(truth: np.ndarray, seed: int) -> list[np.ndarray]:
    """4,700 pixels and then three times 100, with 80% from the larger class."""
    random = np.random.default_rng(seed)
    pools = [random.permutation(np.flatnonzero(truth == label)) for label in (1, 2)]
    strokes, start = [], 0
    for stop in (4700, 4800, 4900, 5000):
        labels = np.zeros_like(truth)
        chosen = np.r_[pools[0][start * 4 // 5 : stop * 4 // 5], pools[1][start // 5 : stop // 5]]
        labels.flat[chosen], start = truth.flat[chosen], stop
        strokes.append(labels)
    return strokes


def stroke_loop(data: Path, first: int) -> list[object]:
    image = np.dstack([mosaic(data / "images", first)] * 3)
    membrane = mosaic(data / "truth", first) == 0
    ours, theirs, canvas = [], [], None

    def stroke(labels: np.ndarray) -> np.ndarray:
        nonlocal canvas
        canvas = canvas or server.client.create_segmenter("membranes").add_image(image)
        return canvas.scribble(labels).mask

    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as peer, fresh_server() as server:
        for labels in seeded_strokes(membrane.astype(np.uint8) + 1, first):
            theirs.append(peer.submit(Peer.stroke, labels, None if theirs else image).result())
            ours.append(timed(stroke, labels))
        memory = peak_megabytes(server.pid), peak_megabytes(peer.submit(os.getpid).result())
        idle_worker = peak_megabytes(psutil.Process(server.pid).children()[0].pid)
    firsts = ours[0][0], theirs[0][0]
    laters = [statistics.median(seconds for seconds, _ in runs[1:]) for runs in (ours, theirs)]
    return [
        f"{first} to {first + 3}",
        *(f"{1000 * a:.0f} / {1000 * b:.0f} ms, {b / a:.1f}×" for a, b in (laters, firsts)),
        " / ".join(f"{dice(runs[-1][1] == 2, membrane):.3f}" for runs in (ours, theirs)),
        f"{memory[0]:.0f} (+ {idle_worker:.0f}) / {memory[1]:.0f} MB",
    ]


def strokes(data: Path) -> None:
    print_table(
        "The stroke loop at 1024 × 1024: Pathwood / scikit-image with scikit-learn",
        ["Slices", "Stroke to mask", "First mask", "Dice", "Peak memory (+ the idle worker)"],
        (stroke_loop(data / "isbi2012", first) for first in (0, 16, 24)),
    )


def grab_cut(photo: np.ndarray, labels: np.ndarray) -> np.ndarray:
    cv2.setRNGSeed(0)
    states = np.array([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[labels]
    cv2.grabCut(photo, states, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return np.isin(states, (cv2.GC_FGD, cv2.GC_PR_FGD))


def photos(data: Path) -> None:
    folder = data / "grabcut"

    def ours(mode: str) -> Callable:
        def segment(photo: np.ndarray, labels: np.ndarray) -> np.ndarray:
            segmenter = server.client.create_segmenter(str(time.time_ns()), mode)
            return segmenter.add_image(photo).scribble(labels).mask == 2

        return segment

    def row(name: str, method: Callable, kind: str) -> list[object]:
        scores, times = [], []
        for path in sorted((folder / "images").iterdir()):
            photo = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            truth = cv2.imread(str(folder / "truth" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE)
            labels = np.array(Image.open(folder / kind / f"{path.stem}.png"))
            seconds, found = timed(method, photo, labels)
            found, wanted = found[truth != 128], truth[truth != 128] == 255
            scores.append((found & wanted).sum() / (found | wanted).sum())
            times.append(seconds)
        density = "sparse" if kind == "scribbles" else "dense"
        halves = [float(np.mean(each)) for each in (scores, scores[::2], scores[1::2])]
        return [name, density, *halves, f"{1000 * statistics.median(times):.0f} ms"]

    methods = {
        "Object mode": ours("object"),
        "Texture mode": ours("texture"),
        "cv2.grabCut": grab_cut,
    }
    with fresh_server() as server:
        print_table(
            "Mean IoU on the GrabCut photos",
            ["Method", "Strokes", "All", "Even", "Odd", "First mask"],
            (
                row(*method, kind)
                for kind in ("scribbles", "scribbles2")
                for method in methods.items()
            ),
        )


def volumes(data: Path) -> None:
    files = sorted((data / "hippocampus/images").iterdir())
    truths = [
        np.asarray(nibabel.load(data / "hippocampus/truth" / file.name).dataobj).astype(np.uint8)
        + 1
        for file in files
    ]

    def sampled(share: float | None) -> list[np.ndarray]:
        random, taught = np.random.default_rng(0), []
        for truth in truths[:10]:
            if share is None:
                chosen = random.choice(truth.size, 5000, replace=False)
            else:
                inside = round(5000 * share)
                pools = ((truth == 1, 5000 - inside), (truth > 1, inside))
                chosen = np.concatenate(
                    [
                        random.choice(np.flatnonzero(pool), count, replace=False)
                        for pool, count in pools
                    ]
                )
            taught.append(np.zeros(truth.shape, np.uint8))
            taught[-1].flat[chosen] = truth.flat[chosen]
        return taught

    def peer(taught: list[np.ndarray]) -> list[np.ndarray]:
        def features(file: Path) -> np.ndarray:
            volume = nibabel.load(file).get_fdata(dtype=np.float32)
            low, high = np.percentile(volume, (1, 99))
            return multiscale_basic_features(
                ((volume - low) / (high - low)).astype(np.float32), workers=CORES
            )

        samples = [features(file)[labels > 0] for file, labels in zip(files, taught, strict=False)]
        forest = peer_forest().fit(
            np.concatenate(samples), np.concatenate([each[each > 0] for each in taught])
        )
        described = map(features, files[10:])
        return [
            forest.predict(each.reshape(-1, each.shape[-1])).reshape(each.shape[:-1])
            for each in described
        ]

    def ours(**options: object) -> Callable:
        def segment(taught: list[np.ndarray]) -> list[np.ndarray]:
            segmenter = server.client.create_segmenter(str(time.time_ns()), **options)
            for file, labels in zip(files, taught, strict=False):
                segmenter.add_image(file).scribble(labels, predict=not options)
            return [segmenter.predict(file).mask for file in files[10:]]

        return segment

    methods = {
        "scikit-image with scikit-learn": peer,
        "Pathwood, with a mask after each stroke": ours(),
        "Pathwood, `predict=False`": ours(mode="texture"),
        "… with `auto_context`": ours(auto_context=True),
        "… with `geometric_priors`": ours(geometric_priors=True),
        "… with both": ours(auto_context=True, geometric_priors=True),
    }

    def row(name: str) -> list[object]:
        cells: list[object] = [name]
        for share in (None, 0.2, 0.5):
            seconds, masks = timed(methods[name], sampled(share))
            pairs = zip(masks, truths[10:], strict=True)
            score = np.mean(
                [dice(mask == part, truth == part) for mask, truth in pairs for part in (2, 3)]
            )
            cells.append(f"{score:.3f} in {seconds:.1f} s")
        return cells

    with fresh_server() as server:
        print_table(
            "Mean Dice of the hippocampus's two parts, by how the 5,000 voxels are drawn",
            ["Method", "At random", "20% inside", "50% inside"],
            map(row, methods),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (strokes, photos, volumes)}
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    for name in arguments.only or parts:
        parts[name](arguments.data)
