"""What every format's reader gives: a header now, and pixels on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument, PathwoodError, quote
from pathwood_runtime.imaging.disk_array import slabs_in_order

UNKNOWN = "?"
"""In place of an axis's letter, where the file does not say what the axis is."""

File = tuple[str, Path]
"""The user's name for a file, which may be empty, and where it lies on this machine."""

Block = tuple[Sequence[int], NDArray[Any]]
"""The index of a box's first element, and the values in the box."""


@dataclass(frozen=True)
class Source:
    """An image as its file has it."""

    format: str
    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    blocks: Callable[[], Iterator[Block]]
    """Decodes the pixels, a bounded part at a time where the format allows."""
    names_axes: bool = False
    """The format records its axes, so they are more than rows and columns."""
    colour: bool = False
    alpha: bool = False
    """The last channel is opacity."""
    palette: NDArray[Any] | None = None
    """The values are indices into these (n, 3) colours."""
    spacing: Mapping[str, float] = field(default_factory=dict)
    """By the axis's letter."""
    unit: str = ""
    seconds: float | None = None
    affine: NDArray[np.float64] | None = None


def origin_of(box: Sequence[slice]) -> list[int]:
    return [side.start for side in box]


def stream_blocks(
    read: Callable[[int], bytes], shape: Sequence[int], dtype: np.dtype[Any]
) -> Iterator[Block]:
    """Read a C-ordered array from consecutive bytes."""
    for slab in slabs_in_order(shape, dtype.itemsize):
        sides = [side.stop - side.start for side in slab]
        size = int(np.prod(sides)) * dtype.itemsize
        data = read(size)
        if len(data) < size:
            raise EOFError("it ends before its last pixel")
        yield origin_of(slab), np.frombuffer(data, dtype).reshape(sides)


@contextmanager
def blaming(file: File) -> Iterator[None]:
    """Make any failure inside an error about this file, under the user's name for it."""
    name, path = file
    prefix = f"file {quote(name)}: " if name else ""
    try:
        yield
    except InvalidArgument as error:
        raise type(error)(f"{prefix}{error}") from error
    except (PathwoodError, MemoryError):
        raise
    except Exception as error:  # The libraries raise many types for a damaged file.
        cause = str(error).replace(str(path), name).partition("\n")[0] or type(error).__name__
        raise InvalidArgument(
            f"{prefix}the image is truncated or damaged ({quote(cause)}); copy or export it again"
        ) from error
