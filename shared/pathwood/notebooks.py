"""Results as a grid of thumbnails, for the `_repr_html_` that notebooks call."""

import base64
import html
import itertools
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pathwood import wire
from pathwood.connection import Connection
from pathwood.errors import NotFound, PathwoodError
from pathwood.v1 import index_pb2

_MOST_TILES = 60
_MOST_TAGS = 6
_MOST_CHARACTERS = 80
_SIDE = 128
_SECONDS = 5

_GRID = "display:flex;flex-wrap:wrap;gap:12px;margin:4px 0 12px"
_TILE = f"width:{_SIDE}px;font-size:12px;line-height:1.35;overflow-wrap:anywhere"
_PICTURE = f"width:{_SIDE}px;height:{_SIDE}px;margin:0 0 4px;object-fit:contain;background:#8882"
_FAINT = "opacity:.7"


class Origin(NamedTuple):
    """Where results came from, and so where their pictures are."""

    connection: Connection
    collection: str


class Section(NamedTuple):
    title: str
    tiles: Sequence[tuple[str, float | None]]
    """An id, and its score if it has one."""


@dataclass
class _Details:
    tags: dict[str, Sequence[str]] = field(default_factory=dict)
    thumbnails: dict[str, bytes] = field(default_factory=dict)
    problem: str = ""


def gallery(origin: Origin, sections: Sequence[Section], footnote: str = "") -> str:
    """Shows `_MOST_TILES` at most, shared out among the sections."""
    shown = sections[:_MOST_TILES]
    each = _MOST_TILES // max(len(shown), 1)
    details = _fetch(origin, [name for _, tiles in shown for name, _ in tiles[:each]])
    parts = []
    for title, tiles in shown:
        cells = "".join(_tile(name, score, details) for name, score in tiles[:each])
        count = f"{each} of {len(tiles):,}" if len(tiles) > each else len(tiles)
        parts.append(
            f'<div><b>{_text(title)}</b> <span style="{_FAINT}">{count}</span></div>'
            f'<div style="{_GRID}">{cells}</div>'
        )
    left_out = len(sections) - len(shown)
    notes = filter(
        None, (f"{left_out:,} more groups" if left_out else "", footnote, details.problem)
    )
    parts += [f'<div style="{_FAINT}">{_text(note, 400)}</div>' for note in notes]
    # Without these classes, Jupyter would typeset the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _fetch(origin: Origin, ids: Sequence[str]) -> _Details:
    """Over a connection of its own, since the client's may be closed, or belong to a loop."""
    details, deadline = _Details(), time.monotonic() + _SECONDS
    if not ids:
        return details
    request = index_pb2.ListItemsRequest(
        collection=origin.collection,
        filter=wire.pack_struct({"$id": {"$in": ids}}, "the ids"),
        page_size=len(ids),
    )
    try:
        with closing(origin.connection.another(timeout=_SECONDS)) as connection:
            items = connection.index.ListItems(request).items.items
            details.tags = {item.id: item.tags for item in items}
            pictured = (item.id for item in items if item.checksum)
            for name in itertools.takewhile(lambda _: time.monotonic() < deadline, pictured):
                with suppress(NotFound):
                    details.thumbnails[name] = connection.image(origin.collection, name, _SIDE)
    except PathwoodError as error:
        details.problem = f"No pictures or tags: {error}"
    return details


def _tile(name: str, score: float | None, details: _Details) -> str:
    picture = ""
    if thumbnail := details.thumbnails.get(name):
        source = f"data:image/jpeg;base64,{base64.b64encode(thumbnail).decode()}"
        picture = f'<img alt="" src="{source}" style="{_PICTURE}">'
    elif details.thumbnails:
        picture = f'<div style="{_PICTURE}"></div>'
    lines = [f"<div>{_text(name)}</div>"]
    if score is not None:
        lines.append(f"<div><b>{score:.3f}</b></div>")
    if tags := details.tags.get(name):
        lines.append(f'<div style="{_FAINT}">{_text(_listed(tags))}</div>')
    return f'<div style="{_TILE}">{picture}{"".join(lines)}</div>'


def _listed(tags: Sequence[str]) -> str:
    more = f" +{len(tags) - _MOST_TAGS}" if len(tags) > _MOST_TAGS else ""
    return ", ".join(tags[:_MOST_TAGS]) + more


def _text(text: str, most: int = _MOST_CHARACTERS) -> str:
    """Cut in the middle, since paths differ at their ends."""
    return html.escape(text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}")
