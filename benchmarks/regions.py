"""Search by region: a garment pasted onto a photo of another class, and ways to encode it alone.

GrabCut cuts the garments out. The searched photos are others than those in the scenes. With
--covered, a garment of another class lies over the middle of the wanted one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from harness import make_parser, paired_difference, print_table, sample_files
from PIL import Image, ImageFilter, ImageStat

from pathwood.tables import read_labels
from pathwood_learning.arrays import unit
from pathwood_runtime import images
from pathwood_runtime.encoders import Encoder, Encoders
from pathwood_runtime.settings import load_settings

_SEARCHED = 300
_SCENE_SIDE = 448
_GARMENT_SIDE = 260
_GRABCUT_SIDE = 96
_COVER_SCALE = 0.7


@dataclass(frozen=True)
class Scene:
    label: str
    source: Image.Image
    picture: Image.Image
    mask: Image.Image


def outline(photo: Image.Image) -> Image.Image | None:
    """The garment's mask, unless GrabCut kept too little to be one."""
    small = np.asarray(photo.resize((_GRABCUT_SIDE, _GRABCUT_SIDE)))
    inner = (3, 3, _GRABCUT_SIDE - 6, _GRABCUT_SIDE - 6)
    cv2.setRNGSeed(0)
    inside = cv2.grabCut(small, None, inner, None, None, 2, cv2.GC_INIT_WITH_RECT)[0] % 2
    if inside.mean() < 0.15:
        return None
    smooth = Image.fromarray(inside * 255).resize(photo.size, Image.Resampling.BICUBIC)
    return smooth.point(lambda value: 255 * (value > 127))


def make_scenes(files: Sequence[Path], labels: dict[str, str], count: int) -> Iterator[Scene]:
    luck = np.random.default_rng(0)
    for file in files:
        photo = Image.open(file).convert("RGB")
        scale = _GARMENT_SIDE / max(photo.size)
        garment = photo.resize([round(side * scale) for side in photo.size])
        if (shape := outline(garment)) is None:
            continue
        others = [each for each in files if labels[each.stem] != labels[file.stem]]
        behind = Image.open(others[luck.integers(len(others))]).convert("RGB")
        picture = behind.resize((_SCENE_SIDE, _SCENE_SIDE))
        mask = Image.new("L", picture.size)
        corner = tuple(int(luck.integers(_SCENE_SIDE - side)) for side in garment.size)
        picture.paste(garment, corner, shape)
        mask.paste(shape, corner)
        yield Scene(labels[file.stem], photo, picture, mask)
        if not (count := count - 1):
            return


def cover(scene: Scene, others: Sequence[Scene]) -> Scene:
    other = next(each for each in others if each.label != scene.label)
    left, top, right, bottom = scene.mask.getbbox()
    size = round(_COVER_SCALE * (right - left)), round(_COVER_SCALE * (bottom - top))
    corner = (left + right - size[0]) // 2, (top + bottom - size[1]) // 2
    garment, shape = (
        each.crop(other.mask.getbbox()).resize(size) for each in (other.picture, other.mask)
    )
    picture, mask = scene.picture.copy(), scene.mask.copy()
    picture.paste(garment, corner, shape)
    mask.paste(0, corner, shape.point(lambda value: 255 * (value > 0)))
    return replace(scene, picture=picture, mask=mask)


def box(scene: Scene) -> Image.Image:
    return images.crop(scene.picture, scene.mask.getbbox())


def filled(fill: Callable[[Image.Image, Image.Image], object]) -> Callable[[Scene], Image.Image]:
    def query(scene: Scene) -> Image.Image:
        part, inside = box(scene), images.crop(scene.mask, scene.mask.getbbox())
        rest = part.copy()
        rest.paste(fill(part, inside), (0, 0, *part.size))
        return Image.composite(part, rest, inside)

    return query


def mean_colour(part: Image.Image, inside: Image.Image) -> tuple[int, ...]:
    return tuple(map(round, ImageStat.Stat(part, inside).mean))


def framed(scene: Scene) -> Image.Image:
    left, top, right, bottom = bounds = scene.mask.getbbox()
    side = round(max(right - left, bottom - top) * 8 / 7)
    square = Image.new("RGB", (side, side), "grey")
    corner = ((side - right + left) // 2, (side - bottom + top) // 2)
    square.paste(scene.picture.crop(bounds), corner, scene.mask.crop(bounds))
    return square


_QUERIES: dict[str, Callable[[Scene], Image.Image]] = {
    "Box": box,
    "Whole scene": lambda scene: scene.picture,
    "Mask: box, the rest blurred": filled(
        lambda part, _: part.filter(ImageFilter.GaussianBlur(16))
    ),
    "Mask: box, the rest in the region's mean colour": filled(mean_colour),
    "Mask: box, the rest grey (used)": lambda scene: images.cut_out(
        scene.picture, np.asarray(scene.mask) > 0
    ),
    "Mask: unstretched, on a grey square": framed,
    "The garment's own photo": lambda scene: scene.source,
}


def measure(
    encoder: Encoder, searched: Sequence[Path], labels: dict[str, str], scenes: Sequence[Scene]
) -> Iterator[Sequence[object]]:
    def embed(pictures: Iterator[Image.Image]) -> np.ndarray:
        return unit(np.array([encoder.encode(each)["embedding"] for each in pictures]))

    vectors = embed(Image.open(file).convert("RGB") for file in searched)
    classes = np.array([labels[file.stem] for file in searched])
    wanted = np.array([[scene.label] for scene in scenes])
    queries = {name: embed(map(query, scenes)) for name, query in _QUERIES.items()}
    precisions = {
        name: (classes[np.argsort(-rows @ vectors.T)[:, :10]] == wanted).mean(axis=1)
        for name, rows in queries.items()
    }
    sources = queries["The garment's own photo"]
    for name, rows in queries.items():
        first = (rows @ np.vstack([sources, vectors]).T).argmax(axis=1) == np.arange(len(rows))
        lead = paired_difference(precisions[name], precisions["Box"])
        yield [f"`{encoder.name}`", name, precisions[name].mean(), lead, first.mean()]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--scenes", type=int, default=100, help="searches for each row")
    parser.add_argument("--covered", action="store_true", help="hide a part of each garment")
    arguments = parser.parse_args()
    folder = arguments.data / "clothing"
    labels = read_labels(folder / "classes.csv")
    files = sample_files(folder, _SEARCHED + 2 * arguments.scenes)
    scenes = list(make_scenes(files[_SEARCHED:], labels, arguments.scenes))
    if arguments.covered:
        scenes = [cover(scene, scenes[at:] + scenes) for at, scene in enumerate(scenes)]
    encoders = Encoders(load_settings().model_dir)
    print_table(
        f"{len(scenes)} scenes, searched for among {_SEARCHED} photos.",
        ["Encoder", "Query", "Precision at 10", "Lead over the box", "Own photo first"],
        (
            row
            for name in ("classic", "dinov2-small")
            for row in measure(encoders.get(name), files[:_SEARCHED], labels, scenes)
        ),
    )


if __name__ == "__main__":
    main()
