import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from pathwood_runtime.encoders import Encoders
from pathwood_runtime.encoders.pretrained import IMAGE_GRAPH, Pretrained
from pathwood_runtime.encoders.transformer import Graph


class Pixel(Pretrained):
    """The smallest model there is: the embedding is the image's one pixel."""

    name, revision = "pixel", 1
    builds = 0

    def _build(self, folder):
        self.builds += 1
        graph = Graph(uneven_tokens=False)
        pixel = graph.op("Cast", graph.input(np.uint8, (1, 1, 3)), to=1)
        graph.save(folder / IMAGE_GRAPH, embedding=pixel)

    def _resize(self, image):
        return image.resize((1, 1))


class Interrupted(Pixel):
    def _build(self, folder):
        (folder / IMAGE_GRAPH).write_bytes(b"half")
        raise KeyboardInterrupt


def test_racing_encoders_build_once(tmp_path):
    encoders = [Pixel(tmp_path / "models") for _ in range(6)]
    image = Image.new("RGB", (8, 8), (30, 40, 0))
    with ThreadPoolExecutor(len(encoders)) as pool:
        results = list(pool.map(lambda encoder: encoder.encode(image), encoders))
    assert sum(encoder.builds for encoder in encoders) == 1
    for result in results:
        assert result["embedding"] == pytest.approx([0.6, 0.8, 0])


def test_an_interrupted_build_is_never_used(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Interrupted(tmp_path).fetch()
    encoder = Pixel(tmp_path)
    assert not encoder.fetched
    assert encoder.encode(Image.new("RGB", (8, 8), "red"))["embedding"].tolist() == [1, 0, 0]
    assert encoder.fetched


def test_a_failed_download_names_the_way_out(tmp_path):
    program = (
        "import pathlib, sys; from pathwood_runtime.encoders import Encoders;"
        "Encoders(pathlib.Path(sys.argv[1])).get('dinov2-small').fetch()"
    )
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    result = subprocess.run(
        [sys.executable, "-c", program, tmp_path],
        env=os.environ | offline,
        capture_output=True,
        text=True,
    )
    error = result.stderr.partition("pathwood.errors.FailedPrecondition: ")[2]
    assert "facebook/dinov2-small" in error
    assert '"classic"' in error
    assert not Encoders(tmp_path).get("dinov2-small").fetched


@pytest.mark.parametrize("size", [(192, 128), (225, 300), (1001, 333), (40, 700)])
def test_dinov2_sees_the_centre_of_the_resized_image(tmp_path, size):
    noise = np.random.default_rng(0).integers(64, 192, size=(*size[::-1], 3), dtype=np.uint8)
    image = Image.fromarray(noise)
    width, height = (int(256 * side / min(size)) for side in size)
    left, top = (width - 224) // 2, (height - 224) // 2
    resized = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC), int)
    seen = Encoders(tmp_path).get("dinov2-small")._resize(image)
    assert np.abs(resized[top : top + 224, left : left + 224] - np.asarray(seen)).max() <= 1
