"""DICOM: one slice, a file of many frames, or a series of files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels, pixel_dtype

from pathwood.errors import InvalidArgument, quote
from pathwood_runtime.imaging.formats.dicom_codecs import can_decode
from pathwood_runtime.imaging.source import UNKNOWN, Block, File, Source, blaming
from pathwood_runtime.imaging.units import common_unit, to_seconds

_DEFERRED_BYTES = 1 << 16
_MAX_FRAMES = 1 << 20
_SAME_PLACE_MM = 1e-4
# Positions are rounded when they are written, so the gaps between slices vary a little.
_GAP_TOLERANCE = 0.1
_SAME_DIRECTION = 1e-3
_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
_SHARED = {
    "SeriesInstanceUID": "series",
    "Rows": "height",
    "Columns": "width",
    "PixelSpacing": "pixel spacing",
    "PhotometricInterpretation": "kind of pixel",
}


@dataclass(frozen=True)
class _Frame:
    file: File
    number: int
    """The file's place in its series, or 0."""
    position: NDArray[np.float64] | None
    directions: NDArray[np.float64] | None
    """Of the X axis and then of the Y axis, as (2, 3)."""
    pixel_spacing: tuple[float, ...]
    """Along Y and X, or empty."""
    thickness: float
    rescale: tuple[float, float]


def matches(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def open_series(files: Sequence[File]) -> Source:
    headers = _read_headers(files)
    first = headers[0][1]
    frames: list[_Frame] = []
    dtypes = []
    for file, header in headers:
        with blaming(file):
            _check_fits(header, first)
            frames += _frames(file, header)
            dtypes.append(_dtype(header))
    with blaming(files[0] if len(files) == 1 else ("", files[0][1])):
        order, step = _stack(frames, one_file=len(headers) == 1)
        stack_axis = _stack_axis(first, len(frames), is_volume=step is not None or len(headers) > 1)
        seconds = to_seconds(float(first.get("FrameTime") or 0), "ms")
        base = frames[order[0]]
        gap, affine = _place(base, step)
    colour = first.get("SamplesPerPixel") == 3 or _has_palette(first)
    rescaled = any(frame.rescale != (1, 0) for frame in frames)
    dtype = np.result_type(*set(dtypes), np.float32 if rescaled else bool)
    plane = (first.Rows, first.Columns, 3) if colour else (first.Rows, first.Columns)

    def blocks() -> Iterator[Block]:
        for frame, place, values in zip(frames, np.argsort(order), _decode(headers), strict=True):
            slope, intercept = frame.rescale
            block = values.astype(dtype) * slope + intercept if rescaled else values
            corner = [0] * len(plane)
            yield ([int(place), *corner], block[None]) if stack_axis else (corner, block)

    lengths = dict(zip("YX", base.pixel_spacing, strict=False)) | {"Z": gap}
    spacing, unit = common_unit({axis: (length, "mm") for axis, length in lengths.items()})
    return Source(
        "dicom",
        stack_axis + "YXC"[: len(plane)],
        (len(frames), *plane) if stack_axis else plane,
        dtype,
        blocks,
        names_axes=stack_axis != UNKNOWN,
        colour=colour,
        spacing=spacing,
        unit=unit,
        seconds=seconds,
        affine=affine,
    )


def _read_headers(files: Sequence[File]) -> list[tuple[File, pydicom.Dataset]]:
    headers: list[tuple[File, pydicom.Dataset]] = []
    for file in files:
        with blaming(file):
            header = pydicom.dcmread(file[1], defer_size=_DEFERRED_BYTES, stop_before_pixels=True)
            is_index = header.file_meta.get("MediaStorageSOPClassUID") == (
                uid.MediaStorageDirectoryStorage
            )
            if is_index and len(files) > 1:
                continue
            if not header.get("Rows") or not header.get("Columns"):
                raise InvalidArgument("the DICOM file is cut short or holds no image; leave it out")
            _check_syntax(header.file_meta.TransferSyntaxUID)
            headers.append((file, header))
    if not headers:
        raise InvalidArgument("the DICOM files hold no image; give the folder of one series")
    return headers


def _check_syntax(syntax: uid.UID) -> None:
    if not can_decode(syntax):
        raise InvalidArgument(
            f"the DICOM compression {quote(syntax.name)} is not supported; export it uncompressed"
        )


def _check_fits(header: pydicom.Dataset, first: pydicom.Dataset) -> None:
    for keyword, meaning in _SHARED.items():
        if header.get(keyword) != first.get(keyword):
            raise InvalidArgument(
                f"the DICOM files mix series: this one's {meaning} is {quote(header.get(keyword))}"
                f", but the first one's is {quote(first.get(keyword))}; give one series at a time"
            )


def _has_palette(header: pydicom.Dataset) -> bool:
    return bool(header.PhotometricInterpretation == "PALETTE COLOR")


def _dtype(header: pydicom.Dataset) -> np.dtype[Any]:
    if _has_palette(header):
        return apply_color_lut(np.zeros((1, 1), np.uint8), header).dtype
    if "PixelRepresentation" not in header:
        return np.dtype(f"f{header.BitsAllocated // 8}")
    return pixel_dtype(header)


def _frame_count(header: pydicom.Dataset) -> int:
    count = int(header.get("NumberOfFrames") or 1)
    if not 0 < count <= _MAX_FRAMES:
        raise ValueError(f"it claims {count} frames")
    return count


def _frames(file: File, header: pydicom.Dataset) -> list[_Frame]:
    count = _frame_count(header)
    shared = list(header.get("SharedFunctionalGroupsSequence") or ())
    groups = header.get("PerFrameFunctionalGroupsSequence")
    if groups:
        return [_frame(file, header, [groups[index], *shared], count) for index in range(count)]
    return [_frame(file, header, shared, count)] * count


def _frame(
    file: File, header: pydicom.Dataset, groups: Sequence[pydicom.Dataset], count: int
) -> _Frame:
    def find(sequence: str, keyword: str) -> Any:
        """An enhanced file keeps in its functional groups what others keep at the top."""
        places = [*(group[sequence][0] for group in groups if group.get(sequence)), header]
        return next((place.get(keyword) for place in places if place.get(keyword)), None)

    position = find("PlanePositionSequence", "ImagePositionPatient")
    directions = find("PlaneOrientationSequence", "ImageOrientationPatient")
    measures, rescale = "PixelMeasuresSequence", "PixelValueTransformationSequence"
    # Without groups, the position of a file of many frames is only that of the first.
    placed = position and directions and (count == 1 or groups)
    return _Frame(
        file,
        int(header.get("InstanceNumber") or 0),
        np.array(position, np.float64).reshape(3) if placed else None,
        np.array(directions, np.float64).reshape(2, 3) if placed else None,
        tuple(map(float, find(measures, "PixelSpacing") or header.get("ImagerPixelSpacing") or ())),
        abs(float(find(measures, "SpacingBetweenSlices") or find(measures, "SliceThickness") or 0)),
        (float(find(rescale, "RescaleSlope") or 1), float(find(rescale, "RescaleIntercept") or 0)),
    )


def _stack(
    frames: Sequence[_Frame], *, one_file: bool
) -> tuple[list[int], NDArray[np.float64] | None]:
    """The frames' order, and the step from one to the next if their positions are known."""
    directions = frames[0].directions
    positions = np.array([frame.position for frame in frames if frame.position is not None])
    if len(frames) == 1 or directions is None or len(positions) < len(frames):
        if one_file:
            return list(range(len(frames))), None
        numbers = np.array([frame.number for frame in frames], np.float64)
        return _order(frames, numbers, "instance numbers"), None
    for frame in frames:
        if not np.allclose(np.asarray(frame.directions), directions, atol=_SAME_DIRECTION):
            raise InvalidArgument(
                f"the DICOM slices {_names(frames[0], frame)}are not parallel; leave out "
                "localisers and other views"
            )
    order = _order(frames, positions @ np.cross(*directions), "positions")
    return order, (positions[order[-1]] - positions[order[0]]) / (len(frames) - 1)


def _order(frames: Sequence[_Frame], depths: NDArray[np.float64], measure: str) -> list[int]:
    if not np.isfinite(depths).all():
        raise ValueError(f"its {measure} are not finite")
    order: list[int] = np.argsort(depths).tolist()
    gaps = np.diff(depths[order])
    narrowest, widest = gaps.argmin(), gaps.argmax()
    if gaps[narrowest] < _SAME_PLACE_MM:
        pair = _names(frames[order[narrowest]], frames[order[narrowest + 1]])
        raise InvalidArgument(
            f"duplicate DICOM slices: two {pair}have the same {measure}; leave out copies, and "
            "give one echo or time point at a time"
        )
    if gaps[widest] > gaps[narrowest] * (1 + _GAP_TOLERANCE):
        pair = _names(frames[order[widest]], frames[order[widest + 1]])
        raise InvalidArgument(
            f"DICOM slices are missing or unevenly spaced: the {measure} of two neighbours {pair}"
            f"are {gaps[widest]:g} apart, and others {gaps[narrowest]:g}; give the whole series"
        )
    return order


def _names(one: _Frame, other: _Frame) -> str:
    named = one.file[0] and other.file[0] and one.file != other.file
    return f"({quote(one.file[0])} and {quote(other.file[0])}) " if named else ""


def _stack_axis(header: pydicom.Dataset, count: int, *, is_volume: bool) -> str:
    if count == 1:
        return ""
    if not is_volume and ("FrameTime" in header or "FrameTimeVector" in header):
        return "T"
    slices = "SpacingBetweenSlices" in header or "GridFrameOffsetVector" in header
    return "Z" if is_volume or slices else UNKNOWN


def _place(
    base: _Frame, step: NDArray[np.float64] | None
) -> tuple[float, NDArray[np.float64] | None]:
    """The distance between slices, and the affine."""
    if base.position is None or base.directions is None:
        return base.thickness, None
    normal = np.cross(*base.directions)
    step = normal * (base.thickness or 1) if step is None else step
    gap = round(float(step @ normal), 6)
    if len(base.pixel_spacing) != 2:
        return gap, None
    affine = np.eye(4)
    affine[:3, :2] = base.directions.T * base.pixel_spacing[::-1]
    affine[:3, 2], affine[:3, 3] = step, base.position
    is_sound = np.isfinite(affine).all() and np.linalg.det(affine)
    return gap, _LPS_TO_RAS @ affine if is_sound else None


def _decode(headers: Sequence[tuple[File, pydicom.Dataset]]) -> Iterator[NDArray[Any]]:
    for file, header in headers:
        with blaming(file):
            count = _frame_count(header)
            # From a path, pydicom streams frames, but reads fewer of the ways to encode a file.
            streams = count > 1 and not header.file_meta.TransferSyntaxUID.is_deflated
            content = file[1] if streams else pydicom.dcmread(file[1])
            # Without `indices`, it fails to correct the sign of JPEG 2000 frames.
            for values in iter_pixels(content, indices=range(count)):
                if _has_palette(header):
                    values = apply_color_lut(values, header)[..., :3]
                yield values
