"""The demo's steps."""

import tempfile
from pathlib import Path

import numpy as np

from pathwood import Collection, Hit, InvalidArgument
from pathwood.errors import quote
from pathwood_runtime.settings import load_settings
from pathwood_services.cli.demo.drawings import draw_all
from pathwood_services.cli.demo.photos import sample_photos
from pathwood_services.cli.demo.sheet import contact_sheet
from pathwood_services.cli.output import Output, progress_bar, table
from pathwood_services.cli.scratch import scratch_server
from pathwood_services.evaluation.truth import Truth
from pathwood_services.evaluation.user import SimulatedUser

_SEARCHES = 12
_ROUNDS = 5


def run_demo(output: Output, photos: Path | None, encoder: str, sheet: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="pathwood-") as scratch:
        folder, settings = Path(scratch), load_settings()
        classes = (
            sample_photos(photos, folder, settings.max_image_pixels, output.note)
            if photos
            else draw_all(folder)
        )
        output.note(f"Starting the services, and ingesting {len(classes)} images with {encoder}")
        with scratch_server(settings) as client:
            collection = client.create_collection("demo", encoder=encoder)
            with progress_bar("ingest") as show:
                collection.ingest(folder, progress=show).wait(progress=show)
            truth = Truth.read(collection, classes)
            users = [SimulatedUser(truth, query) for query in truth.queries(_SEARCHES)]
            searches = [_search(collection, user) for user in users]
            precisions = np.array(
                [
                    [user.precision(ranking) for ranking in rankings]
                    for user, rankings in zip(users, searches, strict=True)
                ]
            )
            typical = int(np.argsort(precisions[:, 0], kind="stable")[len(users) // 2])
            picture = contact_sheet(collection, users[typical], searches[typical])
    try:
        sheet.parent.mkdir(parents=True, exist_ok=True)
        picture.save(sheet, quality=90)
    except (OSError, ValueError) as error:
        raise InvalidArgument(f"cannot write {quote(sheet)}: {error}") from None
    means = precisions.mean(axis=0).tolist()
    rows = [
        [number, 10 * number, f"{mean:.2f}", "#" * round(40 * mean)]
        for number, mean in enumerate(means)
    ]
    output.result(
        {"precision": means, "sheet": sheet},
        [
            f"Mean of {len(users)} searches, in as many places as the wanted class has items:",
            *table([["round", "marks", "precision", ""], *rows]),
            f"Contact sheet of the search with the median start: {sheet}",
        ],
    )


def _search(collection: Collection, user: SimulatedUser) -> list[list[Hit]]:
    """The ranking before any marks, and after each round of them."""
    query = user.query
    session = collection.start_session(item=query.item)
    rankings = [session.ranking(len(query.wanted))]
    for _ in range(_ROUNDS):
        session.mark(**user.judge(session.page.to_judge))
        rankings.append(session.ranking(len(query.wanted)))
    return rankings
