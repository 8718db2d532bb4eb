"""Tiny ONNX models whose vectors can be worked out by hand."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.samples import COLOURS

PREPROCESSOR = {"size": {"height": 8, "width": 8}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
WORDS = ("<unknown>", *COLOURS, "<pad>")


def weights(dimensions=6, seed=0):
    return np.random.default_rng(seed).normal(size=(3, dimensions)).astype("f4")


def expected_vector(image, **options):
    vector = (np.asarray(image).mean(axis=(0, 1)) / 127.5 - 1) @ weights(**options)
    return vector / np.linalg.norm(vector)


def save_graph(path, nodes, inputs, outputs, constants, **saving):
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path, **saving)


def image_half(*, channels_last=False, side="side", **options):
    """Projects each pixel. `map`, `tokens` and `image_embeds` all average to the same vector."""
    order = [0, 1, 2, 3] if channels_last else [0, 2, 3, 1]
    nodes = [
        helper.make_node("Transpose", ["pixels"], ["last"], perm=order),
        helper.make_node("MatMul", ["last", "weights"], ["grid"]),
        helper.make_node("Transpose", ["grid"], ["map"], perm=np.argsort(order).tolist()),
        helper.make_node("Reshape", ["grid", "rows"], ["tokens"]),
        helper.make_node("ReduceMean", ["tokens"], ["image_embeds"], axes=[1], keepdims=0),
        helper.make_node("Identity", ["image_embeds"], ["logits"]),
    ]
    shape = [1, side, side, 3] if channels_last else [1, 3, side, side]
    matrix = weights(**options)
    constants = {"weights": matrix, "rows": [1, -1, matrix.shape[1]]}
    return nodes, {"pixels": (TensorProto.FLOAT, shape)}, constants


def text_half(**options):
    """Gives each colour's name that colour's vector, and padding a loud one."""
    colours = np.array([(128,) * 3, *COLOURS.values(), (0, 9000, 9000)], "f4") / 127.5 - 1
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["text_embeds"])]
    inputs = dict.fromkeys(("input_ids", "attention_mask"), (TensorProto.INT64, [1, "length"]))
    return nodes, inputs, {"table": colours @ weights(**options)}


def write_image_model(
    folder,
    *,
    outputs=("image_embeds",),
    config=PREPROCESSOR,
    external=None,
    name="model.onnx",
    **options,
):
    nodes, inputs, constants = image_half(**options)
    saving = {"save_as_external_data": True, "location": external, "size_threshold": 64}
    save_graph(folder / name, nodes, inputs, outputs, constants, **(saving if external else {}))
    if config:
        (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return folder


def write_pair(folder, *, joined=False, text_dimensions=6):
    nodes, inputs, constants = text_half(dimensions=text_dimensions)
    write_image_model(folder, name="onnx/vision_model.onnx")
    if joined:
        more, pixels, shared = image_half()
        both = nodes + more, inputs | pixels, ["text_embeds", "image_embeds"], constants | shared
        save_graph(folder / "onnx/vision_model.onnx", *both)
    else:
        save_graph(folder / "onnx/text_model.onnx", nodes, inputs, ["text_embeds"], constants)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, WORDS[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_max_length": 4, "pad_token": "<pad>", "do_lower_case": True}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "pathwood-encoder.json").write_text('{"text_pooling": "mean"}')
    return folder
