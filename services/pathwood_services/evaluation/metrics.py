"""Scores for one ranking."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Self

from pathwood import InvalidArgument
from pathwood.errors import quote


@dataclass(frozen=True)
class Metric:
    """The share of a ranking's first places that hold wanted items. Empty places are misses."""

    places: int | None = None
    """With None, as many as there are wanted items, which makes it R-precision."""
    unmarked_only: bool = False

    @classmethod
    def parse(cls, name: str) -> Self:
        if name == "r-precision":
            return cls()
        if found := re.fullmatch(r"(precision|unmarked)@([1-9][0-9]{0,5})", name):
            return cls(int(found[2]), unmarked_only=found[1] == "unmarked")
        raise InvalidArgument(
            f"there is no metric {quote(name)}; choose r-precision, precision@K or unmarked@K"
        )

    def __str__(self) -> str:
        if self.places is None:
            return "R-precision"
        return f"Precision in the top {self.places}{' unmarked' if self.unmarked_only else ''}"

    def depth(self, wanted: Set[str]) -> int:
        return self.places or len(wanted)

    def score(self, accepted: Sequence[str], unmarked: Sequence[str], wanted: Set[str]) -> float:
        """`accepted` is the example and the items marked relevant, which come first."""
        ranking = unmarked if self.unmarked_only else [*accepted, *unmarked]
        depth = self.depth(wanted)
        return len(wanted & set(ranking[:depth])) / depth


R_PRECISION = Metric()
