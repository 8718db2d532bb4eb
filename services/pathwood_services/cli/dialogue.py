"""A session in a terminal. All of it goes to standard error, which leaves the output for --json."""

import io
import re
import sys
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from rich.color import Color
from rich.columns import Columns
from rich.console import Console
from rich.style import Style
from rich.text import Text

from pathwood import Collection, Hit, InvalidArgument, Page, PathwoodError, Session
from pathwood_services.cli.output import hit_lines, leanings

_HELP = """\
  1 3 5-7       these are relevant, and the other numbered images are not
  none          none of the numbered images is relevant
  +1 -2 4=0.5   mark just these: relevant, irrelevant, and graded from -1 to 1
  +a -b         answer the lettered tags; they can join any of the above
  words TEXT    add words to the query
  top [N]       show the whole ranking so far
  undo, help, quit"""
# In cells, each of which shows two pixels, one above the other.
_PICTURE_WIDTH, _PICTURE_HEIGHT = 22, 8
_TOKEN = re.compile(
    r"(?P<sign>[+-]?)(?P<name>\d+|[a-z])(?:-(?P<last>\d+)|=(?P<grade>-?\d*\.?\d+))?"
)


def converse(collection: Collection, session: Session) -> None:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    console.print(_HELP, style="dim")
    _show(console, collection, session)
    while True:
        console.print("> ", end="")
        line = sys.stdin.readline()
        command, _, rest = line.strip().partition(" ")
        if not line or command.lower() in ("q", "quit", "exit"):
            return
        try:
            if _obey(console, session, command.lower(), rest.strip()):
                _show(console, collection, session)
        except PathwoodError as error:
            console.print(str(error), style="red")


def read_marks(line: str, page: Page) -> dict[str, Any]:
    """The arguments of `Session.mark` for a line of answers to this page."""
    items = {str(number): hit.id for number, hit in enumerate(page.to_judge, 1)}
    tags = dict(zip(ascii_lowercase, page.tags_to_judge, strict=False))
    tokens = line.lower().replace(",", " ").split()
    judges_all = "none" in tokens
    grades: dict[str, float] = {}
    for token in (each for each in tokens if each != "none"):
        parts = _TOKEN.fullmatch(token)
        if not parts or not {parts["name"], parts["last"] or parts["name"]} <= {*items, *tags}:
            raise InvalidArgument(f"{token} is not on this page; type help to see what can be said")
        names = [parts["name"]]
        if parts["last"] and parts["name"] in items:
            low, high = sorted([int(parts["name"]), int(parts["last"])])
            names = [str(number) for number in range(low, high + 1)]
        grade = float(parts["grade"] or f"{parts['sign']}1")
        judges_all |= names[0] in items and not parts["sign"] and not parts["grade"]
        for name in names:
            if grades.setdefault(name, grade) != grade:
                raise InvalidArgument(f"{name} is marked in two ways; keep one")
    if judges_all:
        grades = dict.fromkeys(items, -1.0) | grades
    return {
        "grades": {items[name]: grade for name, grade in grades.items() if name in items},
        "relevant_tags": [tag for name, tag in tags.items() if grades.get(name, 0) > 0],
        "irrelevant_tags": [tag for name, tag in tags.items() if grades.get(name, 0) < 0],
    }


def _obey(console: Console, session: Session, command: str, rest: str) -> bool:
    """Carry out one line, and say whether the page changed."""
    match command:
        case "" | "help" | "?":
            console.print(_HELP, style="dim")
            return False
        case "top":
            console.print(
                "\n".join(hit_lines(session.ranking(int(rest) if rest.isdecimal() else 20)))
            )
            return False
        case "undo":
            session.undo()
        case "words":
            session.mark(text=rest)
        case _:
            session.mark(**read_marks(f"{command} {rest}", session.page))
    return True


def _show(console: Console, collection: Collection, session: Session) -> None:
    page = session.page
    console.rule(Text(f"Round {session.round}, leaning on {leanings(page)}"))
    if page.results != page.to_judge:
        console.print("Best so far", style="bold")
        console.print(
            _gallery(
                console, collection, page.results, [f"{hit.score:.2f}" for hit in page.results]
            )
        )
    console.print(
        "Which of these are relevant?" if page.to_judge else "Nothing is left to judge.",
        style="bold",
    )
    console.print(
        _gallery(
            console, collection, page.to_judge, [f"[{n + 1}]" for n in range(len(page.to_judge))]
        )
    )
    if page.tags_to_judge:
        lettered = zip(ascii_lowercase, page.tags_to_judge, strict=False)
        console.print(
            "And these tags?  " + "  ".join(f"[{letter}] {tag}" for letter, tag in lettered)
        )


def _gallery(
    console: Console, collection: Collection, hits: Sequence[Hit], labels: Sequence[str]
) -> Columns | Text:
    captions = [f"{label} {hit.id}" for label, hit in zip(labels, hits, strict=True)]
    if not collection.encoder or console.color_system not in ("256", "truecolor"):
        return Text("\n".join(captions))
    tiles = []
    for hit, label, caption in zip(hits, labels, captions, strict=True):
        if len(caption) > _PICTURE_WIDTH:
            caption = f"{label} …{hit.id[len(label) + 2 - _PICTURE_WIDTH :]}"
        tiles.append(_picture(collection, hit).append(caption))
    return Columns(tiles, width=_PICTURE_WIDTH)


def _picture(collection: Collection, hit: Hit) -> Text:
    try:
        preview = Image.open(io.BytesIO(collection.image(hit))).convert("RGB")
    except PathwoodError:
        return Text("\n" * _PICTURE_HEIGHT)
    pixels = np.asarray(ImageOps.pad(preview, (_PICTURE_WIDTH, 2 * _PICTURE_HEIGHT))).tolist()
    picture = Text()
    for upper, lower in zip(pixels[::2], pixels[1::2], strict=True):
        for above, below in zip(upper, lower, strict=True):
            picture.append("▀", Style(color=Color.from_rgb(*above), bgcolor=Color.from_rgb(*below)))
        picture.append("\n")
    return picture
