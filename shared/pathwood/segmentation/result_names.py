"""What a batch's files are called, in a folder or in a ZIP file."""

import re
from collections import Counter
from collections.abc import Iterable

from pathwood import wire
from pathwood.segmentation.series import SUFFIX
from pathwood.v1 import segmentation_pb2 as pb

_OUTPUTS = wire.enum_names(pb.Output.DESCRIPTOR)
# File systems allow 255, and the output's name and format follow.
_NAME_BYTES = 220


class ResultNames:
    """Distinct relative paths that cannot leave their folder, also where case does not count."""

    def __init__(self, ids: Iterable[str]) -> None:
        bare = {each: SUFFIX.sub("", each) for each in ids}
        shared, taken = Counter(stem.casefold() for stem in bare.values()), set()
        self._stems: dict[str, str] = {}
        for name in sorted(bare):
            parts = (bare[name] if shared[bare[name].casefold()] == 1 else name).split("/")
            stem = "/".join(map(_safe_part, parts))
            self._stems[name], copy = stem, 1
            while self._stems[name].casefold() in taken:
                copy += 1
                self._stems[name] = f"{stem} ({copy})"
            taken.add(self._stems[name].casefold())

    def __contains__(self, image: str) -> bool:
        return image in self._stems

    def of(self, image: str, output: int, suffix: str) -> str:
        return f"{self._stems[image]}_{_OUTPUTS[output]}{suffix}"


def _safe_part(part: str) -> str:
    safe = re.sub(r'[\x00-\x1f\\:*?"<>|]|^\.|^$', "_", part)
    return safe.encode()[:_NAME_BYTES].decode(errors="ignore")
