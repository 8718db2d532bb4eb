"""The encoders as transformers and PyTorch run them, with each model's own preprocessing."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from pathwood_learning.arrays import Matrix, unit

DINOV2 = "facebook/dinov2-small"
SIGLIP2 = "google/siglip2-base-patch16-224"


class Arrangement(NamedTuple):
    batch_size: int
    threads: int
    side_by_side: bool
    """Threads take a batch each. Otherwise they share each product, and decoding runs ahead."""

    def __str__(self) -> str:
        sharing = "one to a thread" if self.side_by_side else "each on all threads"
        return f"batches of {self.batch_size}, {sharing}"


_ONE_THREAD = Arrangement(8, 1, side_by_side=True)


class Peer:
    def __init__(self, repository: str) -> None:
        self._repository = repository
        self._model = AutoModel.from_pretrained(repository).eval()
        self._processor = AutoImageProcessor.from_pretrained(repository)

    def embed_files(self, files: Sequence[Path], arrangement: Arrangement = _ONE_THREAD) -> Matrix:
        batch_size, threads, side_by_side = arrangement
        torch.set_num_threads(1 if side_by_side else threads)
        batches = [files[start : start + batch_size] for start in range(0, len(files), batch_size)]
        with ThreadPoolExecutor(threads) as pool:
            if side_by_side:
                parts = list(pool.map(lambda batch: self._embed(self._decode(batch)), batches))
            else:
                parts = [self._embed(pixels) for pixels in pool.map(self._decode, batches)]
        return unit(np.concatenate(parts))

    @torch.inference_mode()
    def embed_words(self, texts: Sequence[str]) -> Matrix:
        tokens = AutoTokenizer.from_pretrained(self._repository)(
            [text.lower() for text in texts],
            padding="max_length",
            max_length=64,
            return_tensors="pt",
        )
        return unit(self._model.text_model(tokens["input_ids"]).pooler_output.numpy())

    def _decode(self, files: Sequence[Path]) -> torch.Tensor:
        images = [Image.open(file).convert("RGB") for file in files]
        return self._processor(images, return_tensors="pt")["pixel_values"]

    @torch.inference_mode()
    def _embed(self, pixels: torch.Tensor) -> Matrix:
        tower = getattr(self._model, "vision_model", self._model)
        return np.array(tower(pixels).pooler_output.numpy())
