"""Which files of a folder make up each image."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathwood.errors import InvalidArgument, quote
from pathwood.folders import IMAGE_SUFFIXES, list_folder
from pathwood.inputs import PathLike
from pathwood.segmentation.files import is_dicom

_DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})
SUFFIXES = IMAGE_SUFFIXES | _DICOM_SUFFIXES | {".btf", ".gz", ".nii", ".npy", ".tf2", ".tf8"}
_LABEL_ENDING = re.compile(r"[_. -](labels?|masks?|scribbles?|seg|truth|gt)$", re.IGNORECASE)
SUFFIX = re.compile(r"(\.ome(?=\.(?:t|btf))|\.nii(?=\.gz))?\.\w+$", re.IGNORECASE)
"""Finds a name's whole suffix, such as ".nii.gz"."""


@dataclass
class Images:
    """By id: a path within the folder."""

    files: dict[str, list[Path]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def find_images(
    folder: PathLike, channels: Sequence[str] = (), exclude: PathLike | None = None
) -> Images:
    """A DICOM series is one image. So are files whose names differ only in one of `channels`."""
    if (root := Path(folder).expanduser()).is_file():
        return Images({root.name: [root]})
    listing = list_folder(folder, suffixes=SUFFIXES)
    if exclude and listing.root in (passed_over := Path(exclude).expanduser().resolve()).parents:
        listing.images = {k: v for k, v in listing.images.items() if passed_over not in v.parents}
    if not listing.images and not listing.failures:
        raise InvalidArgument(f"folder {quote(os.fspath(folder))} holds no images; check the path")
    found, series = Images(failures=listing.failures), dict[tuple[Path, str], list[str]]()
    other_formats = SUFFIXES - _DICOM_SUFFIXES
    for name, path in listing.images.items():
        if path.suffix.lower() not in other_formats and (uid := _series_of(path)):
            series.setdefault((path.parent, uid), []).append(name)
        elif path.name != "DICOMDIR":
            found.files[name] = [path]
    series_in = Counter(parent for parent, _ in series)
    for (parent, _), names in series.items():
        whole_folder = len(names) > 1 and series_in[parent] == 1
        name = (names[0].rpartition("/")[0] or parent.name) if whole_folder else names[0]
        found.files[names[0] if name in found.files else name] = [
            listing.images[each] for each in names
        ]
    return _join_channels(found, channels) if channels else found


def labelled_images(
    images: Path, labels: Path, channels: Sequence[str] = ()
) -> dict[str, tuple[list[Path], Path]]:
    """By id, each image that has a label file of its name, or of that and "_labels" or the like."""
    found, label_files = find_images(images, channels, labels), find_images(labels)
    by_stem: dict[str, list[str]] = {}
    for name in found.files:
        by_stem.setdefault(SUFFIX.sub("", name), []).append(name)
    pairs, together = {}, images.resolve() == labels.resolve()
    for name, paths in label_files.files.items():
        stem = SUFFIX.sub("", name)
        if together and not _LABEL_ENDING.search(stem):
            continue
        stems = ([] if together else [stem]) + [_LABEL_ENDING.sub("", stem)]
        matches = next((by_stem[each] for each in stems if each in by_stem), [])
        if labels.is_file() and len(found.files) == 1:
            matches = list(found.files)
        if len(matches) != 1 or matches[0] in pairs:
            causes = (why for each, why in found.failures.items() if SUFFIX.sub("", each) in stems)
            cause = next(causes, "name each label file after one image")
            raise InvalidArgument(
                f"label file {quote(name)} has no image of its own in {quote(images)}; {cause}"
            )
        pairs[matches[0]] = found.files[matches[0]], paths[0]
    if not pairs:
        raise InvalidArgument(
            f'{quote(labels)} holds no label files; name them like "a_labels.tif"'
        )
    return pairs


def _series_of(path: Path) -> str:
    import pydicom

    try:
        header = (
            pydicom.dcmread(path, specific_tags=["SeriesInstanceUID"]) if is_dicom(path) else None
        )
    except Exception:  # The server will name what is wrong with it.
        return ""
    return str(header.get("SeriesInstanceUID", "")) if header else ""


def _join_channels(single: Images, channels: Sequence[str]) -> Images:
    joined, parts = Images(failures=single.failures), dict[str, dict[str, Path]]()
    for name, paths in single.files.items():
        # The file's own name counts before its folders', and "_ch10" before "_ch1".
        present = (each for each in channels if each in name)
        marker = max(
            present, key=lambda each: (name.rfind(each) + len(each), len(each)), default=""
        )
        if not marker:
            fault = f"has none of {', '.join(channels)} in its name"
        elif len(paths) > 1:
            fault = "is a DICOM series, which cannot be one channel; convert it to NIfTI"
        elif marker in (own := parts.setdefault(_without(name, marker), {})):
            fault = f"is a second file for the channel {marker}; rename it"
        else:
            own[marker] = paths[0]
            continue
        joined.failures[name] = f"{quote(name)} {fault}"
    for name, own in parts.items():
        if missing := [each for each in channels if each not in own]:
            joined.failures[name] = f"image {quote(name)} has no file for the channel {missing[0]}"
        else:
            joined.files[name] = [own[each] for each in channels]
    return joined


def _without(name: str, marker: str) -> str:
    """Where the marker is a whole name, "dapi/a.tif" and "a/dapi.tif" both give "a.tif"."""
    before, _, after = name.rpartition(marker)
    rest = re.sub(r"^/|/(?=[/.])", "", before + after)
    return f"image{rest}" if rest[:1] in ("", ".") else rest
