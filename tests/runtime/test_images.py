import math
from io import BytesIO

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from pathwood.errors import InvalidArgument, LimitExceeded
from pathwood_runtime.images import crop, decode, preview

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUADRANTS = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)


def quadrants(width=96, height=64):
    return Image.fromarray(QUADRANTS).resize((width, height), Image.Resampling.NEAREST)


def saved(image, kind, **options):
    file = BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def read(data, **options):
    return decode(data, max_pixels=10**7, **options)


def assert_alike(image, expected):
    assert (image.mode, image.size) == ("RGB", expected.size)
    assert np.abs(np.asarray(image, int) - np.asarray(expected, int)).mean() < 6


def oriented(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM"]
)
def test_formats_decode_to_the_same_picture(kind):
    assert_alike(read(saved(quadrants(), kind)), quadrants())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(kind, orientation):
    tagged = Image.open(BytesIO(saved(quadrants(), "PNG", exif=oriented(orientation))))
    upright = ImageOps.exif_transpose(tagged)
    image = read(saved(quadrants(), kind, exif=oriented(orientation)))
    assert_alike(image, upright)
    assert_alike(read(preview(image, 1000)), upright)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0not a directory", b"Exif\0\0II*\0"])
def test_damaged_metadata_does_not_spoil_good_pixels(kind, exif):
    assert_alike(read(saved(quadrants(), kind, exif=exif, icc_profile=b"junk")), quadrants())


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk(kind):
    assert_alike(read(saved(quadrants().convert("CMYK"), kind)), quadrants())


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colours_follow_the_embedded_profile(mode):
    image = read(saved(quadrants().convert(mode), "PNG", icc_profile=swapped_profile()))
    assert_alike(image, Image.merge("RGB", quadrants().split()[::-1]))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("<u2", 0, 65535), (">u2", 0, 4095), ("i4", -1000, 3000), ("f4", 0, 1), ("f4", -3e38, 3e38)],
)
def test_deep_grey_is_scaled_not_clipped(dtype, low, high):
    ramp = Image.fromarray(np.linspace(low, high, 256).astype(dtype)[None])
    assert np.asarray(read(saved(ramp, "TIFF")))[0, :, 0] == pytest.approx(range(256), abs=1)


@pytest.mark.parametrize(
    ("values", "expected"), [([np.nan, np.inf, 0.2, 1], [0, 0, 51, 255]), ([np.nan, 0], [0, 0])]
)
def test_missing_float_values_are_black(values, expected):
    image = read(saved(Image.fromarray(np.array([values], np.float32)), "TIFF"))
    assert np.asarray(image)[0, :, 0].tolist() == expected


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.new("RGBA", (4, 4), (255, 0, 0, 128)), {}, (255, 127, 127)),
        (Image.new("LA", (4, 4), (0, 0)), {}, WHITE),
        (Image.new("P", (4, 4), RED), {"transparency": 0}, WHITE),
        (Image.new("RGB", (4, 4), RED), {"transparency": RED}, WHITE),
    ],
)
def test_transparency_lies_over_white(image, options, expected):
    assert read(saved(image, "PNG", **options)).getpixel((0, 0)) == expected


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "TIFF", "MPO"])
def test_only_the_first_frame_is_read(kind):
    later = [Image.new("RGB", quadrants().size, "black")]
    assert_alike(read(saved(quadrants(), kind, save_all=True, append_images=later)), quadrants())


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [(1500, 1001), (399, 900), (100, 300), (60, 40)])
def test_reduction_keeps_the_shortest_side(kind, size):
    image = read(saved(quadrants(*size), kind), shortest_side=100)
    assert min(100, *size) <= min(image.size) <= 200
    assert image.width / image.height == pytest.approx(size[0] / size[1], rel=0.02)
    assert_alike(image, quadrants(*image.size))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"id,tag\n1,sky\n", "not an image"),
        (saved(quadrants(), "EPS"), "supported format"),
        (saved(quadrants(640, 480), "JPEG")[:2000], "truncated"),
        (saved(quadrants(640, 480), "PNG")[:300], "truncated"),
    ],
    ids=["empty", "text", "eps", "cut jpeg", "cut png"],
)
def test_bad_files_are_refused_with_the_cause(data, cause):
    with pytest.raises(InvalidArgument, match=cause):
        read(data)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP"])
def test_a_cut_file_is_whole_or_refused(kind):
    data = saved(quadrants(), kind)
    for length in np.linspace(1, len(data) - 1, 25, dtype=int):
        try:
            image = read(data[:length])
        except InvalidArgument:
            continue
        assert_alike(image, quadrants())


def test_the_pixel_limit_is_checked_from_the_header():
    with pytest.raises(LimitExceeded, match=r"90000 × 90000.*PATHWOOD_MAX_IMAGE_PIXELS"):
        read(b"P6 90000 90000 255 ")
    assert decode(saved(quadrants(), "PNG"), max_pixels=96 * 64).size == (96, 64)


@pytest.mark.parametrize(
    ("size", "expected"), [((900, 600), (300, 200)), ((30, 20), (30, 20)), ((1, 9000), (1, 300))]
)
def test_preview_fits_and_carries_no_metadata(size, expected):
    image = quadrants(*size)
    image.info = {"comment": b"private", "xmp": b"private", "exif": oriented(6).tobytes()}
    data = preview(image, 300)
    small = Image.open(BytesIO(data))
    assert (small.format, small.size) == ("JPEG", expected)
    assert b"private" not in data
    assert not small.getexif()
    assert "comment" in image.info


def test_crop_keeps_the_whole_box_in_a_square():
    square = crop(quadrants(), (0, 0, 10.5, 64))
    assert square.width == square.height
    middle = square.width // 2
    assert square.getpixel((middle, 0)) == RED
    assert square.getpixel((middle, square.height - 1)) == BLUE


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((5, 5, 5, 9), "empty"),
        ((9, 9, 5, 5), "empty"),
        ((0, 0, math.nan, 9), "finite"),
        ((0, 0, math.inf, 9), "finite"),
        ((-1, 0, 9, 9), "outside"),
        ((0, 0, 96, 65), "96 × 64"),
    ],
)
def test_bad_boxes_are_refused(box, cause):
    with pytest.raises(InvalidArgument, match=cause):
        crop(quadrants(), box)
