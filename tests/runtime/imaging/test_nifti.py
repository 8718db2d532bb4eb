import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pathwood.errors import InvalidArgument
from pathwood_runtime.imaging.geometry import ORDER, rearrange

AFFINE = np.array([[0, -0.5, 0, 10], [0.3, 0, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("axes", ["XYZ", "XYZT"])
@pytest.mark.usefixtures("slab_size")
def test_it_agrees_with_nibabel(read, noise, tmp_path, kind, name, byte_order, axes):
    array = noise(*(17, 18, 5, 2)[: len(axes)], dtype="f4") / 7
    image = kind(array, AFFINE, kind.header_class(endianness=byte_order), dtype="i2")
    image.header.set_xyzt_units("mm", "msec")
    nibabel.save(image, tmp_path / name)
    raster = read(tmp_path / name)
    geometry, scaled = raster.geometry, nibabel.load(tmp_path / name).get_fdata()
    assert_allclose(rearrange(raster.pixels[...], ORDER, axes), scaled, atol=1e-5)
    assert (geometry.axes, geometry.mask_shape) == (axes, array.shape)
    assert (geometry.spacing, geometry.unit) == ((2, 0.5, 0.3), "mm")
    assert geometry.seconds == (0.001 if "T" in axes else None)
    assert_allclose(geometry.affine, AFFINE)


@pytest.fixture
def volume(noise, tmp_path):
    nibabel.save(nibabel.Nifti1Image(noise(7, 8, 9), AFFINE), tmp_path / "a.nii.gz")
    return tmp_path / "a.nii.gz"


def test_given_spacing_rescales_the_affine(read, volume):
    affine = read(volume, spacing=(0.6, 1, 4)).geometry.affine
    assert_allclose(affine, AFFINE * [2, 2, 2, 1])


def test_spacing_and_affine_follow_renamed_axes(read, volume):
    geometry = read(volume, axes="ZYX").geometry
    assert geometry.spacing == (0.3, 0.5, 2)
    assert_allclose(geometry.affine, AFFINE[:, [2, 1, 0, 3]])


def test_unscaled_values_keep_their_type(read, volume):
    expected = np.asarray(nibabel.load(volume).dataobj).T
    assert_array_equal(read(volume).pixels[0, ..., 0], expected, strict=True)


def test_a_wrong_checksum_is_noticed(read, volume):
    content = bytearray(volume.read_bytes())
    content[-6] ^= 1
    volume.write_bytes(content)
    with pytest.raises(InvalidArgument, match="CRC"):
        read(volume)


def test_half_of_a_pair_is_refused(read, noise, tmp_path):
    nibabel.save(nibabel.Nifti1Pair(noise(7, 8, 9), AFFINE), tmp_path / "a.hdr")
    with pytest.raises(InvalidArgument, match=r"convert them to \.nii"):
        read(tmp_path / "a.hdr")
