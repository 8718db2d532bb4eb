"""Arrays on disk in, image files out."""

from dataclasses import replace
from pathlib import Path

from pathwood.errors import InvalidArgument, quote
from pathwood_runtime.imaging.disk_array import DiskArray, whole_or_absent
from pathwood_runtime.imaging.formats import nifti, npy, pictures, tiff_writer
from pathwood_runtime.imaging.geometry import Geometry

_WRITERS = {
    ".ome.tif": tiff_writer.write_tiff,
    ".ome.tiff": tiff_writer.write_tiff,
    ".tif": tiff_writer.write_tiff,
    ".tiff": tiff_writer.write_tiff,
    ".nii.gz": nifti.write_nifti,
    ".nii": nifti.write_nifti,
    ".png": pictures.write_png,
    ".npy": npy.write_array,
}
SUFFIXES = tuple(_WRITERS)
"""A suffix comes before any other that it ends with."""


def default_suffix(geometry: Geometry) -> str:
    """The format that the programs which made the source are likely to open."""
    if geometry.format in ("nifti", "dicom"):
        return ".nii.gz"
    return ".png" if geometry.format in ("png", "jpeg", "photo") else ".tif"


def write_image(path: Path, pixels: DiskArray, geometry: Geometry) -> None:
    """Write (T, Z, Y, X, C) `pixels` in the format that the suffix of `path` names."""
    suffix = next((each for each in SUFFIXES if path.name.lower().endswith(each)), None)
    if suffix is None:
        raise InvalidArgument(
            f"cannot write the format {quote(path.suffix)}; use one of {', '.join(SUFFIXES)}"
        )
    t, z, y, x, channels = pixels.shape
    axes = geometry.axes if "C" in geometry.axes else geometry.axes + "C"
    written = replace(
        geometry,
        axes=axes if channels > 1 else geometry.mask_axes,
        shape=(t, z, y, x, channels),
        colour=geometry.colour and channels in (3, 4),
    )
    with whole_or_absent(path):
        _WRITERS[suffix](path, pixels, written)
