"""Item ids by row and rows by id, in 16 bytes beside the text: a tenth of what a dict takes."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pathwood_learning.arrays import Indices
from pathwood_services.index.columns import Growing, spans

Keys = NDArray[np.uint64]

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
        starts = self._starts.rows
        return (
            self._text.rows[spans(starts[rows], starts[rows + 1])]
            .tobytes()
            .decode()
            .split(_END)[:-1]
        )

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
        found, ends = np.full(len(names), -1), hashes(names).astype(np.uint64) << _ROW_BITS | _ROW
        for keys in self._keys:
            sought = np.flatnonzero(found < 0)
            places = np.searchsorted(keys, ends[sought])
            # A second turn is needed only where two ids share a hash.
            while len(keys) and len(sought):
                places -= 1
                alike = (places >= 0) & (keys[places] | _ROW == ends[sought])
                sought, places = sought[alike], places[alike]
                rows = (keys[places] & _ROW).astype(np.intp)
                pairs = zip(self.of(rows), sought.tolist(), strict=True)
                same = np.array([held == names[at] for held, at in pairs], bool)
                found[sought[same]] = rows[same]
                sought, places = sought[~same], places[~same]
        return found

    def by_luck(self, share: float) -> Indices:
        """The rows of about that share of the ids, chosen by their hashes."""
        bound = np.uint64(min(share * 2**32, 2**32 - 1)) << _ROW_BITS | _ROW
        lucky = [keys[: np.searchsorted(keys, bound)] for keys in self._keys]
        return (np.sort(np.concatenate(lucky)) & _ROW).astype(np.intp)


def hashes(names: Sequence[str]) -> NDArray[np.uint32]:
    """The same in every process."""
    encoded = (name.encode(errors="surrogatepass") for name in names)
    return np.fromiter(map(zlib.crc32, encoded), np.uint32, len(names))


def _merged(few: Keys, many: Keys) -> Keys:
    return np.insert(many, np.searchsorted(many, few), few)
