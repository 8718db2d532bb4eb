"""The worker's memory on a very large image and volume, and whether their masks have seams.

Each is a real one repeated with a period that no block shares. Away from the borders its mask must
then repeat exactly, wherever the blocks were cut.
"""

import tempfile
from pathlib import Path

import cv2
import nibabel
import numpy as np
import psutil
import tifffile
from harness import fresh_server, make_parser, peak_megabytes, print_table, timed

_BORDER = 136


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


def measure(sample: np.ndarray, truth: np.ndarray, side: int, axes: str) -> list[object]:
    period, dimensions = len(truth), truth.ndim
    repeats = [(0, side - period)] * dimensions + [(0, 0)] * (sample.ndim - dimensions)
    labels = truth * (np.random.default_rng(0).random(truth.shape) < 5000 / truth.size)
    with tempfile.TemporaryDirectory() as folder, fresh_server() as server:
        tifffile.imwrite(Path(folder, "large.tif"), np.pad(sample, repeats, "wrap"))
        segmenter = server.client.create_segmenter("large")
        segmenter.add_image(sample, axes=axes).scribble(labels)
        seconds, batch = timed(lambda: segmenter.predict_folder(folder, axes=axes).wait())
        [worker] = psutil.Process(server.pid).children()
        peaks = [f"{peak_megabytes(pid):.0f} MB" for pid in (worker.pid, server.pid)]
        mask = tifffile.imread(*batch.save(folder))
    inner = mask[(slice(_BORDER, -_BORDER),) * dimensions]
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
