"""DINOv2-small (Oquab et al., 2023), the default encoder."""

from pathlib import Path
from types import MappingProxyType

from PIL import Image

from pathwood_runtime.encoders import descriptors
from pathwood_runtime.encoders.pretrained import IMAGE_GRAPH, Pretrained

_RESIZED = 256
_CROPPED = 224


class Dinov2Small(Pretrained):
    name = "dinov2-small"
    repository = "facebook/dinov2-small"
    revision = 1
    layout = MappingProxyType({"embedding": 384, "early": 384, "middle": 384, **descriptors.LAYOUT})
    shortest_side = 2 * _RESIZED

    def _build(self, folder: Path) -> None:
        from pathwood_runtime.encoders.architectures import write_dinov2

        write_dinov2(self._download("model.safetensors"), folder / IMAGE_GRAPH)

    def _resize(self, image: Image.Image) -> Image.Image:
        # Resizing only the part that the centre crop keeps bounds the cost of a panorama.
        starts, ends = [], []
        for side in image.size:
            resized = _RESIZED * side // min(image.size)
            start = (resized - _CROPPED) // 2
            starts.append(start * side / resized)
            ends.append((start + _CROPPED) * side / resized)
        box = (starts[0], starts[1], ends[0], ends[1])
        return image.resize((_CROPPED, _CROPPED), Image.Resampling.BICUBIC, box)
