"""What classes are called, and their colours."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pathwood import rules
from pathwood.errors import InvalidArgument, quote
from pathwood_services.segmentation.objects.overlay import PALETTE, Pixels

_NAME_CHARACTERS = 100
_COLOUR = re.compile("#[0-9a-f]{6}")


class Style(NamedTuple):
    label: int
    name: str = ""
    colour: str = ""

    def checked(self) -> Self:
        """With its colour filled in."""
        label, name = rules.check_class(self.label), " ".join(self.name.split())
        if len(name) > _NAME_CHARACTERS or rules.NOT_TEXT.search(name):
            raise InvalidArgument(
                f"class {label} cannot be called {quote(name)}; give up to {_NAME_CHARACTERS} "
                "characters, with no control characters"
            )
        colour = self.colour.lower() or hex_colour(PALETTE[label - 1])
        if not _COLOUR.fullmatch(colour):
            raise InvalidArgument(
                f'class {label} has the colour {quote(self.colour)}; give one like "#56b4e9"'
            )
        return self._replace(name=name, colour=colour)


@dataclass(frozen=True)
class Legend:
    styles: tuple[Style, ...] = ()
    """Those that were given, by rising label."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls().changed(Style(*each) for each in json.loads(text))

    def to_json(self) -> str:
        return json.dumps(self.styles)

    def changed(self, styles: Iterable[Style]) -> Self:
        """A style with neither a name nor a colour removes that of its class."""
        by_label = {each.label: each for each in (*self.styles, *styles)}
        kept = (each.checked() for each in by_label.values() if each.name or each.colour)
        return type(self)(tuple(sorted(kept)))

    def style(self, label: int) -> Style:
        return next((each for each in self.styles if each.label == label), Style(label).checked())

    @property
    def names(self) -> dict[int, str]:
        return {each.label: each.name for each in self.styles if each.name}

    @property
    def palette(self) -> Pixels:
        """`PALETTE`, with the colours that were given."""
        palette = PALETTE.copy()
        for each in self.styles:
            palette[each.label - 1] = np.frombuffer(bytes.fromhex(each.colour[1:]), np.uint8)
        return palette


def hex_colour(rgb: Iterable[float]) -> str:
    return "#" + bytes(map(int, rgb)).hex()
