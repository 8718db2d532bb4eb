"""A labelled sample of anyone's folder of photos."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PIL import Image, ImageEnhance

from pathwood import InvalidArgument
from pathwood.errors import quote
from pathwood.folders import list_folder
from pathwood_runtime import images
from pathwood_services.evaluation.truth import SMALLEST_CLASS

_CLASSES = 15
_EACH = 40
_SIDE = 320


def sample_photos(
    source: Path, target: Path, max_pixels: int, warn: Callable[[str], None]
) -> dict[str, str]:
    """Fill `target` with small copies, and return each one's class by its name."""
    luck = random.Random(0)
    photos = list(list_folder(source).images.items())
    luck.shuffle(photos)
    by_folder = defaultdict(list)
    for name, path in photos:
        by_folder[name.rpartition("/")[0]].append(path)
    large = [paths for paths in by_folder.values() if len(paths) >= SMALLEST_CLASS][:_CLASSES]
    if len(large) > 1:
        groups = (list(_readable(paths, _EACH, max_pixels, warn)) for paths in large)
    else:
        wholes = _readable([path for _, path in photos], _CLASSES, max_pixels, warn)
        groups = ([_piece(whole, luck) for _ in range(_EACH)] for whole in wholes)
    classes = {}
    for number, group in enumerate(groups):
        for position, picture in enumerate(group):
            name = f"{number}-{position}.jpg"
            (target / name).write_bytes(images.preview(picture, _SIDE))
            classes[name] = str(number)
    if len(set(classes.values())) < 2:
        raise InvalidArgument(
            f"folder {quote(source)} has fewer than two readable photos; choose another"
        )
    return classes


def _readable(
    paths: Sequence[Path], count: int, max_pixels: int, warn: Callable[[str], None]
) -> Iterator[Image.Image]:
    for path in paths:
        try:
            yield images.decode(path.read_bytes(), max_pixels=max_pixels, shortest_side=2 * _SIDE)
        except (InvalidArgument, OSError) as error:
            warn(f"Passing over {quote(path)}: {error}")
            continue
        if not (count := count - 1):
            return


def _piece(whole: Image.Image, luck: random.Random) -> Image.Image:
    side = max(1, round(min(whole.size) * luck.uniform(0.2, 0.5)))
    left, top = (luck.randint(0, length - side) for length in whole.size)
    piece = whole.crop((left, top, left + side, top + side))
    return ImageEnhance.Brightness(piece).enhance(luck.uniform(0.7, 1.3))
