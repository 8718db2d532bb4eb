"""Boxes of pixels along Z, Y and X, and the grid of blocks in which large images are handled."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self


class Window(NamedTuple):
    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, shape: Iterable[int], start: Iterable[int] = (0, 0, 0)) -> Self:
        start = tuple(map(int, start))
        return cls(start, tuple(at + int(size) for at, size in zip(start, shape, strict=True)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in zip(*self, strict=True))

    @property
    def empty(self) -> bool:
        return min(self.shape) <= 0

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, *self))

    def within(self, outer: "Window") -> tuple[slice, ...]:
        """The slices of this part of an array that holds `outer`."""
        return tuple(
            slice(start - origin, stop - origin)
            for start, stop, origin in zip(*self, outer.start, strict=True)
        )

    def overlap(self, other: "Window") -> "Window":
        return Window(
            tuple(map(max, self.start, other.start)), tuple(map(min, self.stop, other.stop))
        )

    def joined(self, other: "Window") -> "Window":
        return Window(
            tuple(map(min, self.start, other.start)), tuple(map(max, self.stop, other.stop))
        )

    def widened(self, margins: Sequence[int]) -> "Window":
        return Window(
            tuple(at - margin for at, margin in zip(self.start, margins, strict=True)),
            tuple(at + margin for at, margin in zip(self.stop, margins, strict=True)),
        )

    def coarsened(self, steps: Sequence[int]) -> "Window":
        """The cells of a grid with these steps that it touches."""
        return Window(
            tuple(at // step for at, step in zip(self.start, steps, strict=True)),
            tuple(-(-at // step) for at, step in zip(self.stop, steps, strict=True)),
        )

    def refined(self, steps: Sequence[int]) -> "Window":
        """The pixels of these cells."""
        return Window(
            tuple(at * step for at, step in zip(self.start, steps, strict=True)),
            tuple(at * step for at, step in zip(self.stop, steps, strict=True)),
        )

    def blocks(self, steps: Sequence[int], bounds: "Window | None" = None) -> Iterator["Window"]:
        """The cells that it touches, row by row, as pixels within `bounds` or else itself."""
        for cell in itertools.product(*map(range, *self.coarsened(steps))):
            yield Window.of((1, 1, 1), cell).refined(steps).overlap(bounds or self)


def halved_to(shape: Sequence[int], pixels: int) -> tuple[int, ...]:
    """A block's shape, with its longest side halved until it holds no more than `pixels`."""
    sides = list(shape)
    while math.prod(sides) > pixels:
        sides[sides.index(max(sides))] //= 2
    return tuple(sides)
