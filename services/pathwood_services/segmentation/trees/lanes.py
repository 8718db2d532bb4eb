"""Tiles of 64 samples, and the two vector operations that treat a tile as the bits of one word.

Both are plain LLVM vector code, so they compile for any processor.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

SIDE = 8
LANES = SIDE * SIDE
MISSING = 255
"""The code of a feature that was not measured. All others are from 0 to 254."""

Codes: TypeAlias = NDArray[np.uint8]


def pack_samples(samples: Codes) -> Codes:
    """From (samples, features) to (tiles, features, LANES), filled up with the last sample."""
    padded = np.pad(samples, ((0, -len(samples) % LANES), (0, 0)), "edge")
    return np.ascontiguousarray(padded.reshape(-1, LANES, samples.shape[1]).transpose(0, 2, 1))


def tile(features: Iterable[Codes], count: int, shape: tuple[int, ...]) -> Codes:
    """From `count` images of (Z, Y, X) to (Z, rows of tiles, columns of tiles, count, LANES)."""
    depth, height, width = shape
    rows, columns = -(-height // SIDE), -(-width // SIDE)
    tiles = np.empty((depth, rows, columns, count, LANES), np.uint8)
    for number, image in zip(range(count), features, strict=True):
        if height % SIDE or width % SIDE:
            # Copies of the edge take the same paths as it, so they cost nothing to classify.
            image = np.pad(image, ((0, 0), (0, -height % SIDE), (0, -width % SIDE)), "edge")
        _place(np.ascontiguousarray(image).view(np.uint64), tiles.view(np.uint64), number)
    return tiles


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _place(image: NDArray[np.uint64], tiles: NDArray[np.uint64], feature: int) -> None:
    """A tile's row is one word."""
    for z, row, column in np.ndindex(tiles.shape[:3]):
        for line in range(SIDE):
            tiles[z, row, column, feature, line] = image[z, row * SIDE + line, column]


def untile(tiles: Codes) -> Codes:
    """From (Z, rows, columns, values, LANES) to (values, Z, Y, X), in whole tiles."""
    depth, rows, columns, values, _ = tiles.shape
    words = np.ascontiguousarray(tiles.view(np.uint64).transpose(3, 0, 1, 4, 2))
    return words.view(np.uint8).reshape(values, depth, rows * SIDE, columns * SIDE)


def samples_at(tiles: Codes, z: NDArray[Any], y: NDArray[Any], x: NDArray[Any]) -> Codes:
    """The (samples, features) of some pixels."""
    return tiles[z, y // SIDE, x // SIDE, :, y % SIDE * SIDE + x % SIDE]


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic  # type: ignore[untyped-decorator]
def at_most(_typing: Any, codes: Any, start: Any, shift: Any, bound: Any) -> Any:
    """Bit `i` says whether `codes.flat[start + i] + shift`, modulo 256, is at most `bound`."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        loaded = builder.load(_vector_at(context, builder, codes, *values[:2]), align=1)
        shifted = builder.add(loaded, _repeated(builder, values[2]))
        passed = builder.icmp_unsigned("<=", shifted, _repeated(builder, values[3]))
        return builder.bitcast(passed, ir.IntType(LANES))

    return types.uint64(codes, types.intp, types.uint8, types.uint8), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_where(_typing: Any, counts: Any, start: Any, bits: Any, amount: Any) -> Any:
    """Add `amount` to `counts.flat[start + i]` for each bit `i` that is set."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        place = _vector_at(context, builder, counts, *values[:2])
        chosen = builder.bitcast(values[2], ir.VectorType(ir.IntType(1), LANES))
        amounts = _repeated(builder, values[3])
        added = builder.select(chosen, amounts, amounts.type(None))
        builder.store(builder.add(builder.load(place, align=1), added), place, align=1)

    return types.void(counts, types.intp, types.uint64, counts.dtype), generate
