"""From a picture to a model's input, as preprocessor_config.json and the user's options say."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat

from pathwood.errors import InvalidArgument
from pathwood.model_files import PREPROCESSOR

Side: TypeAlias = Annotated[int, Field(gt=0, le=4096)]
Spread: TypeAlias = Annotated[FiniteFloat, Field(gt=0)]

# From this size up, ConvNeXt's processor stretches an image instead of cropping it.
_CONVNEXT_STRETCHES = 384
# LeViT's processor resizes to this much more than its config says.
_LEVIT_ENLARGES = 256 / 224


def with_shortest_edge(image: Image.Image, edge: int) -> tuple[int, int]:
    return edge * image.width // min(image.size), edge * image.height // min(image.size)


def central_part(
    image: Image.Image, resized: tuple[int, int], kept: tuple[int, int], resample: Image.Resampling
) -> Image.Image:
    """Resize, and crop the centre. Sizes are (width, height)."""
    # Resizing only the part that the crop keeps bounds the cost of a panorama.
    starts, ends = [], []
    for side, whole, part in zip(image.size, resized, kept, strict=True):
        start = (whole - part) // 2
        starts.append(start * side / whole)
        ends.append((start + part) * side / whole)
    return image.resize(kept, resample, (starts[0], starts[1], ends[0], ends[1]))


class Preprocessing(BaseModel, frozen=True):
    size: tuple[Side, Side]
    """The height and width that the model takes."""
    shortest_edge: Side | None = None
    stretched: tuple[Side, Side] | None = None
    """The height and width before the crop, if there is no `shortest_edge`."""
    resample: Literal["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"] = "bilinear"
    scale: Spread = 1 / 255
    mean: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    std: tuple[Spread, Spread, Spread]
    bgr: bool = False

    @property
    def before_crop(self) -> tuple[int, int]:
        """The least height and width that an image is resized to."""
        edge = self.shortest_edge
        return (edge, edge) if edge else self.stretched or self.size

    def pixels(self, image: Image.Image) -> NDArray[np.float32]:
        """Height × width × 3."""
        edge = self.shortest_edge
        resized = with_shortest_edge(image, edge) if edge else self.before_crop[::-1]
        resample = Image.Resampling[self.resample.upper()]
        pixels = np.asarray(central_part(image, resized, self.size[::-1], resample), np.float32)
        pixels = ((pixels * self.scale - self.mean) / self.std).astype(np.float32)
        return pixels[..., ::-1] if self.bgr else pixels


def choose_preprocessing(
    config: Mapping[str, Any], options: Mapping[str, Any], fixed_size: list[int] | None
) -> Preprocessing:
    """Options come before the config, and that before a size that is fixed in the graph."""
    try:
        chosen = _colours_of(config) | ({} if "size" in options else _sizes_of(config))
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InvalidArgument(
            f"{PREPROCESSOR} cannot be followed ({error}); give the options size, mean and std"
        ) from None
    chosen = ({"size": fixed_size} if fixed_size else {}) | chosen | dict(options)
    if missing := [name for name in ("size", "mean", "std") if name not in chosen]:
        raise InvalidArgument(
            f"the model does not say how to prepare an image; add its {PREPROCESSOR}, or give "
            f"these options: {', '.join(missing)}. For no normalising, mean is 0 and std is 1"
        )
    for name, length in (("size", 2), ("mean", 3), ("std", 3)):
        values = chosen[name] if isinstance(chosen[name], list) else [chosen[name]]
        chosen[name] = values * length if len(values) == 1 else values
    preprocessing = Preprocessing.model_validate(chosen)
    if np.less(preprocessing.before_crop, preprocessing.size).any():
        raise InvalidArgument(
            f"an image resized to {preprocessing.before_crop} cannot be cropped to "
            f"{preprocessing.size}; correct the option size or shortest_edge"
        )
    return preprocessing


def _colours_of(config: Mapping[str, Any]) -> dict[str, Any]:
    if not config:
        return {}
    if config.get("rescale_offset") or config.get("include_top"):
        raise ValueError("it normalises twice")
    normalises = config.get("do_normalize", "image_mean" in config)
    colours = {
        "mean": config.get("image_mean") if normalises else 0,
        "std": config.get("image_std") if normalises else 1,
        "scale": config.get("rescale_factor") if config.get("do_rescale", True) else 1,
        "bgr": config.get("do_flip_channel_order"),
    }
    if config.get("resample") is not None:
        colours["resample"] = Image.Resampling(config["resample"]).name.lower()
    return {name: value for name, value in colours.items() if value is not None}


def _sizes_of(config: Mapping[str, Any]) -> dict[str, Any]:
    if not (size := config.get("size")):
        return {}
    if config.get("do_pad") or not config.get("do_resize", True):
        raise ValueError("it pads images, or does not resize them")
    crop = config.get("crop_size") if config.get("do_center_crop", True) else None
    kind = str(config.get("image_processor_type") or config.get("feature_extractor_type"))
    if isinstance(size, int):
        # In older files, what one number means depends on the processor.
        square = not (crop or config.get("crop_pct")) or kind.startswith(("DeiT", "Beit"))
        size = {"height": size, "width": size} if square else {"shortest_edge": size}
    if "shortest_edge" not in size:
        return {"size": _sides(crop or size), "stretched": _sides(size)}
    edge = size["shortest_edge"]
    if share := config.get("crop_pct"):
        if crop:
            raise ValueError("it has both crop_pct and crop_size")
        resized = None if edge >= _CONVNEXT_STRETCHES else int(edge / share)
        return {"size": edge, "shortest_edge": resized}
    if not crop:
        raise ValueError("it gives images no fixed size")
    if kind.startswith("Levit"):
        edge = int(_LEVIT_ENLARGES * edge)
    return {"size": _sides(crop), "shortest_edge": edge}


def _sides(size: int | Mapping[str, int]) -> list[int]:
    return [size, size] if isinstance(size, int) else [size["height"], size["width"]]
