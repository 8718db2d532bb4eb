import itertools

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate

from pathwood.errors import InvalidArgument, LimitExceeded

SAGITTAL = [0, 1, 0, 0, 0, -1]


def dataset(**elements):
    made = Dataset()
    made.update(elements)
    return made


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()

    def save(pixels, photometric="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, **elements):
        image = dataset(
            **{"SOPClassUID": uid.MRImageStorage, "SeriesInstanceUID": "1.2", **elements}
        )
        image.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
        if syntax.is_compressed:
            image.compress(syntax)
        image.file_meta.TransferSyntaxUID = syntax
        path = tmp_path / f"{next(numbers)}.dcm"
        image.save_as(path, enforce_file_format=True)
        return path

    return save


@pytest.fixture
def save_slice(save, noise):
    def save_slice(depth, pixels=None, **elements):
        place = {"ImagePositionPatient": [-depth, 5, 6], "ImageOrientationPatient": SAGITTAL}
        pixels = noise(8, 9, dtype="i2") if pixels is None else pixels
        return save(pixels, **{"PixelSpacing": [0.5, 0.25], **place, **elements})

    return save_slice


def test_a_series_is_sorted_rescaled_and_placed(read, save_slice, noise):
    volume = noise(4, 8, 9, dtype="i2")
    files = [
        save_slice(
            10 + 2.5 * z, volume[z], RescaleSlope=z + 1, RescaleIntercept=-1024, SliceThickness=9
        )
        for z in (2, 0, 3, 1)
    ]
    raster = read(*files)
    assert_array_equal(raster.pixels[0, ..., 0], volume * np.arange(1, 5)[:, None, None] - 1024)
    geometry = raster.geometry
    assert (geometry.axes, geometry.spacing, geometry.unit) == ("ZYX", (2.5, 0.5, 0.25), "mm")
    assert_allclose(geometry.affine @ np.array([4, 2, 3, 1]), [17.5, -6, 5, 1])
    with pytest.raises(LimitExceeded):
        read(*files, max_pixels=volume.size - 1)


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]
)
def test_one_slice(read, save_slice, noise, syntax):
    plane = noise(8, 9, dtype="u2")
    path = save_slice(0, plane, syntax=syntax)
    raster = read(path)
    assert_array_equal(raster.pixels[0, 0, ..., 0], plane, strict=True)
    assert raster.geometry.axes == "YX"
    assert read(path, axes="ZYX").geometry.mask_shape == (1, 8, 9)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda plane: imagecodecs.jpeg8_encode(plane, lossless=True, bitspersample=16),
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda plane: imagecodecs.jpeg2k_encode(plane, codecformat="j2k")),
    ],
)
def test_lossless_jpeg(read, save, noise, syntax, encode):
    plane = noise(32, 33, dtype="u2") * 200
    path = save(plane)
    image = dcmread(path)
    image.PixelData = encapsulate([bytes(encode(plane))])
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(path)
    assert_array_equal(read(path).pixels[0, 0, ..., 0], plane, strict=True)


def test_an_enhanced_file_is_sorted_by_its_frames(read, save, noise):
    frames = noise(3, 8, 9, dtype="u2")
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[dataset(PixelSpacing=[0.5, 0.25])],
    )
    own = [
        dataset(PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, z])]) for z in (4, 2, 0)
    ]
    raster = read(
        save(frames, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=own)
    )
    assert_array_equal(raster.pixels[0, ..., 0], frames[::-1])
    assert raster.geometry.spacing == (2, 0.5, 0.25)


def test_frames_are_time_if_they_say_so(read, save, noise):
    frames = noise(5, 8, 9, 3)
    raster = read(save(frames, "RGB", FrameTime=40))
    assert_array_equal(raster.pixels[:, 0], frames)
    geometry = raster.geometry
    assert (geometry.axes, geometry.colour, geometry.seconds) == ("TYXC", True, 0.04)
    with pytest.raises(InvalidArgument, match="ambiguous axes"):
        read(save(frames, "RGB"))


def test_slices_without_positions_go_by_their_numbers(read, save, noise):
    volume = noise(3, 8, 9)
    files = [save(volume[z], InstanceNumber=z + 1) for z in (1, 2, 0)]
    assert_array_equal(read(*files).pixels[0, ..., 0], volume)


@pytest.mark.parametrize(
    ("depth", "elements", "message"),
    [
        (1, {}, r'duplicate.*"1\.dcm" and "3\.dcm"'),
        (4, {}, r'missing.*"2\.dcm" and "3\.dcm"'),
        (3, {"SeriesInstanceUID": "1.3"}, r'"3\.dcm".*mix series'),
        (3, {"pixels": np.zeros((7, 9), "i2")}, "height"),
        (3, {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}, "not parallel"),
        (3, {"PixelSpacing": [1, 1]}, "pixel spacing"),
    ],
)
def test_a_slice_that_does_not_belong(read, save_slice, depth, elements, message):
    files = [save_slice(z) for z in range(3)]
    with pytest.raises(InvalidArgument, match=message):
        read(*files, save_slice(depth, **elements))


@pytest.mark.parametrize("lost", [20, 144, 156, 300, 10_000])
def test_the_cut_file_of_a_series_is_named(read, save_slice, lost):
    files = [save_slice(z) for z in range(3)]
    files[1].write_bytes(files[1].read_bytes()[:-lost])
    with pytest.raises(InvalidArgument, match=r'^file "1\.dcm"') as caught:
        read(*files)
    assert "upload" not in str(caught.value)
