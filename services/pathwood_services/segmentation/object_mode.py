"""Object mode: each slice is one scene, worked on whole and at a bounded size."""

import math
from functools import cached_property

import cv2
import numpy as np

from pathwood import wire
from pathwood_services.segmentation.filters.pyramid import enlarge
from pathwood_services.segmentation.painting import Painting
from pathwood_services.segmentation.photo.scene import Scene
from pathwood_services.segmentation.specimen import Forests, Positions, Specimen, Verdict
from pathwood_services.segmentation.trees import lanes
from pathwood_services.segmentation.trees.forest import Forest
from pathwood_services.segmentation.trees.lanes import Codes
from pathwood_services.segmentation.windows import Window

_WORKING_PIXELS = 1_100_000
_BLOCK_CELLS = (1, 256, 256)


class ObjectSpecimen(Specimen):
    def samples(self, frame: int, block: Window, at: Positions) -> Codes:
        _, y, x = at
        step = self._steps[1]
        return self._features(frame, block.start[0])[:, y // step, x // step].T

    def judge(
        self,
        forests: Forests,
        painting: Painting,
        frame: int,
        window: Window,
        *,
        shares: bool,
        again: bool,
    ) -> Verdict:
        forest, z = forests[0], window.start[0]
        key = ("refined", self.key, forest.key, painting.numbers, frame, z)
        refined = self.cache.get(key, lambda: self._refine(forest, painting, frame, z))
        cells = window.widened(self._steps).coarsened(self._steps).overlap(self._cells(z))
        near = refined[:, None, *cells.slices[1:]]
        enlarged = np.array([enlarge(each, cells, self._steps, window) for each in near])
        winners = np.zeros(window.shape, np.uint8)
        most, second = np.zeros_like(winners), np.zeros_like(winners)
        for label, share in enumerate(enlarged):
            winners[share > most] = label
            most, second = np.maximum(most, share), np.maximum(second, np.minimum(most, share))
        return Verdict(winners, most - second, enlarged if shares else enlarged[:0])

    @cached_property
    def _steps(self) -> tuple[int, ...]:
        step = math.ceil(math.sqrt(math.prod(self.bounds.shape[1:]) / _WORKING_PIXELS))
        return 1, step, step

    def _cells(self, z: int) -> Window:
        return Window.of((1, *self.bounds.shape[1:]), (z, 0, 0)).coarsened(self._steps)

    def _scene(self, frame: int, z: int) -> Scene:
        def build() -> Scene:
            cells = self._cells(z)
            plane = np.empty((*cells.shape[1:], self.recipe.channels), np.float32)
            for part in cells.blocks(_BLOCK_CELLS):
                for channel in range(self.recipe.channels):
                    values = self.filled(frame, channel, part.refined(self._steps)).values[0]
                    small = cv2.resize(values, part.shape[:0:-1], interpolation=cv2.INTER_AREA)
                    plane[part.slices[1], part.slices[2], channel] = small
            return Scene(plane, self.recipe.colour)

        return self.cache.get(("scene", self.key, frame, z), build)

    def _features(self, frame: int, z: int) -> Codes:
        cells = self._cells(z)
        priors = self.priors(cells, self.bounds.coarsened(self._steps))
        return np.concatenate([self._scene(frame, z).features, *priors])

    def _refine(self, forest: Forest, painting: Painting, frame: int, z: int) -> Codes:
        cells, features = self._cells(z), self._features(frame, z)
        tiles = lanes.tile(features[:, None], len(features), cells.shape)
        votes = forest.vote(tiles, shares=True).shares
        ranks = np.zeros(256, np.uint8)
        ranks[forest.classes] = range(1, len(forest.classes) + 1)
        strokes = np.zeros(cells.shape[1:], np.uint8)
        for painted, block in painting.blocks:
            if (painted, block.start[0]) == (frame, z):
                labels = painting.labels(frame, block)
                y, x = np.nonzero(labels[0])
                step = self._steps[1]
                strokes[(y + block.start[1]) // step, (x + block.start[2]) // step] = ranks[
                    labels[0, y, x]
                ]
        shares = lanes.untile(votes)[:, *cells.within(cells)][:, 0]
        refined = self._scene(frame, z).refine(wire.unpack_shares(shares, 0), strokes)
        return np.asarray(np.rint(255 * refined), np.uint8)
