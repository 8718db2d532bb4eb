"""The checks behind `pathwood doctor`. Each does the real thing on a small scale."""

import importlib.metadata
import platform
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

import pathwood
from pathwood.connection import SERVICES
from pathwood_runtime.settings import Settings, load_settings
from pathwood_services.cli.options import connect

_LOW_DISK_BYTES = 1 << 30
_TRIAL_SECONDS = 60


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "note", "failed"]
    name: str
    detail: str


class _Note(Exception):
    """Worth knowing, and no fault of the installation."""


def run_checks(data_dir: Path | None, address: str) -> list[Finding]:
    settings = load_settings(data_dir=data_dir)
    checks: dict[str, Callable[[], str]] = {
        "version": _version,
        "data folder": lambda: _folder(settings.data_dir),
        "model folder": lambda: _folder(settings.model_dir),
        "encoders": lambda: _encoders(settings),
        "trial run": lambda: _trial_run(settings),
        "server": lambda: _server(address),
    }
    return [_run(name, check) for name, check in checks.items()]


def _run(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding("ok", name, check())
    except _Note as note:
        return Finding("note", name, str(note))
    except Exception as error:  # A broken installation can fail in any way.
        return Finding("failed", name, f"{type(error).__name__}: {error}")


def _version() -> str:
    release = importlib.metadata.version("pathwood")
    return f"Pathwood {release}, Python {platform.python_version()}, {platform.platform()}"


def _folder(folder: Path) -> str:
    folder = folder.resolve()
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    with tempfile.TemporaryFile(dir=existing):
        free = shutil.disk_usage(existing).free
    detail = f"{folder} is writable, with {free / 1e9:.1f} GB free"
    if free < _LOW_DISK_BYTES:
        raise _Note(detail)
    return detail


def _encoders(settings: Settings) -> str:
    from pathwood_runtime.encoders import DEFAULT_ENCODER, ENCODER_NAMES, Encoders

    encoders = Encoders(settings.model_dir)
    working = [name for name in ENCODER_NAMES if encoders.get(name).fetched]
    for name in working:
        encoders.get(name).encode(_picture(0))
    detail = f"working: {', '.join(working)}"
    if DEFAULT_ENCODER not in working:
        raise _Note(f"{detail}; {DEFAULT_ENCODER} downloads on first use, or with `pathwood fetch`")
    return detail


def _trial_run(settings: Settings) -> str:
    from pathwood_services.cli.scratch import scratch_server

    with tempfile.TemporaryDirectory() as scratch, scratch_server(settings) as client:
        for number in range(4):
            _picture(number).save(Path(scratch, f"{number}.jpg"))
        trial = client.create_collection("trial", encoder="classic")
        if failures := trial.ingest(scratch).wait(_TRIAL_SECONDS).failures:
            raise RuntimeError(failures[0].message)
        for method in ("auto", "opf", "harmonic"):
            trial.start_session(item="0.jpg", method=method).mark(irrelevant=["3.jpg"])
    return f"{', '.join(SERVICES)} and a worker ingested and ranked images in a scratch folder"


def _server(address: str) -> str:
    with connect(address, timeout=5) as client:
        try:
            return f"{address} answers, and has {len(client.collections())} collections"
        except pathwood.Unavailable:
            raise _Note(f"nothing answers at {address}; start it with `pathwood serve`") from None


def _picture(number: int) -> Image.Image:
    return Image.radial_gradient("L").crop((20 * number, 0, 200, 200)).convert("RGB")
