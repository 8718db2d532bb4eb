import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.servers import ServerProcess

pytestmark = [
    pytest.mark.faults,
    pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc"),
]

INGEST = """
import sys, pathwood
with pathwood.Client(sys.argv[1]) as client:
    client.create_collection(sys.argv[2], encoder="classic").ingest(sys.argv[2]).wait()
print(open("/proc/self/status").read())
"""


def peak_megabytes(status):
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def test_memory_stays_flat_as_the_folder_grows(tmp_path):
    ramp = np.linspace(0, 255, 512 * 512 * 3).reshape(512, 512, 3)
    Image.fromarray(ramp.astype(np.uint8)).save(tmp_path / "photo.bmp")
    peaks = []
    with ServerProcess(tmp_path, worker_threads=2, threads=2) as server:
        # The second folder holds 600 MB more than the first.
        for folder, count in (("small", 200), ("large", 1000)):
            (tmp_path / folder).mkdir()
            for number in range(count):
                (tmp_path / folder / f"{number}.bmp").hardlink_to(tmp_path / "photo.bmp")
            command = [sys.executable, "-c", INGEST, server.address, folder]
            statuses = [
                subprocess.check_output(command, cwd=tmp_path, text=True),
                Path(f"/proc/{server.process.pid}/status").read_text(),
                Path(f"/proc/{server.worker().pid}/status").read_text(),
            ]
            peaks.append(list(map(peak_megabytes, statuses)))
    assert (np.diff(peaks, axis=0) < 150).all(), f"client, server and worker, in MB: {peaks}"
