"""The worker's memory on a very large image and volume, and whether their masks have seams.

Each is a real one repeated with a period that no block shares. Away from the borders its mask must
then repeat exactly, wherever the blocks were cut.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import nibabel
import numpy as np
import psutil
import tifffile
from harness import fresh_server, make_parser, peak_megabytes, print_table, timed

_BORDER = 136
_TAUGHT_PERIODS = 3


def membranes(data: Path) -> tuple[np.ndarray, np.ndarray]:
    image, truth = (
        cv2.imread(str(data / "isbi2012" / kind / "00.png"), cv2.IMREAD_GRAYSCALE)[:488, :488]
        for kind in ("images", "truth")
    )
    return np.dstack([image] * 3), (truth == 0) + np.uint8(1)


def hippocampus(data: Path) -> tuple[np.ndarray, np.ndarray]:
    volume, truth = (
        np.pad(
            nibabel.load(min((data / "hippocampus" / kind).iterdir())).get_fdata(),
            (0, 24),
            "symmetric",
        )
        for kind in ("images", "truth")
    )
    return volume[:56, :56, :56].astype(np.float32), truth[:56, :56, :56].astype(np.uint8) + 1


def repeated(values: np.ndarray, dimensions: int, side: int) -> np.ndarray:
    channels = [(0, 0)] * (values.ndim - dimensions)
    return np.pad(values, [(0, side - len(values))] * dimensions + channels, "wrap")


def measure(sample: np.ndarray, truth: np.ndarray, side: int, axes: str) -> list[object]:
    period, dimensions = len(truth), truth.ndim
    # In one period alone, the wide filters would see mirrored borders instead of the next period.
    taught, truth = (
        repeated(each, dimensions, _TAUGHT_PERIODS * period) for each in (sample, truth)
    )
    labels = truth * (np.random.default_rng(0).random(truth.shape) < 5000 / truth.size)
    with tempfile.TemporaryDirectory() as folder, fresh_server() as server:
        tifffile.imwrite(Path(folder, "large.tif"), repeated(sample, dimensions, side))
        segmenter = server.client.create_segmenter("large")
        segmenter.add_image(taught, axes=axes).scribble(labels)
        seconds, batch = timed(lambda: segmenter.predict_folder(folder, axes=axes).wait())
        for failure in batch.failures:
            sys.exit(f"the batch failed on {failure.id}: {failure.message}")
        [worker] = psutil.Process(server.pid).children()
        peaks = [f"{peak_megabytes(pid):.0f} MB" for pid in (worker.pid, server.pid)]
        mask = tifffile.imread(*batch.save(folder))
    inner = mask[(slice(_BORDER, -_BORDER),) * dimensions]
    if inner.min() == inner.max():
        sys.exit(f"the {axes} mask is all class {inner.min()}, so it cannot show a seam")
    along = (inner.swapaxes(0, axis) for axis in range(dimensions))
    differing = sum(np.count_nonzero(each[period:] != each[:-period]) for each in along)
    name = f"{' × '.join([f'{side:,}'] * dimensions)}, {axes}, {sample.dtype}"
    return [name, f"{seconds:.0f} s", *peaks, f"{np.mean(inner > 1):.0%}", differing]


if __name__ == "__main__":
    data = make_parser(__doc__).parse_args().data
    cases = [(*membranes(data), 20_000, "YXC"), (*hippocampus(data), 512, "ZYX")]
    print_table(
        "A batch job on one TIFF file, from the upload to the stored labels",
        [
            "Image",
            "Time",
            "Worker's peak",
            "Server's peak",
            "Foreground",
            "Pixels that do not repeat",
        ],
        (measure(*case) for case in cases),
    )
