import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image, ImageCms

from pathwood_runtime import images


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("jpg", "RGB"), ("jpg", "L"), ("jpg", "CMYK"), ("png", "RGB"), ("png", "P")],
)
@pytest.mark.usefixtures("slab_size")
def test_pictures_are_upright_as_in_search(read, noise, tmp_path, orientation, suffix, mode):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(noise(23, 31, 3)).convert(mode).save(path, exif=exif)
    expected = np.asarray(images.decode(path.read_bytes(), max_pixels=1000))
    raster = read(path)
    assert_array_equal(raster.pixels[0, 0], expected[..., : 1 if mode == "L" else 3])
    assert raster.geometry.colour == (mode != "L")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize(("samples", "channels"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_png_keeps_its_depth_and_loses_its_alpha(read, noise, tmp_path, dtype, samples, channels):
    array = noise(8, 9, samples, dtype=dtype) * (np.iinfo(dtype).max // 255)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(array))
    raster = read(tmp_path / "a.png")
    assert_array_equal(raster.pixels[0, 0], array[..., :channels], strict=True)
    assert raster.geometry.axes == ("YXC" if channels > 1 else "YX")


def test_a_one_bit_picture_is_zeros_and_ones(read, tmp_path):
    Image.fromarray(np.eye(5, dtype=bool)).save(tmp_path / "a.png", dpi=(300, 300))
    raster = read(tmp_path / "a.png")
    assert_array_equal(raster.pixels[0, 0, ..., 0], np.eye(5, dtype="u1"), strict=True)
    assert raster.geometry.spacing is None


@pytest.mark.parametrize("suffix", ["webp", "bmp", "gif", "ppm"])
def test_other_formats_are_photos(read, noise, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(noise(8, 9, 3)).save(path, icc_profile=profile)
    raster = read(path)
    assert_array_equal(raster.pixels[0, 0], images.decode(path.read_bytes(), max_pixels=72))
    assert raster.geometry.format == "photo"
