import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pathwood
from tests.samples import ids_of
from tests.servers import ServerProcess, wait_until
from tests.squares import draw, load, save, taught, truth

pytestmark = pytest.mark.faults


def test_a_batch_survives_kill_9_of_the_worker(tmp_path):
    masks = {f"{n:02}": np.roll(np.tile(truth(), (4, 4)), n, axis=1) for n in range(30)}
    for stem, labels in masks.items():
        save(tmp_path / f"in/{stem}.png", draw(labels))
    with (
        ServerProcess(tmp_path, lease_seconds=2, worker_threads=1) as server,
        pathwood.Client(server.address) as client,
    ):
        segmenter, _ = taught(client, "squares")
        worker = server.worker()
        worker.suspend()
        batch = segmenter.predict_folder(tmp_path / "in")
        worker.resume()
        wait_until(lambda: batch.refresh().done)
        worker.kill()
        assert not batch.refresh().ended
        assert batch.wait(120).counts == {"added": len(masks)}
        assert sorted(ids_of(batch.outcomes())) == [f"{stem}.png" for stem in masks]
        assert len(batch.save(tmp_path / "out")) == len(masks)
    for stem, labels in masks.items():
        assert_array_equal(load(tmp_path / f"out/{stem}_labels.png"), labels)
