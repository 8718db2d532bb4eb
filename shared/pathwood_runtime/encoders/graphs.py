"""Running a user's ONNX graph, and turning one of its outputs into a vector."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument, quote
from pathwood.model_files import external_files
from pathwood_learning.arrays import Vector
from pathwood_runtime.encoders import transformer
from pathwood_runtime.encoders.recipe import Head

Inputs: TypeAlias = Mapping[str, NDArray[Any]]
"""By role: `PIXELS`, or the name that transformers gives an input of a text model."""

PIXELS = "pixel_values"
TOKENS = "input_ids"
MASK = "attention_mask"

_TEXT_ROLES = (TOKENS, MASK, "token_type_ids", "position_ids")
_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(uint8)": np.uint8,
    "tensor(bool)": np.bool_,
}


class Graph:
    """`files` lists all that `folder` holds. The graph may name no other."""

    def __init__(self, folder: Path, name: str, files: Collection[str]) -> None:
        self.name = name
        if name not in files:
            raise InvalidArgument(f"the graph {quote(name)} is not among the files; upload it")
        if missing := external_files(folder / name, name).difference(files):
            raise InvalidArgument(
                f"{quote(name)} keeps weights in {quote(min(missing))}; upload that too"
            )
        try:
            self._session = transformer.load(folder / name)
        except Exception as error:  # ONNX Runtime's errors have no common base.
            cause = str(error).replace(f"{folder}/", "")
            raise InvalidArgument(f"ONNX Runtime cannot load {quote(name)}: {cause}") from None
        self._inputs = {self._role(each): each for each in self._session.get_inputs()}

    def takes(self, role: str) -> bool:
        return role in self._inputs

    @property
    def fixed_size(self) -> list[int] | None:
        shape = self._inputs[PIXELS].shape
        sides = shape[1:3] if self._channels_last else shape[2:]
        return list(sides) if all(isinstance(side, int) for side in sides) else None

    @property
    def fixed_length(self) -> int | None:
        length = self._inputs[TOKENS].shape[-1]
        return length if isinstance(length, int) else None

    @property
    def scales_pixels_itself(self) -> bool:
        return bool(self._inputs[PIXELS].type == "tensor(uint8)")

    def choose_output(self, kind: str, asked: str | None) -> str:
        """`kind` is "image" or "text"."""
        outputs = {
            each.name: ", ".join(str(n) if isinstance(n, int) else "?" for n in each.shape)
            for each in self._session.get_outputs()
        }
        if not asked and list(outputs) == ["logits"]:
            raise InvalidArgument(
                f"{quote(self.name)} gives only a classifier's logits; export it without its head "
                f"(for feature extraction), or accept them with the option {kind}_output=logits"
            )
        chosen = asked or (next(iter(outputs)) if len(outputs) == 1 else f"{kind}_embeds")
        if chosen not in outputs:
            listed = ", ".join(f"{quote(name)} [{shape}]" for name, shape in outputs.items())
            raise InvalidArgument(
                f"{quote(self.name)} has the outputs {listed}; "
                f"name the embedding among them with the option {kind}_output"
            )
        return chosen

    def embed(self, kind: str, head: Head, inputs: Inputs) -> Vector:
        output = self._run(head.output, inputs)
        subject = f"the output {quote(head.output)} of {quote(self.name)}"
        rows = output[0] if output.ndim > 1 else output
        if rows.size == max(rows.shape, default=0):
            return rows.ravel()
        poolings = {2: ("first", "last", "mean"), 3: ("mean",)}.get(rows.ndim, ())
        if head.pooling not in poolings:
            fix = f"set the option {kind}_pooling to {' or '.join(poolings)}, or " * bool(poolings)
            raise InvalidArgument(
                f"{subject} has the shape {list(output.shape)}, which is not one vector; "
                f"{fix}choose another {kind}_output"
            )
        if rows.ndim == 3:
            rows = rows if self._channels_last else rows.transpose(1, 2, 0)
            rows = rows.reshape(-1, rows.shape[-1])
        elif kind == "text" and len(rows) == len(inputs[MASK]):
            rows = rows[inputs[MASK] > 0]
        if head.pooling != "mean":
            rows = rows[:1] if head.pooling == "first" else rows[-1:]
        pooled: Vector = rows.mean(axis=0)
        return pooled

    @property
    def _channels_last(self) -> bool:
        shape = self._inputs[PIXELS].shape if self.takes(PIXELS) else [0] * 4
        return bool(shape[3] == 3 and shape[1] != 3)

    def _run(self, output: str, inputs: Inputs) -> NDArray[np.float32]:
        feed: dict[str, NDArray[Any]] = {}
        for role, wanted in self._inputs.items():
            value = inputs[role]
            if role == PIXELS and not self._channels_last:
                value = value.transpose(2, 0, 1)
            feed[wanted.name] = np.ascontiguousarray(value[None], _TYPES[wanted.type])
        try:
            return np.asarray(self._session.run([output], feed)[0], np.float32)
        except Exception as error:
            raise InvalidArgument(
                f"{quote(self.name)} failed to run; check size and text_length ({error})"
            ) from None

    def _role(self, given: Any) -> str:
        ranks = [len(each.shape) for each in self._session.get_inputs()]
        if given.type in _TYPES:
            if given.name in _TEXT_ROLES and len(given.shape) == 2:
                return str(given.name)
            if len(given.shape) == 4 and ranks.count(4) == 1:
                return PIXELS
            if ranks == [2]:
                return TOKENS
        raise InvalidArgument(
            f"{quote(self.name)} has an input {quote(given.name)} ({given.type}, {given.shape}) "
            f"that Pathwood cannot fill; export it to take one batch of images, or {TOKENS}"
        )
