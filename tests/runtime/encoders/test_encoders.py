"""The contract that every encoder keeps."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from pathwood.errors import FailedPrecondition, InvalidArgument
from pathwood_runtime.encoders import DEFAULT_ENCODER, ENCODER_NAMES, Encoders

TEMPLE, FLOWER = (Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg"))


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    return Encoders(tmp_path_factory.mktemp("models"))


@pytest.fixture(
    params=[
        pytest.param(name, marks=[] if name == "classic" else pytest.mark.models)
        for name in ENCODER_NAMES
    ]
)
def encoder(request, encoders):
    return encoders.get(request.param)


@pytest.mark.parametrize(
    "image",
    [
        FLOWER,
        Image.new("RGB", (300, 200), "black"),
        Image.new("RGB", (1, 1), "white"),
        TEMPLE.resize((10000, 1)),
        TEMPLE.resize((1, 10000)),
    ],
    ids=["photo", "blank", "dot", "row", "column"],
)
def test_any_image_fills_the_layout(encoder, image):
    families = encoder.encode(image)
    assert [(name, len(vector)) for name, vector in families.items()] == [*encoder.layout.items()]
    assert all(v.dtype == np.float32 and np.isfinite(v).all() for v in families.values())
    assert np.linalg.norm(families["embedding"]) == pytest.approx(1, abs=1e-5)
    assert encoder.fetched


def test_threads_get_the_same_bytes(encoder):
    images = [TEMPLE, FLOWER] * 3
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(encoder.encode, images))
    np.testing.assert_equal(together, [encoder.encode(image) for image in images])


def test_every_family_tells_a_copy_from_another_photo(encoder):
    copy = TEMPLE.crop((10, 5, 630, 420)).resize((400, 270))
    original, copied, other = map(encoder.encode, [TEMPLE, copy, FLOWER])
    for family, vector in original.items():
        near, far = (np.linalg.norm(vector - each[family]) for each in (copied, other))
        assert near < 0.7 * far, family


def test_classic_vectors_change_only_with_its_revision(encoders):
    classic = encoders.get("classic")
    embedding = classic.encode(FLOWER)["embedding"]
    fingerprint = embedding @ np.cos(np.outer(np.arange(len(embedding)), [1, 2, 3]))
    assert (classic.revision, *fingerprint) == pytest.approx((1, -0.423, -0.238, 0.289), abs=0.02)


def test_an_unknown_name_lists_the_choices(encoders):
    with pytest.raises(InvalidArgument, match=r'"clip".*dinov2-small, siglip2, classic'):
        encoders.get("clip")


@pytest.mark.parametrize("name", [DEFAULT_ENCODER, "classic"])
def test_words_need_siglip2(encoders, name):
    assert not encoders.get(name).reads_text
    with pytest.raises(FailedPrecondition, match="siglip2"):
        encoders.get(name).encode_text("flower")


def test_blank_text_is_refused(encoders):
    with pytest.raises(InvalidArgument, match="empty"):
        encoders.get("siglip2").encode_text(" \n")


def test_looking_up_an_encoder_loads_no_engine(tmp_path):
    program = (
        "import pathlib, sys; from pathwood_runtime.encoders import Encoders;"
        "Encoders(pathlib.Path('models')).get('siglip2').layout; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert not {"cv2", "huggingface_hub", "onnx", "onnxruntime", "tokenizers"} & {*loaded.split()}
    assert not any(tmp_path.iterdir())


@pytest.mark.models
@pytest.mark.parametrize(
    ("temple", "flower"),
    [("a temple", "a flower"), ("Ein Tempel", "Eine Blume"), ("寺院", "花"), ("храм", "цветок")],
)
def test_words_find_their_photo(encoders, temple, flower):
    siglip2 = encoders.get("siglip2")
    photos = np.array([siglip2.encode(image)["embedding"] for image in (TEMPLE, FLOWER)])
    assert [np.argmax(photos @ siglip2.encode_text(text)) for text in (temple, flower)] == [0, 1]


@pytest.mark.models
def test_any_text_is_read_as_plain_lower_case_words(encoders):
    encode = encoders.get("siglip2").encode_text
    encode("red flower")[:] = 0
    assert encode("  Red\nFLOWER ") @ encode("red flower") == pytest.approx(1, abs=1e-5)
    for text in ("flower " * 100_000, "\ud800", "\0"):
        assert np.linalg.norm(encode(text)) == pytest.approx(1, abs=1e-5)
