import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from pathwood.errors import AmbiguousAxes, InvalidArgument, LimitExceeded
from pathwood_runtime.imaging.geometry import ORDER, rearrange

STORAGE = [
    {},
    {"bigtiff": True, "byteorder": ">"},
    {"tile": (16, 16)},
    {"tile": (16, 32), "compression": "zstd"},
    {"compression": "lzw", "rowsperstrip": 3, "predictor": True},
    {"compression": "lzw", "rowsperstrip": 37, "predictor": True},
    {"compression": "zlib", "rowsperstrip": 37},
    {"compression": "zlib", "rowsperstrip": 20, "predictor": True, "byteorder": ">"},
    {"compression": "packbits"},
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("storage", STORAGE, ids=str)
@pytest.mark.parametrize(
    ("axes", "shape"),
    [("YX", (37, 41)), ("YXS", (37, 41, 3)), ("ZSYX", (2, 3, 37, 41)), ("TCYX", (3, 2, 37, 41))],
)
@pytest.mark.usefixtures("slab_size")
def test_every_storage_gives_the_same_pixels(read, noise, path, storage, axes, shape):
    array = noise(*shape, dtype="u2") * 200
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(path, array, photometric=photometric, metadata={"axes": axes}, **storage)
    raster = read(path)
    assert (raster.geometry.axes, raster.geometry.colour) == (axes.replace("S", "C"), "S" in axes)
    assert_array_equal(
        raster.pixels[...], rearrange(array, raster.geometry.axes, ORDER), strict=True
    )


@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
def test_jpeg_tiles(read, noise, path, photometric):
    array = noise(37, 41, 3) if photometric == "rgb" else noise(37, 41)
    tifffile.imwrite(path, array, photometric=photometric, tile=(16, 16), compression="jpeg")
    assert_array_equal(read(path).pixels[...].squeeze(), tifffile.imread(path))


def test_a_pyramid_gives_its_full_level(read, noise, path):
    array = noise(64, 64)
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(array, subifds=1, tile=(16, 16))
        tiff.write(array[::2, ::2], subfiletype=1, tile=(16, 16))
    assert_array_equal(read(path).pixels[...].squeeze(), array)


def test_ome_spacing_is_brought_to_one_unit(read, noise, path):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 700}
    units = {"PhysicalSizeZUnit": "nm", "TimeIncrement": 2, "TimeIncrementUnit": "min"}
    tifffile.imwrite(path, noise(2, 5, 8, 9), ome=True, metadata={"axes": "TZYX", **sizes, **units})
    geometry = read(path).geometry
    assert (geometry.spacing, geometry.unit, geometry.seconds) == ((0.7, 0.5, 0.25), "µm", 120)


@pytest.mark.parametrize("truncate", [False, True])
def test_an_imagej_hyperstack(read, noise, path, truncate):
    array = noise(2, 5, 3, 8, 9)
    metadata = {"axes": "TZCYX", "spacing": 2, "unit": "\\u00B5m", "finterval": 0.5}
    tifffile.imwrite(
        path, array, imagej=True, resolution=(4, 2), metadata=metadata, truncate=truncate
    )
    raster = read(path)
    assert_array_equal(raster.pixels[...], rearrange(array, "TZCYX", ORDER))
    geometry = raster.geometry
    assert (geometry.spacing, geometry.unit, geometry.seconds) == ((2, 0.5, 0.25), "µm", 0.5)


@pytest.mark.parametrize(
    ("pixels", "per", "spacing"),
    [
        (72, "inch", None),
        (300, "inch", None),
        (118.11, "centimeter", None),
        (1, "none", None),
        (20_000, "centimeter", (1, 0.5, 0.5)),
        (50_800, "inch", (1, 0.5, 0.5)),
    ],
)
def test_a_print_resolution_is_not_spacing(read, noise, path, pixels, per, spacing):
    tifffile.imwrite(path, noise(8, 9), resolution=(pixels, pixels), resolutionunit=per)
    assert read(path).geometry.spacing == spacing


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("page", [(8, 9), (8, 9, 3)])
def test_plain_pages_need_axes(read, noise, path, metadata, page):
    array = noise(5, *page)
    for plane in array:
        tifffile.imwrite(path, plane, append=True, metadata=metadata)
    with pytest.raises(AmbiguousAxes, match=r'ambiguous axes.*\(5, 8, 9.*axes="ZYX'):
        read(path)
    assert_array_equal(read(path, axes="ZYX").pixels[...].squeeze(), array)


@pytest.mark.parametrize("shape", [(8, 9), (1, 8, 9), (1, 1, 8, 9), (8, 9, 1)])
def test_a_stack_of_one_slice(read, noise, path, shape):
    tifffile.imwrite(path, noise(*shape), compression="zlib")
    assert read(path).geometry.mask_shape == (8, 9)
    if shape[-1] > 1:
        assert read(path, axes="ZYX").geometry.mask_shape == (1, 8, 9)


def test_alpha_is_dropped_unless_the_planes_are_named_as_channels(read, noise, path):
    array = noise(4, 8, 9)
    tifffile.imwrite(path, array, photometric="rgb", planarconfig="separate")
    assert_array_equal(read(path).pixels[0, 0], np.dstack(array[:3]))
    assert_array_equal(read(path, axes="CYX").pixels[0, 0], np.dstack(array))
    assert_array_equal(read(path, axes="ZYX").pixels[0, ..., 0], array)


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr"])
def test_other_colour_spaces_become_rgb(read, noise, path, mode):
    Image.fromarray(noise(8, 9, 3)).convert(mode).save(path, compression="tiff_lzw")
    with Image.open(path) as saved:
        assert_array_equal(read(path).pixels[0, 0], np.asarray(saved.convert("RGB")))


def test_other_files_that_ome_names_are_not_opened(read, noise, path, tmp_path):
    own = noise(8, 9)
    tifffile.imwrite(tmp_path / "other.tif", noise(8, 9))
    xml = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:1"><Image><Pixels DimensionOrder="XYCZT" '
        'SizeX="9" SizeY="8" SizeC="2" SizeZ="1" SizeT="1"><TiffData IFD="0"/>'
        '<TiffData FirstC="1" IFD="0"><UUID FileName="other.tif">urn:uuid:2</UUID></TiffData>'
        "</Pixels></Image></OME>"
    )
    tifffile.imwrite(path, own, description=xml, metadata=None)
    assert_array_equal(read(path).pixels[...].squeeze(), own)


def test_a_claim_of_endless_planes_is_over_the_limit(read, noise, path):
    tifffile.imwrite(path, noise(8, 9), ome=True)
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeZ="1"', 'SizeZ="99999999"'))
    with pytest.raises(LimitExceeded, match="planes"):
        read(path)


def test_several_ome_images_are_refused(read, noise, path):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(noise(8, 9))
        tiff.write(noise(8, 9))
    with pytest.raises(InvalidArgument, match="2 separate images"):
        read(path)


@pytest.mark.parametrize("kind", [{}, {"metadata": None}, {"imagej": True}, {"ome": True}], ids=str)
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("kept", [0.2, 0.5, 0.7])
def test_a_cut_stack_is_not_read_as_a_shorter_one(read, noise, path, kind, compression, kept):
    tifffile.imwrite(path, noise(6, 40, 50), compression=compression, **kind)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InvalidArgument, match="truncated"):
        read(path, axes="ZYX")
