"""DINOv2-small (Oquab et al., 2023), the default encoder."""

from pathlib import Path
from types import MappingProxyType

from PIL import Image

from pathwood_runtime.encoders import descriptors
from pathwood_runtime.encoders.preprocessing import central_part, with_shortest_edge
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
        resized = with_shortest_edge(image, _RESIZED)
        return central_part(image, resized, (_CROPPED, _CROPPED), Image.Resampling.BICUBIC)
