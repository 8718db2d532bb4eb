"""Write a transformer's weights as an ONNX graph with int8 matrix products, and run it.

A graph takes one image or text. Tokens are (1, count, width) throughout.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from pathwood_learning.arrays import Matrix, Vector

Value: TypeAlias = str
"""The name of a tensor in the graph."""
Weights: TypeAlias = Callable[[str], NDArray[np.float32]]
"""Reads one tensor of a checkpoint."""

_INPUT = "input"
_FUSED = "com.microsoft"
_EPSILON = 1e-6
_HEAD_WIDTH = 64
# GELU's output lies between -0.17 and a few large peaks, so zero sits low among its 256 levels.
_GELU_DIP = 0.17
_GELU_ZERO = 32
# Without VNNI, x86 adds pairs of products in 16 bits, which saturate if both inputs and both
# weights are large. That needs weights past 64, and measures as harmless up to about 90. After
# GELU nearly all inputs are small, so the full range is safe.
_WEIGHT_LEVELS = 80
_WEIGHT_LEVELS_AFTER_GELU = 127


@dataclass(frozen=True)
class Affine:
    """`x @ weight.T + bias`, or `x * weight + bias` after a layer norm."""

    weight: NDArray[np.float32]
    bias: Vector

    @classmethod
    def read(cls, weights: Weights, name: str) -> "Affine":
        return cls(weights(f"{name}.weight"), weights(f"{name}.bias"))

    def scaled(self, factors: Vector) -> "Affine":
        """Multiply the outputs."""
        return Affine(self.weight * factors[:, None], self.bias * factors)


@dataclass(frozen=True)
class Block:
    """Attention, then a two-layer perceptron, each after a layer norm and added to its input."""

    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    mix: Affine
    perceptron_norm: Affine
    widen: Affine
    narrow: Affine


class Graph:
    """Collects layers. Each method adds nodes and returns the name of their result.

    `uneven_tokens` is for models in which a few tokens dwarf the rest. It gives every token its
    own int8 scale in all products, not only after GELU, and costs a few percent.
    """

    def __init__(self, *, uneven_tokens: bool) -> None:
        self._uneven_tokens = uneven_tokens
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: Value | NDArray[Any], **attributes: Any) -> Value:
        """Add any operator. Arrays among its inputs become constants."""
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        result = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], result, **attributes))
        return result

    def constant(self, array: NDArray[Any]) -> Value:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def input(self, dtype: type[np.generic], shape: Sequence[int]) -> Value:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(_INPUT, kind, shape))
        return _INPUT

    def patches(self, projection: Affine, grid: int, mean: Vector, deviation: Vector) -> Value:
        """Take a square uint8 RGB image as input, and project each of its grid × grid patches."""
        width, _, _, side = projection.weight.shape
        pixels = self.input(np.uint8, (grid * side, grid * side, 3))
        cut = self.op("Reshape", pixels, np.array([grid, side, grid, side * 3]))
        cut = self.op("Transpose", cut, perm=[0, 2, 1, 3])
        cut = self.op("Reshape", cut, np.array([1, grid * grid, -1]))
        # Normalising the pixels is linear, so the projection absorbs it.
        weight = projection.weight.transpose(0, 2, 3, 1) / deviation
        bias = projection.bias - (weight * mean).sum(axis=(1, 2, 3))
        layer = Affine(weight.reshape(width, -1) / 255, bias)
        return self.exact(self.op("Cast", cut, to=onnx.TensorProto.FLOAT), layer)

    def norm(self, tokens: Value, norm: Affine) -> Value:
        return self.op("LayerNormalization", tokens, norm.weight, norm.bias, epsilon=_EPSILON)

    def token(self, tokens: Value, position: int) -> Value:
        return self.op("Gather", tokens, np.array([position]), axis=1)

    def exact(self, tokens: Value, layer: Affine) -> Value:
        """A linear layer in float32."""
        return self.op("Add", self.op("MatMul", tokens, layer.weight.T), layer.bias)

    def linear(self, tokens: Value, layer: Affine) -> Value:
        """A linear layer in int8."""
        if self._uneven_tokens:
            peaks = self.op("ReduceMax", self.op("Abs", tokens), np.array([2]))
            return self._linear_by_token(tokens, layer, peaks, 128, _EPSILON, _WEIGHT_LEVELS)
        weights, scales = _quantise(layer.weight, _WEIGHT_LEVELS)
        return self.op(
            "DynamicQuantizeMatMul", tokens, weights, scales, "", layer.bias, domain=_FUSED
        )

    def attend(self, queries: Value, keys: Value, values: Value, width: int) -> Value:
        """Multi-head attention. In this plain form it outruns ONNX Runtime's fused operator."""

        def by_head(tokens: Value) -> Value:
            split = self.op("Reshape", tokens, np.array([-1, width // _HEAD_WIDTH, _HEAD_WIDTH]))
            return self.op("Transpose", split, perm=[1, 0, 2])

        pairs = by_head(queries), by_head(keys)
        scores = self.op("FusedMatMul", *pairs, alpha=_HEAD_WIDTH**-0.5, transB=1, domain=_FUSED)
        attended = self.op("MatMul", self.op("Softmax", scores), by_head(values))
        joined = self.op("Transpose", attended, perm=[1, 0, 2])
        return self.op("Reshape", joined, np.array([1, -1, width]))

    def block(
        self, tokens: Value, block: Block, *, only: int | None = None, exact_first: bool = False
    ) -> Value:
        """Run a block.

        With `only`, compute that one token, at a sixth of the cost. With `exact_first`, the first
        token's products are in float32.
        """

        def linear(given: Value, layer: Affine) -> Value:
            product = self.linear(given, layer)
            return self._redo_first(product, given, layer) if exact_first else product

        normed = asking = self.norm(tokens, block.attention_norm)
        if only is not None:
            tokens, asking = self.token(tokens, only), self.token(normed, only)
        keys, values = linear(normed, block.key), linear(normed, block.value)
        attended = self.attend(linear(asking, block.query), keys, values, len(block.query.bias))
        tokens = self.op("Add", tokens, linear(attended, block.mix))
        hidden = self.gelu(linear(self.norm(tokens, block.perceptron_norm), block.widen))
        peaks = self.op("ReduceMax", hidden, np.array([2]))
        narrowed = self._linear_by_token(
            hidden, block.narrow, peaks, _GELU_ZERO, _GELU_DIP, _WEIGHT_LEVELS_AFTER_GELU
        )
        if exact_first:
            narrowed = self._redo_first(narrowed, hidden, block.narrow)
        return self.op("Add", tokens, narrowed)

    def gelu(self, tokens: Value) -> Value:
        """GELU's tanh form: faster than the exact one, and within a level of int8 of it."""
        return self.op("FastGelu", tokens, domain=_FUSED)

    def save(self, path: Path, **outputs: Value) -> None:
        """Write the graph, with each output flattened to a vector."""
        for name, value in outputs.items():
            flat = self.op("Reshape", value, np.array([-1]))
            self._nodes.append(helper.make_node("Identity", [flat], [name]))
        results = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in outputs]
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, results, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_FUSED, 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)

    def _redo_first(self, product: Value, tokens: Value, layer: Affine) -> Value:
        first = self.exact(self.token(tokens, 0), layer)
        return self.op("ScatterND", product, np.zeros((1, 1, 2), np.int64), first)

    def _linear_by_token(
        self, tokens: Value, layer: Affine, peaks: Value, zero: int, dip: float, levels: int
    ) -> Value:
        """Fit each token into uint8, with its peak above the level `zero` and `dip` below it."""
        steps = self.op("Div", peaks, np.array(255 - zero, np.float32))
        steps = self.op("Max", steps, np.array(dip / zero, np.float32))
        flat_steps = self.op("Reshape", steps, np.array([-1]))
        zero_point = np.array(zero, np.uint8)
        zero_points = self.op("Expand", zero_point, self.op("Shape", flat_steps))
        inputs = self.op("QuantizeLinear", tokens, flat_steps, zero_points, axis=1)
        weights, scales = _quantise(layer.weight, levels)
        one = np.array(1, np.float32)
        product = self.op(
            "MatMulIntegerToFloat", inputs, weights, one, scales, zero_point, domain=_FUSED
        )
        return self.op("Add", self.op("Mul", product, steps), layer.bias)


def load(path: Path) -> onnxruntime.InferenceSession:
    """Open a graph for many threads to share, each run staying on its caller's thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run(session: onnxruntime.InferenceSession, given: NDArray[Any]) -> dict[str, Vector]:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, {_INPUT: given}), strict=True))


def _quantise(weight: Matrix, levels: int) -> tuple[NDArray[np.int8], Vector]:
    """Round to (inputs, outputs) integers within ±`levels`, with a scale for each output."""
    scales = np.maximum(np.abs(weight).max(axis=1), 1e-20) / levels
    return np.rint(weight.T / scales).astype(np.int8), scales
