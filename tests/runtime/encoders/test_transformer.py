import numpy as np

from pathwood_runtime.encoders import transformer
from pathwood_runtime.encoders.transformer import Affine, Block, Graph

WIDTH = 128
ZEROS = np.zeros(WIDTH, np.float32)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def compiled(graph, result, folder):
    graph.save(folder / "graph.onnx", result=result)
    session = transformer.load(folder / "graph.onnx")
    return lambda tokens: transformer.run(session, tokens)["result"]


def relative_error(vector, expected):
    return np.linalg.norm(vector - expected) / np.linalg.norm(expected)


def test_a_loud_token_does_not_drown_the_others(tmp_path):
    weight, tokens = normal(0, WIDTH, WIDTH), normal(1, 1, 2, WIDTH)
    tokens[0, 0] *= 1000
    graph = Graph(uneven_tokens=True)
    product = graph.linear(graph.input(np.float32, tokens.shape), Affine(weight, ZEROS))
    quiet = compiled(graph, graph.token(product, 1), tmp_path)(tokens)
    assert relative_error(quiet, weight @ tokens[0, 1]) < 0.02


def test_an_exact_first_token_keeps_differences_finer_than_int8(tmp_path):
    norm = Affine(ZEROS + 1, ZEROS)
    query, key, value, mix, widen, narrow = (
        Affine(normal(seed, WIDTH, WIDTH) / WIDTH**0.5, ZEROS) for seed in range(6)
    )
    graph = Graph(uneven_tokens=False)
    token, nudge = normal(6, 1, 1, WIDTH), 1e-3 * normal(7, 1, 1, WIDTH)
    block = Block(norm, query, key, value, mix, norm, widen, narrow)
    result = graph.block(graph.input(np.float32, token.shape), block, exact_first=True)
    start, middle, end = map(
        compiled(graph, result, tmp_path), [token - nudge, token, token + nudge]
    )
    assert relative_error(end - middle, middle - start) < 0.02
