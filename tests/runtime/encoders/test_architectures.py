"""The int8 graphs, on small random checkpoints, against plain float64 forward passes."""

import numpy as np
from safetensors.numpy import save_file
from scipy.special import erf, softmax

from pathwood_runtime.encoders import architectures, transformer

WIDTH = 128
DINOV2 = (
    "norm1",
    *(f"attention.attention.{name}" for name in ("query", "key", "value")),
    *("attention.output.dense", "norm2"),
)
SIGLIP = (
    "layer_norm1",
    *(f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")),
    "layer_norm2",
)
PIXELS = np.random.default_rng(1).integers(256, size=(224, 224, 3), dtype=np.uint8)


class Model:
    """A forward pass that draws each tensor when it first needs it, and so makes its checkpoint."""

    def __init__(self, prefix=""):
        self.prefix = prefix
        self.tensors = {}
        self.random = np.random.default_rng(0)

    def draw(self, name, *shape, mean=0.0, spread=0.3):
        tensor = self.random.normal(mean, spread, shape).astype(np.float32)
        self.tensors[self.prefix + name] = tensor
        return tensor.astype(np.float64)

    def save(self, folder):
        save_file(self.tensors, folder / "model.safetensors")
        return folder / "model.safetensors"

    def linear(self, x, name, outputs=WIDTH):
        weight = self.draw(f"{name}.weight", outputs, x.shape[-1], spread=x.shape[-1] ** -0.5)
        return x @ weight.T + self.draw(f"{name}.bias", outputs)

    def norm(self, x, name):
        scale = self.draw(f"{name}.weight", WIDTH, mean=1)
        return standardise(x) * scale + self.draw(f"{name}.bias", WIDTH)

    def patches(self, image, name, side=56):
        weight = self.draw(f"{name}.weight", WIDTH, 3, side, side, spread=0.01)
        starts = range(0, 224, side)
        cut = [image[y : y + side, x : x + side] for y in starts for x in starts]
        return np.einsum("pyxc,ocyx->po", cut, weight) + self.draw(f"{name}.bias", WIDTH)

    def perceptron(self, x, name):
        hidden = self.linear(x, f"{name}.fc1", 2 * WIDTH)
        return self.linear(hidden * (1 + erf(hidden / 2**0.5)) / 2, f"{name}.fc2")

    def blocks(self, x, stem, names, scaled=False):
        states = [x]
        for index in range(12):
            at = f"{stem}.{index}"
            norm1, *projections, mix, norm2 = (f"{at}.{name}" for name in names)
            first, second = (
                self.draw(f"{at}.layer_scale{n}.lambda1", WIDTH) if scaled else 1 for n in (1, 2)
            )
            normed = self.norm(x, norm1)
            x = x + first * self.linear(attend(*(self.linear(normed, p) for p in projections)), mix)
            x = x + second * self.perceptron(self.norm(x, norm2), f"{at}.mlp")
            states.append(x)
        return states


def standardise(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)


def attend(queries, keys, values):
    heads = zip(*(np.hsplit(x, WIDTH // 64) for x in (queries, keys, values)), strict=True)
    return np.hstack([softmax(q @ k.T / 8, axis=1) @ v for q, k, v in heads])


def assert_computes(path, given, **expected):
    outputs = transformer.run(transformer.load(path), given)
    assert list(outputs) == list(expected)
    for name, vector in expected.items():
        assert np.linalg.norm(outputs[name] - vector) < 0.05 * np.linalg.norm(vector), name


def test_dinov2(tmp_path):
    model = Model()
    image = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = model.patches(image, "embeddings.patch_embeddings.projection")
    positions = model.draw("embeddings.position_embeddings", 1, 1 + 8 * 8, WIDTH, spread=1)[0]
    # Halving with PyTorch's cubic kernel weighs four neighbours, repeating those at the edge.
    halve = np.zeros((4, 8))
    for row in range(4):
        np.add.at(halve[row], np.clip(2 * row + np.arange(-1, 3), 0, 7), [-3, 19, 19, -3])
    positions = np.vstack([positions[0], np.kron(halve, halve) / 32**2 @ positions[1:]])
    tokens = np.vstack([model.draw("embeddings.cls_token", 1, 1, WIDTH)[0], patches]) + positions
    states = model.blocks(tokens, "encoder.layer", DINOV2, scaled=True)
    embedding = model.norm(states[-1][0], "layernorm")

    graph = tmp_path / "image.onnx"
    architectures.write_dinov2(model.save(tmp_path), graph)
    assert_computes(
        graph,
        PIXELS,
        embedding=embedding,
        early=standardise(states[3][0]),
        middle=standardise(states[7][0]),
    )


def test_siglip_image(tmp_path):
    model = Model("vision_model.")
    tokens = model.patches(PIXELS / 127.5 - 1, "embeddings.patch_embedding")
    tokens += model.draw("embeddings.position_embedding.weight", 16, WIDTH)
    states = model.blocks(tokens, "encoder.layers", SIGLIP)
    normed = model.norm(states[-1], "post_layernorm")
    inputs = model.draw("head.probe", 1, 1, WIDTH)[0], normed, normed
    weights = np.split(model.draw("head.attention.in_proj_weight", 3 * WIDTH, WIDTH, spread=0.1), 3)
    biases = np.split(model.draw("head.attention.in_proj_bias", 3 * WIDTH), 3)
    attended = attend(*(x @ w.T + b for x, w, b in zip(inputs, weights, biases, strict=True)))
    pooled = model.linear(attended[0], "head.attention.out_proj")
    embedding = pooled + model.perceptron(model.norm(pooled, "head.layernorm"), "head.mlp")

    graph = tmp_path / "image.onnx"
    architectures.write_siglip_image(model.save(tmp_path), graph)
    assert_computes(
        graph,
        PIXELS,
        embedding=embedding,
        early=standardise(states[3].mean(axis=0)),
        middle=standardise(states[7].mean(axis=0)),
    )


def test_siglip_text(tmp_path):
    model, ids = Model("text_model."), [4, 2, 9, 1, 0, 0]
    tokens = model.draw("embeddings.token_embedding.weight", 10, WIDTH)[ids]
    tokens += model.draw("embeddings.position_embedding.weight", len(ids), WIDTH)
    last = model.blocks(tokens, "encoder.layers", SIGLIP)[-1][-1]
    embedding = model.linear(model.norm(last, "final_layer_norm"), "head")

    graph, table = tmp_path / "text.onnx", tmp_path / "tokens.npy"
    architectures.write_siglip_text(model.save(tmp_path), graph, table)
    assert_computes(graph, np.load(table)[None, ids].astype(np.float32), embedding=embedding)
