"""NIfTI-1 and NIfTI-2, plain or gzipped.

nibabel reads and writes the header. The voxels follow it with X running fastest, and are streamed.
"""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nibabel.nifti1 import Nifti1Header, unit_codes
from nibabel.nifti2 import Nifti2Header
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument
from pathwood_runtime.imaging.disk_array import DiskArray, slabs_in_order
from pathwood_runtime.imaging.geometry import ORDER, Geometry, rearrange
from pathwood_runtime.imaging.source import UNKNOWN, Block, Source, stream_blocks
from pathwood_runtime.imaging.units import common_unit, convert, to_seconds

_AXES = "XYZTC"
_GZIP = b"\x1f\x8b"
_GZIP_LEVEL = 1
_LONGEST_NIFTI1_SIDE = 32767
_NEAREST_UNIT = {"nm": "µm", "cm": "mm"}
_UNIT_NAMES = {"": "unknown", "µm": "micron", "mm": "mm", "m": "meter"}


def matches(head: bytes) -> bool:
    return head.startswith(_GZIP) or _header_class(head) is not None


def open_nifti(file: BinaryIO) -> Source:
    zipped = file.read(len(_GZIP)) == _GZIP
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if zipped else file
    head = stream.read(Nifti2Header.sizeof_hdr)
    kind = _header_class(head)
    if kind is None:
        raise InvalidArgument("the file is gzipped, but is not NIfTI; unpack it")
    header = kind(head[: kind.sizeof_hdr])
    if header["magic"] != kind.single_magic:
        raise InvalidArgument("this is the header of a .hdr and .img pair; convert them to .nii")
    stored = header.get_data_dtype()
    sides = header.get_data_shape()
    axes = _AXES.ljust(len(sides), UNKNOWN)[: len(sides)]
    if len(sides) > 4 and sides[3] == 1:
        axes = axes.replace("T", UNKNOWN)  # It is only there to put the channels fifth.
    samples = len(stored.names or ())
    slope, intercept = header.get_slope_inter()
    scaled = not samples and slope is not None and (slope, intercept) != (1, 0)
    dtype = np.result_type(stored, np.float32) if scaled else stored

    def blocks() -> Iterator[Block]:
        stream.seek(max(header.get_data_offset(), kind.single_vox_offset))
        for origin, block in stream_blocks(stream.read, sides[::-1], stored):
            if samples:
                yield [*origin[::-1], 0], block.T[..., None].view(np.uint8)
            else:
                yield origin[::-1], _scale(block.T, dtype, slope, intercept) if scaled else block.T
        stream.read(1)  # gzip checks its checksum at the end.

    # nibabel's own method fails on the undefined codes that some converters leave here.
    length_unit, time_unit = (
        str(unit_codes.label.get(int(header["xyzt_units"]) & bits)) for bits in (0o07, 0o70)
    )
    steps = [_decimal(step) for step in header["pixdim"][1:5]]
    affine = _affine(header)
    spacing, unit = common_unit({axis: (steps[_AXES.index(axis)], length_unit) for axis in "XYZ"})
    is_unset = affine is None and not unit and set(spacing.values()) == {1}
    return Source(
        "nifti",
        axes.replace("C", UNKNOWN) + "C" if samples else axes,
        (*sides, samples) if samples else sides,
        np.dtype(np.uint8) if samples else dtype,
        blocks,
        names_axes=True,
        colour=samples > 0,
        alpha=samples == 4,
        spacing={} if is_unset else spacing,
        unit=unit,
        seconds=to_seconds(steps[3], time_unit),
        affine=affine,
    )


def write_nifti(path: Path, pixels: DiskArray, geometry: Geometry) -> None:
    packed = geometry.colour and pixels.dtype == np.uint8
    dtype = np.dtype(np.float32) if pixels.dtype == np.float16 else pixels.dtype
    header = _make_header(geometry, dtype, packed=packed)
    order = ORDER if packed else _AXES[::-1]
    sides = [pixels.shape[ORDER.index(axis)] for axis in order]
    zipped = path.suffix.lower() == ".gz"
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if zipped else file as stream,
    ):
        header.write_to(stream)
        for slab in slabs_in_order(sides, dtype.itemsize):
            values = pixels[tuple(slab[order.index(axis)] for axis in ORDER)]
            stream.write(np.ascontiguousarray(rearrange(values, ORDER, order), dtype).data)


def _header_class(head: bytes) -> Any:
    if head[344:348] in (b"n+1\0", b"ni1\0"):
        return Nifti1Header
    return Nifti2Header if head[4:8] in (b"n+2\0", b"ni2\0") else None


def _scale(values: NDArray[Any], dtype: np.dtype[Any], slope: float, shift: float) -> NDArray[Any]:
    scaled = values.astype(dtype)
    scaled *= slope
    scaled += shift
    return scaled


def _decimal(number: np.floating[Any]) -> float:
    """0.3 in the header's 32 bits is 0.3, and not 0.30000001192."""
    return float(str(number))


def _affine(header: Any) -> NDArray[np.float64] | None:
    if not header["sform_code"] and not header["qform_code"]:
        return None
    affine = np.array(header.get_best_affine(), np.float64)
    return affine if np.isfinite(affine).all() and np.linalg.det(affine) else None


def _make_header(geometry: Geometry, dtype: np.dtype[Any], *, packed: bool) -> Any:
    axes = geometry.mask_axes if packed else geometry.axes
    sides = [geometry.shape[ORDER.index(axis)] for axis in _AXES[: max(map(_AXES.index, axes)) + 1]]
    kind: Any = Nifti2Header if max(sides) > _LONGEST_NIFTI1_SIDE else Nifti1Header
    header = kind()
    header.set_data_shape(sides)
    header.set_data_dtype("RGBA"[: geometry.shape[-1]] if packed else dtype)
    if "C" in axes:
        header.set_intent("vector")
    unit = _NEAREST_UNIT.get(geometry.unit, geometry.unit)
    scale = convert(1, geometry.unit, unit)
    if geometry.affine is not None:
        affine = np.diag([scale, scale, scale, 1]) @ geometry.affine
        header.set_sform(affine, "scanner")
        header.set_qform(affine, "scanner")
    for place, step in enumerate(reversed(geometry.spacing or ()), 1):
        # A lone slice keeps the thickness that its affine has.
        if place < 3 or "Z" in axes or geometry.affine is None:
            header["pixdim"][place] = step * scale
    header["pixdim"][4] = geometry.seconds or 1
    header.set_xyzt_units(_UNIT_NAMES[unit], "sec" if geometry.seconds else "unknown")
    return header
