"""Item ids by row and rows by id, in 16 bytes beside the text: a tenth of what a dict takes."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices
from pathwood_services.index.columns.growing import Growing

Keys = NDArray[np.uint64]
Text = NDArray[np.uint8]

_RECENT_KEYS = 32_768
_ROW_BITS = np.uint64(32)
_ROW = np.uint64(2**32 - 1)
# No id holds a control character.
_END = "\n"


@dataclass(frozen=True)
class Names:
    """An id may stand in several rows. Only the newest of a line of these may be extended."""

    _text: Growing[np.uint8]
    _starts: Growing[np.int64]
    _keys: tuple[Keys, Keys]
    """Each row's hash and then its number, sorted: of the recent rows, and of the rest."""

    @classmethod
    def empty(cls) -> Self:
        none = np.empty(0, np.uint64)
        return cls(Growing.empty(np.uint8), Growing(np.zeros(1, np.int64)), (none, none))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        keys = arrays["keys"]
        return cls(Growing(arrays["text"]), Growing(arrays["starts"]), (keys[:0], keys))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        starts = self._starts.rows[: len(self) + 1]
        return {
            "text": self._text.rows[: starts[-1]],
            "starts": starts,
            "keys": _merged(*self._keys),
        }

    def __len__(self) -> int:
        return len(self._keys[0]) + len(self._keys[1])

    def __getitem__(self, row: int) -> str:
        starts = self._starts.rows
        return self._text.rows[starts[row] : starts[row + 1] - 1].tobytes().decode()

    def of(self, rows: Indices) -> list[str]:
        text = _gather(self._text.rows, self._starts.rows, np.ascontiguousarray(rows, np.intp))
        names: list[str] = text.tobytes().decode().split(_END)[:-1]
        return names

    def extended(self, names: Sequence[str]) -> Self:
        text = np.frombuffer(_END.join([*names, ""]).encode(), np.uint8)
        self._starts.extend(len(self._text.rows) + 1 + np.flatnonzero(text == ord(_END)))
        self._text.extend(text)
        keys = hashes(names).astype(np.uint64) << _ROW_BITS | np.arange(
            len(self), len(self) + len(names), dtype=np.uint64
        )
        recent, rest = _merged(np.sort(keys), self._keys[0]), self._keys[1]
        if len(recent) > _RECENT_KEYS:
            recent, rest = recent[:0], _merged(recent, rest)
        return type(self)(self._text, self._starts, (recent, rest))

    def latest(self, names: Sequence[str]) -> Indices:
        """Each id's last row, or -1."""
        encoded = [name.encode(errors="surrogatepass") for name in names]
        sought = np.frombuffer(b"".join(encoded), np.uint8), np.fromiter(map(len, encoded), np.intp)
        crcs = np.fromiter(map(zlib.crc32, encoded), np.uint64)
        found: Indices = _latest(self._text.rows, self._starts.rows, self._keys, *sought, crcs)
        return found

    def by_luck(self, share: float) -> Indices:
        """The rows of about that share of the ids, chosen by their hashes."""
        bound = np.uint64(min(share * 2**32, 2**32 - 1)) << _ROW_BITS | _ROW
        lucky = [keys[: np.searchsorted(keys, bound)] for keys in self._keys]
        return (np.sort(np.concatenate(lucky)) & _ROW).astype(np.intp)


@dataclass(frozen=True)
class NamesOf(Sequence[str]):
    """The ids of some rows, read only when asked for."""

    _names: Names
    _rows: Indices

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.of(self._rows))

    def __getitem__(self, at: int | slice) -> Any:
        rows = self._rows
        return self._names.of(rows[at]) if isinstance(at, slice) else self._names[rows[at]]


def hashes(names: Sequence[str]) -> NDArray[np.uint32]:
    """The same in every process."""
    encoded = (name.encode(errors="surrogatepass") for name in names)
    return np.fromiter(map(zlib.crc32, encoded), np.uint32, len(names))


def _merged(few: Keys, many: Keys) -> Keys:
    return np.insert(many, np.searchsorted(many, few), few)


@njit(cache=True)  # type: ignore[untyped-decorator]
def _gather(text: Text, starts: NDArray[np.int64], rows: Indices) -> Text:
    begins, ends = starts[rows], starts[rows + 1]
    gathered, places = np.empty((ends - begins).sum(), np.uint8), np.cumsum(ends - begins)
    # A loop with no branches waits for many rows' memory at once.
    gathered[places - 1] = text[ends - 1]
    for row in range(len(rows)):
        for place in range(begins[row], ends[row] - 1):
            gathered[places[row] - ends[row] + place] = text[place]
    return gathered


@njit(cache=True)  # type: ignore[untyped-decorator]
def _latest(
    text: Text,
    starts: NDArray[np.int64],
    keys: tuple[Keys, Keys],
    sought: Text,
    lengths: Indices,
    crcs: Keys,
) -> Indices:
    found, ends = np.full(len(crcs), -1), np.cumsum(lengths)
    for some in keys:
        for at, place in enumerate(_last_up_to(some, crcs << _ROW_BITS | _ROW)):
            # This goes round again only where two ids share a hash.
            while found[at] < 0 <= place and some[place] >> _ROW_BITS == crcs[at]:
                row, place = np.intp(some[place] & _ROW), place - 1
                name = sought[ends[at] - lengths[at] : ends[at]]
                if np.array_equal(text[starts[row] : starts[row + 1] - 1], name):
                    found[at] = row
    return found


@njit  # type: ignore[untyped-decorator]
def _last_up_to(keys: Keys, bounds: Keys) -> Indices:
    """Binary searches in step, so that they wait for memory together. -1 where there is none."""
    places, span = np.full(len(bounds), -1), len(keys) + 1
    while span > 1:
        half = span // 2
        for at in range(len(bounds)):
            places[at] += half * (keys[places[at] + half] <= bounds[at])
        span -= half
    return places
