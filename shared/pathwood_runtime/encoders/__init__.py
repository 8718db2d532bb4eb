"""Encoders turn images, and some of them words, into vectors.

Importing this package is cheap: OpenCV, ONNX Runtime and the hub's client load on first use.
"""

from pathlib import Path

from pathwood.errors import InvalidArgument, quote
from pathwood_runtime.encoders.classic import Classic
from pathwood_runtime.encoders.dinov2 import Dinov2Small
from pathwood_runtime.encoders.encoder import Encoder
from pathwood_runtime.encoders.siglip2 import Siglip2

__all__ = ["DEFAULT_ENCODER", "ENCODER_NAMES", "Encoder", "Encoders"]

ENCODER_NAMES = (Dinov2Small.name, Siglip2.name, Classic.name)
DEFAULT_ENCODER = Dinov2Small.name


class Encoders:
    """One shared instance of each encoder, with its model files under `model_dir`."""

    def __init__(self, model_dir: Path) -> None:
        encoders = (Dinov2Small(model_dir), Siglip2(model_dir), Classic())
        self._by_name = {encoder.name: encoder for encoder in encoders}

    def get(self, name: str) -> Encoder:
        """Find an encoder. Nothing is downloaded or loaded until it encodes."""
        if name not in self._by_name:
            raise InvalidArgument(
                f"there is no encoder {quote(name)}; choose one of {', '.join(ENCODER_NAMES)}, "
                "or one that `pathwood encoders list` shows"
            )
        return self._by_name[name]
