from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import pathwood
from tests.servers import ServerProcess, wait_until
from tests.services.segmentation.fields import cells, fluorescence, strokes

pytestmark = pytest.mark.faults


def test_every_acknowledged_stroke_and_the_mask_survive_kill_9(tmp_path):
    with (
        ServerProcess(tmp_path, "--no-worker") as server,
        pathwood.Client(server.address) as client,
    ):
        canvas = client.create_segmenter("cells").add_image(fluorescence(cells()))
        canvas.scribble(strokes(cells()))
        acknowledged = []

        def paint():
            with suppress(pathwood.Unavailable):
                while True:
                    y, x = divmod(len(acknowledged), canvas.shape[1])
                    # It returns on the receipt, while the server is still learning.
                    canvas.draw([(x, y)], 3, 0, wait=False)
                    acknowledged.append((y, x))

        for kills in (1, 2):
            with ThreadPoolExecutor() as pool:
                goal, painter = len(acknowledged) + 10, pool.submit(paint)
                try:
                    wait_until(lambda goal=goal: len(acknowledged) >= goal)
                finally:
                    server.kill()
                painter.result()
            server.start()
            labels = canvas.labels
            assert all(labels[at] == 3 for at in acknowledged)
            # Each kill may catch one stroke that was stored but not yet acknowledged.
            assert 0 <= canvas.refresh().strokes - 1 - len(acknowledged) <= kills
        mask = canvas.segment().mask
        server.kill()
        server.start()
        np.testing.assert_array_equal(canvas.segment().mask, mask)
