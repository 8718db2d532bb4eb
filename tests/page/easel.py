"""The Segment screen's viewer as a person has it: what is on screen, and a mouse to paint with."""

import base64

import numpy as np
from playwright.sync_api import expect
from scipy import ndimage

LAYERS = ("image", "overlay", "strokes")
_READ = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return [canvas.height, canvas.width, new Uint8Array(data.buffer).toBase64()];
}"""


class Easel:
    """It finds the image by looking at the screen, and knows nothing of the page's camera."""

    def __init__(self, page, shape):
        self.page, self.shape = page, shape
        self.stage = page.get_by_role("application", name="Image")
        self.look()

    def settle(self):
        # A turn of the wheel arrives with the next frame.
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        expect(self.stage).to_have_attribute("aria-busy", "false", timeout=30_000)

    def look(self):
        """Note where the image lies, while all of it is on screen."""
        rows, columns = ndimage.find_objects(self.screen("image")[..., 3] // 255)[0]
        self._corner = np.array([columns.start, rows.start])
        self.scale = (np.array([columns.stop, rows.stop]) - self._corner) / self.shape[::-1]

    def screen(self, layer):
        """A layer's RGBA, once it has caught up."""
        self.settle()
        height, width, data = self.stage.locator("canvas").nth(LAYERS.index(layer)).evaluate(_READ)
        return np.frombuffer(base64.b64decode(data), np.uint8).reshape(height, width, 4)

    def seen(self, layer):
        """A layer's RGBA at the centre of each of the image's pixels."""
        x, y = (
            (start + scale * (np.arange(length) + 0.5)).astype(int)
            for start, scale, length in zip(self._corner, self.scale, self.shape[::-1], strict=True)
        )
        return self.screen(layer)[np.ix_(y, x)]

    def tinted(self, colour, layer="overlay"):
        return (self.seen(layer) == (*bytes.fromhex(colour[1:]), 255)).all(axis=-1)

    def on_page(self, point):
        """Of an (x, y) pixel of the image."""
        return self._from_stage(self._corner + self.scale * np.add(point, 0.5))

    def find(self, rgb):
        """The middle of what has this colour in the image, on the page."""
        y, x = np.nonzero((self.screen("image") == (*rgb, 255)).all(axis=-1))
        return self._from_stage((x.mean() + 0.5, y.mean() + 0.5))

    def drag(self, *points):
        mouse, places = self.page.mouse, [self.on_page(each) for each in points]
        mouse.move(*places[0])
        mouse.down()
        for place in places[1:]:
            mouse.move(*place)
        mouse.up()

    def _from_stage(self, place):
        box = self.stage.bounding_box()
        return float(box["x"] + place[0]), float(box["y"] + place[1])
