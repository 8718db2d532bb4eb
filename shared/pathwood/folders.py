"""Finding the images in a folder."""

import os
import stat
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pathwood import rules
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import PathLike

IMAGE_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg",
    ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp",
})  # fmt: skip
# What commonly lies beside photos, and is no mistake.
_COMPANION_SUFFIXES = frozenset({
    ".aae", ".csv", ".db", ".ini", ".json", ".jsonl", ".md", ".parquet", ".tsv", ".txt",
    ".xlsx", ".xmp",
})  # fmt: skip
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


@dataclass
class Listing:
    """A folder's entries by id: their paths within it, with "/" between the parts, in NFC."""

    root: Path
    suffixes: frozenset[str] = IMAGE_SUFFIXES
    images: dict[str, Path] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    companions: list[str] = field(default_factory=list)

    def may_hold(self, item_id: str) -> bool:
        """False only if the file is known to be gone, and not merely out of reach."""
        folders = (item_id[:at] for at, character in enumerate(item_id) if character == "/")
        return item_id in self.images or any(each in self.failures for each in (item_id, *folders))


def list_folder(
    folder: PathLike, prefix: str = "", suffixes: frozenset[str] = IMAGE_SUFFIXES
) -> Listing:
    """Walk a folder and the links in it, passing over hidden entries."""
    root = Path(folder).expanduser().resolve()
    listing = Listing(root, suffixes)
    try:
        _walk(listing, root, prefix, frozenset({root}))
    except OSError as error:
        raise InvalidArgument(
            f"folder {quote(os.fspath(folder))} cannot be read: {error.strerror}"
        ) from None
    return listing


def _walk(listing: Listing, folder: Path, prefix: str, ancestors: frozenset[Path]) -> None:
    for path in _visible(folder):
        # A name that is not valid Unicode still has to be reported.
        name = unicodedata.normalize("NFC", prefix + path.name)
        shown = name.encode(errors="backslashreplace").decode()
        try:
            if not path.is_dir():
                _add_file(listing, name, path)
            elif (real := path.resolve()) not in ancestors:
                _walk(listing, path, f"{name}/", ancestors | {real})
        except OSError as error:
            listing.failures[shown] = f"{quote(name)} cannot be read: {error.strerror}"
        except InvalidArgument as error:
            # The second spelling of a name must not take the id of the first.
            listed_as = ascii(prefix + path.name) if shown in listing.images else shown
            listing.failures[listed_as] = str(error)


def _visible(folder: Path) -> Iterator[Path]:
    paths = sorted(folder.iterdir())
    return (
        path for path in paths if not path.name.startswith(".") and path.name not in _SYSTEM_FOLDERS
    )


def _add_file(listing: Listing, name: str, path: Path) -> None:
    rules.check_id(name)
    # A number names no format: scanners name their files like "1.2.840.17".
    suffix = path.suffix.lower()
    if suffix in _COMPANION_SUFFIXES:
        listing.companions.append(name)
    elif suffix.strip(".0123456789") and suffix not in listing.suffixes:
        raise InvalidArgument(
            f"file {quote(name)}: {suffix} is not a supported image type; convert it to TIFF or PNG"
        )
    elif name in listing.images:
        raise InvalidArgument(
            f"two files are named {quote(name)}, in different Unicode forms; rename one"
        )
    elif not stat.S_ISREG(path.stat().st_mode):
        raise InvalidArgument(f"{quote(name)} is not an ordinary file")
    else:
        listing.images[name] = path
