"""A contact sheet: one row of a search's ranking for each round."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from pathwood import Collection, Hit
from pathwood_services.evaluation.user import SimulatedUser

_TILE, _GAP, _BAR, _MARGIN, _TITLE = 72, 4, 5, 110, 40
_COLUMNS = 20
_RIGHT, _WRONG, _INK = "#1a9850", "#d73027", "#222222"


def contact_sheet(
    collection: Collection, user: SimulatedUser, rankings: Sequence[Sequence[Hit]]
) -> Image.Image:
    """Each row shows places spread evenly over a ranking, from the first to the last."""
    wanted = user.query.wanted
    step = max(1, len(wanted) // _COLUMNS)
    columns = len(range(0, len(wanted), step))
    row_height = _TILE + _BAR + 3 * _GAP
    sheet = Image.new(
        "RGB", (_MARGIN + columns * (_TILE + _GAP), _TITLE + len(rankings) * row_height), "white"
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    title = f"The first {len(wanted)} places, in steps of {step}. "
    title += "The query is first; green is what the user wants."
    pen.text((_MARGIN, 12), title, _INK, font)
    for number, ranking in enumerate(rankings):
        top = _TITLE + number * row_height
        precision = user.precision(ranking)
        pen.text((10, top + 16), f"Round {number}\n{precision:.0%} right", _INK, font)
        for column, hit in enumerate(ranking[::step]):
            left = _MARGIN + column * (_TILE + _GAP)
            sheet.paste(
                ImageOps.fit(Image.open(io.BytesIO(collection.image(hit))), (_TILE, _TILE)),
                (left, top),
            )
            bar = (left, top + _TILE, left + _TILE - 1, top + _TILE + _BAR)
            pen.rectangle(bar, _RIGHT if hit.id in wanted else _WRONG)
    return sheet
