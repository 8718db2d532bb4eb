"""Encoders whose weights come from the Hugging Face hub and run on ONNX Runtime."""

import os
import shutil
import threading
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL.Image import Image

from pathwood.errors import FailedPrecondition, quote
from pathwood_learning.arrays import Vector, unit
from pathwood_runtime.encoders.descriptors import describe
from pathwood_runtime.encoders.encoder import Encoder

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

IMAGE_GRAPH = "image.onnx"


class Pretrained(Encoder):
    """Converts a model once, into a folder that appears whole or not at all."""

    repository: ClassVar[str]

    def __init__(self, model_dir: Path) -> None:
        self._folder = model_dir / f"{self.name}-r{self.revision}"
        self._sessions: dict[str, InferenceSession] = {}
        self._loading = threading.Lock()

    @property
    def fetched(self) -> bool:
        return self._folder.is_dir()

    def fetch(self) -> None:
        if self.fetched:
            return
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder.with_suffix(".lock")):
            if not self._folder.is_dir():
                self._install()

    def encode(self, image: Image) -> dict[str, Vector]:
        learned = self._run(IMAGE_GRAPH, np.asarray(self._resize(image)))
        return {**learned, **describe(image)}

    @abstractmethod
    def _build(self, folder: Path) -> None:
        """Write `IMAGE_GRAPH`, and any other file that the encoder needs."""

    @abstractmethod
    def _resize(self, image: Image) -> Image:
        """Bring an image to the graph's size, as the model's own preprocessing does."""

    def _install(self) -> None:
        partial = self._folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        self._build(partial)
        for path in partial.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        partial.rename(self._folder)

    def _download(self, filename: str) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repository, filename))
        except Exception as error:  # The hub's client also lets its transports' errors through.
            raise FailedPrecondition(
                f"encoder {quote(self.name)} could not download {self.repository} from the "
                f"Hugging Face hub ({error}); try again with a network, or use the "
                '"classic" encoder, which needs no download'
            ) from error

    def _run(self, graph: str, given: NDArray[Any]) -> dict[str, Vector]:
        """Run one of the folder's graphs, and give each of its outputs at unit length."""
        from pathwood_runtime.encoders import transformer

        if graph not in self._sessions:
            self.fetch()
            with self._loading:
                if graph not in self._sessions:
                    self._sessions[graph] = transformer.load(self._folder / graph)
        outputs = transformer.run(self._sessions[graph], given)
        return {name: unit(vector) for name, vector in outputs.items()}
