"""SigLIP 2 (Tschannen et al., 2025): images and words, in many languages, in one space."""

import shutil
from functools import cached_property, lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from pathwood_learning.arrays import Vector
from pathwood_runtime.encoders import descriptors
from pathwood_runtime.encoders.encoder import tidy_text
from pathwood_runtime.encoders.pretrained import IMAGE_GRAPH, Pretrained

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_SIDE = 224
_TOKENS = 64
_TEXT_GRAPH = "text.onnx"
_TOKEN_TABLE = "tokens.npy"
_TOKENIZER = "tokenizer.json"


class Siglip2(Pretrained):
    name = "siglip2"
    repository = "google/siglip2-base-patch16-224"
    revision = 1
    layout = MappingProxyType({"embedding": 768, "early": 768, "middle": 768, **descriptors.LAYOUT})
    shortest_side = 2 * _SIDE
    reads_text = True

    def __init__(self, model_dir: Path) -> None:
        super().__init__(model_dir)
        self._encode_recent = lru_cache(maxsize=256)(self._encode_words)

    def encode_text(self, text: str) -> Vector:
        # The model was trained on lower case.
        return self._encode_recent(tidy_text(text).lower()).copy()

    def _encode_words(self, words: str) -> Vector:
        self.fetch()
        # Mapped, so that only the rows in use are read from a table of 256,000.
        table = np.load(self._folder / _TOKEN_TABLE, mmap_mode="r")
        tokens = table[self._tokenizer.encode(words).ids].astype(np.float32)
        return self._run(_TEXT_GRAPH, tokens[None])["embedding"]

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / _TOKENIZER))
        tokenizer.enable_truncation(_TOKENS)
        tokenizer.enable_padding(length=_TOKENS)
        # A user who types "<eos>" means those letters.
        tokenizer.encode_special_tokens = True
        return tokenizer

    def _build(self, folder: Path) -> None:
        from pathwood_runtime.encoders.architectures import write_siglip_image, write_siglip_text

        shutil.copyfile(self._download(_TOKENIZER), folder / _TOKENIZER)
        checkpoint = self._download("model.safetensors")
        write_siglip_image(checkpoint, folder / IMAGE_GRAPH)
        write_siglip_text(checkpoint, folder / _TEXT_GRAPH, folder / _TOKEN_TABLE)

    def _resize(self, image: Image.Image) -> Image.Image:
        return image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
