import errno
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from pathwood.errors import ResourceExhausted
from pathwood_runtime.imaging import disk_array
from pathwood_runtime.imaging.disk_array import DiskArray


@pytest.mark.parametrize(
    "index",
    [np.s_[...], np.s_[1], np.s_[:, 3:9, ::-2], np.s_[..., None, 4], np.s_[[0, 2]], np.s_[1, 2, 3]],
)
@pytest.mark.usefixtures("slab_size")
def test_it_is_indexed_like_an_array(tmp_path, noise, index):
    expected = np.zeros((4, 20, 30), np.float32)
    array = DiskArray.create(tmp_path / "a.npy", expected.shape, expected.dtype)
    for values in (7, noise(*expected[index].shape)):
        array[index] = expected[index] = values
        np.testing.assert_array_equal(array[index], expected[index], strict=True)
        np.testing.assert_array_equal(np.load(array.path), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reserves the space")
def test_a_full_disk_is_reported_and_leaves_no_file(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", refuse)
    with pytest.raises(ResourceExhausted, match="disk is full"):
        DiskArray.create(tmp_path / "a.npy", (100, 100), np.uint8)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of peak memory")
def test_a_slice_across_the_file_does_not_keep_it_resident(tmp_path, monkeypatch):
    def peak_megabytes():
        return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    monkeypatch.setattr(disk_array, "SLAB_BYTES", 1 << 20)
    array = DiskArray.create(tmp_path / "a.npy", (256, 512, 512), np.uint8)
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
    before = peak_megabytes()
    array[:, :, 7] = 1
    assert array[:, :, 7].all()
    assert peak_megabytes() - before < 20
