"""From a click in the web page to the new grid on the screen, timed in Chromium."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np
from harness import make_parser, print_table, serving
from playwright.sync_api import Locator, Page, sync_playwright

from pathwood.tables import read_labels

_ROUNDS = 5
_WINDOW = {"width": 1440, "height": 900}

# Each moment is in milliseconds since the click. A task after an animation frame follows its paint.
_TIME_NEXT_CLICK = """status => { window.timing = (async () => {
    const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    performance.clearResourceTimings();
    const click = await new Promise(done =>
        addEventListener("click", done, {once: true, capture: true}));
    await new Promise(done => new MutationObserver((_, observer) => {
        if (document.querySelector(".round-bar")?.textContent.includes(status)) {
            observer.disconnect();
            done();
        }
    }).observe(document.body, {subtree: true, childList: true, characterData: true}));
    await painted();
    const grid = performance.now();
    const inView = [...document.querySelectorAll(".tile img")]
        .filter(image => image.getBoundingClientRect().top < innerHeight);
    await Promise.all(inView.map(image => image.decode()));
    await painted();
    const pictures = performance.now();
    const call = performance.getEntriesByType("resource")
        .find(({name}) => /(sessions|marks)$/.test(name));
    return [call.responseEnd, grid, pictures].map(moment => moment - click.timeStamp);
})() }"""


def timed_click(page: Page, control: Locator, status: str) -> list[float]:
    # People look before they click, so nothing is still loading when they do.
    page.wait_for_timeout(500)
    page.evaluate(_TIME_NEXT_CLICK, status)
    control.click()
    return page.evaluate("window.timing")


def search(
    page: Page, start: str, item: str, classes: dict[str, str]
) -> Iterator[tuple[str, list[float]]]:
    """One search, whose questions are answered by class."""
    page.goto(f"{start}?item={item}")
    yield "Find similar", timed_click(page, page.get_by_text("Find similar"), "No marks yet")
    wanted = classes[PurePosixPath(item).stem]
    for played in range(1, _ROUNDS + 1):
        for tile in page.locator(".questions .tile").all():
            alike = classes[PurePosixPath(tile.get_attribute("data-id") or "").stem] == wanted
            tile.get_by_label("Yes" if alike else "No", exact=True).click()
        update = page.get_by_role("button", name="Update results")
        yield "Update results", timed_click(page, update, f"After {played} round")


def main() -> None:
    arguments = make_parser(__doc__, queries=20).parse_args()
    folder = arguments.data / "clothing"
    classes = read_labels(folder / "classes.csv")
    times = defaultdict(list)
    with serving(arguments.work) as server, sync_playwright() as playwright:
        collection, _ = server.labelled(folder)
        ids = [item.id for item in collection.items()]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        start = f"{server.url}/#/collections/{collection.name}"
        for item in np.random.default_rng(arguments.seed).choice(ids, arguments.queries, False):
            # A page of its own starts with no picture in its cache.
            with browser.new_page(viewport=_WINDOW) as page:
                for click, moments in search(page, start, item, classes):
                    times[click].append(moments)
    print_table(
        f"Milliseconds from a click on {len(ids):,} photos: median (95th percentile)",
        ["Click", "Clicks", "Reply received", "Grid painted", "Every picture in view painted"],
        ([click, len(rows), *map(summarise, np.transpose(rows))] for click, rows in times.items()),
    )


def summarise(times: np.ndarray) -> str:
    return f"{np.median(times):.0f} ({np.percentile(times, 95):.0f})"


if __name__ == "__main__":
    main()
