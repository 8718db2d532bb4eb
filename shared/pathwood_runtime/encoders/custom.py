"""A user's ONNX model: working out how to run it, and running it that way."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import ValidationError
from tokenizers import Tokenizer

from pathwood.errors import InvalidArgument, quote
from pathwood.model_files import PREPROCESSOR, TOKENIZER, TOKENIZER_CONFIG
from pathwood_learning.arrays import Vector, unit
from pathwood_runtime.encoders.graphs import MASK, PIXELS, TOKENS, Graph, Inputs
from pathwood_runtime.encoders.preprocessing import choose_preprocessing
from pathwood_runtime.encoders.recipe import MAX_TOKENS, Head, Recipe, Wording

_TRIAL_TEXT = "a photo"


class OnnxModel:
    """Holds nothing of its folder once it is made."""

    def __init__(
        self, recipe: Recipe, graphs: Mapping[str, Graph], tokenizer: Tokenizer | None
    ) -> None:
        self.recipe = recipe
        self._graphs = graphs
        self._tokenizer = tokenizer
        # A graph that holds both halves needs both inputs, whichever output is asked for.
        self._blank = {PIXELS: np.zeros((*recipe.preprocessing.size, 3), np.float32)}
        if tokenizer and (wording := recipe.wording):
            tokenizer.enable_truncation(wording.length)
            tokenizer.enable_padding(length=wording.length, pad_id=wording.pad_id)
            # A user who types "<eos>" means those letters.
            tokenizer.encode_special_tokens = True
            self._blank |= self._tokens(_TRIAL_TEXT)

    @classmethod
    def load(cls, folder: Path, files: Collection[str], recipe: Recipe) -> "OnnxModel":
        names = {head.model for head in (recipe.image, recipe.text) if head}
        graphs = {name: Graph(folder, name, files) for name in names}
        return cls(recipe, graphs, _read_tokenizer(folder) if recipe.text else None)

    def embed_image(self, image: Image.Image) -> Vector:
        return self._embed(
            "image", self.recipe.image, {PIXELS: self.recipe.preprocessing.pixels(image)}
        )

    def embed_text(self, text: str) -> Vector:
        assert self.recipe.text
        return self._embed("text", self.recipe.text, self._tokens(text))

    def _tokens(self, text: str) -> Inputs:
        assert self._tokenizer
        assert self.recipe.wording
        try:
            tokens = self._tokenizer.encode(
                text.lower() if self.recipe.wording.lower_case else text
            )
        except Exception as error:  # The tokenizers library raises no narrower type.
            raise InvalidArgument(f"{TOKENIZER} cannot read {quote(text)}: {error}") from None
        if not any(tokens.attention_mask):
            raise InvalidArgument(f"{TOKENIZER} finds no token in {quote(text)}; give other words")
        return {
            TOKENS: np.array(tokens.ids),
            MASK: np.array(tokens.attention_mask),
            "token_type_ids": np.array(tokens.type_ids),
            "position_ids": np.arange(len(tokens.ids)),
        }

    def _embed(self, kind: str, head: Head, inputs: Inputs) -> Vector:
        vector = self._graphs[head.model].embed(kind, head, {**self._blank, **inputs})
        if not (np.isfinite(vector).all() and vector.any()):
            raise InvalidArgument(
                f"{quote(head.model)} gave a vector that is zero or not finite for this {kind}; "
                "check the model and its options"
            )
        return unit(vector)


def work_out_recipe(
    folder: Path, files: Collection[str], options: Mapping[str, Any]
) -> tuple[Recipe, int]:
    """Settle all that `options` leave open, and try the result. Also gives the vectors' length."""
    try:
        model = _assemble(folder, files, options)
    except ValidationError as error:
        problems = (f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise InvalidArgument(f"correct these options: {'; '.join(problems)}") from None
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    dimensions = len(model.embed_image(Image.fromarray(noise)))
    if model.recipe.text and (length := len(model.embed_text(_TRIAL_TEXT))) != dimensions:
        raise InvalidArgument(
            f"images get {dimensions} dimensions but texts get {length}; "
            "choose an image_output and a text_output that share a space"
        )
    return model.recipe, dimensions


def _assemble(folder: Path, files: Collection[str], options: Mapping[str, Any]) -> OnnxModel:
    image = Graph(folder, options.get("image_model", ""), files)
    if not image.takes(PIXELS):
        raise InvalidArgument(f"{quote(image.name)} takes no image; choose another image_model")
    preprocessing = choose_preprocessing(
        _read_json(folder / PREPROCESSOR), options, image.fixed_size
    )
    untouched = (preprocessing.scale, preprocessing.mean, preprocessing.std) == (
        1,
        (0,) * 3,
        (1,) * 3,
    )
    if image.scales_pixels_itself and not untouched:
        raise InvalidArgument(
            f"{quote(image.name)} takes 8-bit pixels; give the options scale=1, mean=0 and std=1"
        )
    recipe = Recipe(preprocessing=preprocessing, image=_head(image, "image", options))
    name = options.get("text_model") or (image.name if image.takes(TOKENS) else None)
    if name is None:
        return OnnxModel(recipe, {image.name: image}, None)
    text = image if name == image.name else Graph(folder, name, files)
    if not text.takes(TOKENS):
        raise InvalidArgument(f"{quote(name)} takes no tokens; choose another text_model")
    tokenizer = _read_tokenizer(folder)
    wording = _wording(tokenizer, _read_json(folder / TOKENIZER_CONFIG), options, text)
    recipe = recipe.model_copy(update={"text": _head(text, "text", options), "wording": wording})
    return OnnxModel(recipe, {image.name: image, name: text}, tokenizer)


def _head(graph: Graph, kind: str, options: Mapping[str, Any]) -> Head:
    output = graph.choose_output(kind, options.get(f"{kind}_output"))
    return Head(model=graph.name, output=output, pooling=options.get(f"{kind}_pooling"))


def _wording(
    tokenizer: Tokenizer, config: Mapping[str, Any], options: Mapping[str, Any], graph: Graph
) -> Wording:
    padding, truncation = tokenizer.padding or {}, tokenizer.truncation or {}
    # A tokenizer with no limit gives a huge number as its model_max_length.
    stated = (padding.get("length"), config.get("model_max_length"), truncation.get("max_length"))
    usable = (each for each in stated if isinstance(each, int) and each <= MAX_TOKENS)
    if (length := options.get("text_length", graph.fixed_length or next(usable, None))) is None:
        raise InvalidArgument(
            "the model does not say how many tokens it takes; give the option text_length"
        )
    pad = config.get("pad_token")
    pad_id = tokenizer.token_to_id(str(pad.get("content") if isinstance(pad, dict) else pad))
    return Wording(
        length=length,
        pad_id=padding.get("pad_id", pad_id or 0),
        lower_case=options.get("lower_case", bool(config.get("do_lower_case"))),
    )


def _read_tokenizer(folder: Path) -> Tokenizer:
    try:
        tokenizer: Tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    except Exception as error:
        raise InvalidArgument(
            f"a text model needs a readable {TOKENIZER} ({error}); add it to the folder"
        ) from None
    return tokenizer


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())} if path.is_file() else {}
    except (RecursionError, TypeError, ValueError) as error:
        raise InvalidArgument(f"{path.name} must hold a JSON object ({error})") from None
