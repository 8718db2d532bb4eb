"""DINOv2 and SigLIP, from their checkpoints' tensors to graphs. Widths come from the tensors."""

import math
from pathlib import Path

import cv2
import numpy as np
from safetensors import safe_open

from pathwood_learning.arrays import Matrix
from pathwood_runtime.encoders.transformer import Affine, Block, Graph, Value, Weights

_DEPTH = 12
_IMAGE_SIDE = 224
# Extra families, and the number of blocks after which each is read.
_TAPS = {"early": 3, "middle": 7}
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_HALF = np.full(3, 0.5, np.float32)


def write_dinov2(checkpoint: Path, path: Path) -> None:
    """Write the graph from pixels to the class token, after the last block and at each tap."""
    weights = _open(checkpoint)
    graph = Graph(uneven_tokens=False)
    projection = Affine.read(weights, "embeddings.patch_embeddings.projection")
    grid = _IMAGE_SIDE // projection.weight.shape[-1]
    patches = graph.patches(projection, grid, _IMAGENET_MEAN, _IMAGENET_DEVIATION)
    tokens = graph.op("Concat", weights("embeddings.cls_token"), patches, axis=1)
    positions = _resize_positions(weights("embeddings.position_embeddings")[0], grid)
    states = [graph.op("Add", tokens, positions)]
    for index in range(_DEPTH):
        only = 0 if index == _DEPTH - 1 else None
        # Early on, the class token differs between images by little more than int8's noise.
        exact = index < max(_TAPS.values())
        block = _dinov2_block(weights, index)
        states.append(graph.block(states[-1], block, only=only, exact_first=exact))
    width = len(projection.bias)
    taps = {
        family: _standardise(graph, graph.token(states[depth], 0), width)
        for family, depth in _TAPS.items()
    }
    graph.save(path, embedding=graph.norm(states[-1], Affine.read(weights, "layernorm")), **taps)


def write_siglip_image(checkpoint: Path, path: Path) -> None:
    """Write the graph from pixels to the pooled embedding, and to the mean token at each tap."""
    weights = _open(checkpoint, "vision_model.")
    graph = Graph(uneven_tokens=True)
    projection = Affine.read(weights, "embeddings.patch_embedding")
    patches = graph.patches(projection, _IMAGE_SIDE // projection.weight.shape[-1], _HALF, _HALF)
    states = [graph.op("Add", patches, weights("embeddings.position_embedding.weight"))]
    for index in range(_DEPTH):
        states.append(graph.block(states[-1], _siglip_block(weights, index)))
    width = len(projection.bias)
    taps = {
        family: _standardise(graph, graph.op("ReduceMean", states[depth], np.array([1])), width)
        for family, depth in _TAPS.items()
    }
    tokens = graph.norm(states[-1], Affine.read(weights, "post_layernorm"))
    graph.save(path, embedding=_pool(graph, tokens, weights), **taps)


def write_siglip_text(checkpoint: Path, path: Path, table_path: Path) -> None:
    """Write the table of token vectors, and the graph from a text's rows of it to its embedding."""
    weights = _open(checkpoint, "text_model.")
    np.save(table_path, weights("embeddings.token_embedding.weight").astype(np.float16))
    graph = Graph(uneven_tokens=True)
    positions = weights("embeddings.position_embedding.weight")
    tokens = graph.op("Add", graph.input(np.float32, (1, *positions.shape)), positions)
    for index in range(_DEPTH):
        only = -1 if index == _DEPTH - 1 else None
        tokens = graph.block(tokens, _siglip_block(weights, index), only=only)
    last = graph.norm(tokens, Affine.read(weights, "final_layer_norm"))
    graph.save(path, embedding=graph.exact(last, Affine.read(weights, "head")))


def _open(checkpoint: Path, prefix: str = "") -> Weights:
    read: Weights = safe_open(checkpoint, "numpy").get_tensor
    return lambda name: read(prefix + name)


def _dinov2_block(weights: Weights, index: int) -> Block:
    def layer(name: str) -> Affine:
        return Affine.read(weights, f"encoder.layer.{index}.{name}")

    first, second = (weights(f"encoder.layer.{index}.layer_scale{n}.lambda1") for n in (1, 2))
    return Block(
        attention_norm=layer("norm1"),
        query=layer("attention.attention.query"),
        key=layer("attention.attention.key"),
        value=layer("attention.attention.value"),
        mix=layer("attention.output.dense").scaled(first),
        perceptron_norm=layer("norm2"),
        widen=layer("mlp.fc1"),
        narrow=layer("mlp.fc2").scaled(second),
    )


def _siglip_block(weights: Weights, index: int) -> Block:
    def layer(name: str) -> Affine:
        return Affine.read(weights, f"encoder.layers.{index}.{name}")

    return Block(
        attention_norm=layer("layer_norm1"),
        query=layer("self_attn.q_proj"),
        key=layer("self_attn.k_proj"),
        value=layer("self_attn.v_proj"),
        mix=layer("self_attn.out_proj"),
        perceptron_norm=layer("layer_norm2"),
        widen=layer("mlp.fc1"),
        narrow=layer("mlp.fc2"),
    )


def _pool(graph: Graph, tokens: Value, weights: Weights) -> Value:
    """SigLIP's head, in which one learned probe attends to all the tokens."""
    query, key, value = map(
        Affine,
        np.split(weights("head.attention.in_proj_weight"), 3),
        np.split(weights("head.attention.in_proj_bias"), 3),
    )
    probe = graph.constant(weights("head.probe") @ query.weight.T + query.bias)
    keys, values = graph.linear(tokens, key), graph.linear(tokens, value)
    attended = graph.attend(probe, keys, values, len(query.bias))
    pooled = graph.exact(attended, Affine.read(weights, "head.attention.out_proj"))
    normed = graph.norm(pooled, Affine.read(weights, "head.layernorm"))
    hidden = graph.gelu(graph.exact(normed, Affine.read(weights, "head.mlp.fc1")))
    return graph.op("Add", pooled, graph.exact(hidden, Affine.read(weights, "head.mlp.fc2")))


def _standardise(graph: Graph, token: Value, width: int) -> Value:
    return graph.norm(token, Affine(np.ones(width, np.float32), np.zeros(width, np.float32)))


def _resize_positions(positions: Matrix, grid: int) -> Matrix:
    """Fit the position vectors, the class token's first, to another grid of patches."""
    trained = math.isqrt(len(positions) - 1)
    planes = positions[1:].T.reshape(-1, trained, trained)
    # OpenCV's cubic kernel is PyTorch's; Pillow's and SciPy's are not.
    resized = [cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.concatenate([positions[:1], np.array(resized, np.float32).reshape(-1, grid**2).T])
