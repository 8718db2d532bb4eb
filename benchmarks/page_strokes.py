"""From a stroke in the web page to the new overlay on the screen, beside the Python client."""

import shutil
from pathlib import Path

import numpy as np
from harness import Server, fresh_server, make_parser, print_table, timed
from playwright.sync_api import Page, expect, sync_playwright
from scipy import ndimage
from segmentation import mosaic, seeded_strokes

_STROKES = 20
_LENGTH = 15
_WINDOW = {"width": 1920, "height": 1200}

# In milliseconds since the button was released. A task after an animation frame follows its paint.
_TIME_NEXT_STROKE = """stage => { window.timing = (async () => {
    performance.clearResourceTimings();
    const release = await new Promise(done =>
        addEventListener("pointerup", done, {once: true, capture: true}));
    await new Promise(done => new MutationObserver((_, observer) => {
        if (stage.ariaBusy === "false") done(observer.disconnect());
    }).observe(stage, {attributeFilter: ["aria-busy"]}));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const painted = performance.now();
    const end = call => performance.getEntriesByType("resource")
        .find(({name}) => name.endsWith(call)).responseEnd;
    return [end("/strokes"), end("/tile"), painted].map(moment => moment - release.timeStamp);
})() }"""


def short_lines(truth: np.ndarray, seed: int) -> list[tuple[list[tuple[int, int]], int]]:
    """Along rows, each within one class, and the classes in turn."""
    random, lines = np.random.default_rng(seed), []
    for label in (1, 2) * (_STROKES // 2):
        middles = ndimage.binary_erosion(truth == label, np.ones((1, _LENGTH)))
        y, x = random.choice(np.argwhere(middles)).tolist()
        lines.append(([(x - _LENGTH // 2, y), (x + _LENGTH // 2, y)], label))
    return lines


def compare(server: Server, page: Page, data: Path, first: int) -> list[object]:
    image = np.dstack([mosaic(data / "images", first)] * 3)
    truth = (mosaic(data / "truth", first) == 0).astype(np.uint8) + 1
    shown, twin = (server.client.create_segmenter(name).add_image(image) for name in "ab")
    for canvas in (shown, twin):
        canvas.scribble(seeded_strokes(truth, first)[0])
    page.goto(f"{server.url}/#/segment/a")
    stage = page.get_by_role("application")
    page.get_by_title("Zoom to 100%").click()
    page.get_by_role("slider", name="Size").fill("0")
    expect(stage).to_have_attribute("aria-busy", "false", timeout=60_000)
    box = stage.bounding_box()
    assert box
    assert min(box["width"], box["height"]) >= len(truth), "the whole image must be in view"
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    in_browser, in_python = [], []
    for points, label in short_lines(truth, first):
        start, end = (middle - len(truth) / 2 + np.add(points, 0.5)).tolist()
        page.keyboard.press(str(label))
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=5)
        stage.evaluate(_TIME_NEXT_STROKE)
        page.mouse.up()
        in_browser.append(page.evaluate("window.timing"))
        # The page fetches its strokes again after a pause, which must not slow the client.
        page.wait_for_timeout(800)
        in_python.append(1000 * timed(lambda *line: twin.draw(*line, 0).mask, points, label)[0])
    assert np.array_equal(shown.labels, twin.labels), "the two were not given the same strokes"
    times = [*np.transpose(in_browser), in_python]
    return [
        f"{first} to {first + 3}",
        *(f"{np.median(each):.0f} ({np.percentile(each, 95):.0f})" for each in times),
        f"{np.median(times[2]) / np.median(in_python):.2f}×",
    ]


def main() -> None:
    data = make_parser(__doc__).parse_args().data / "isbi2012"

    def row(first: int) -> list[object]:
        with fresh_server() as server, browser.new_page(viewport=_WINDOW) as page:
            return compare(server, page, data, first)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print_table(
            "Milliseconds from a stroke at 1024 × 1024: median (95th percentile)",
            ["Slices", "Stored", "Mask received", "Overlay painted", "Python's mask", "Ratio"],
            map(row, (0, 16, 24)),
        )


if __name__ == "__main__":
    main()
