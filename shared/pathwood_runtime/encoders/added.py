"""The encoders that users added. Their files are blobs, so every process runs the same bytes."""

import hashlib
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from PIL.Image import Image

from pathwood.errors import FailedPrecondition, InvalidArgument, NotFound, quote
from pathwood.model_files import check_inside
from pathwood_learning.arrays import Vector
from pathwood_runtime.blobs import Blobs, encoder_file_key
from pathwood_runtime.catalog.schema import encoder_files, encoders
from pathwood_runtime.database import Database, Lookup
from pathwood_runtime.encoders import descriptors
from pathwood_runtime.encoders.encoder import Encoder, tidy_text
from pathwood_runtime.encoders.recipe import Recipe
from pathwood_runtime.scratch import Scratch

if TYPE_CHECKING:
    from pathwood_runtime.encoders.custom import OnnxModel

_LOADED_ENCODERS = 8
_REVISION_DIGITS = 7
_BY_NAME = Lookup(
    sa.select(*encoders.c["id", "name", "dimensions", "recipe", "checksum"]).where(
        encoders.c.name == sa.bindparam("name")
    )
)


class AddedEncoder(Encoder):
    def __init__(
        self,
        name: str,
        revision: int,
        dimensions: int,
        recipe: Recipe,
        load: Callable[[], "OnnxModel"],
    ) -> None:
        self.name = name
        self.revision = revision
        self.layout = {"embedding": dimensions, **descriptors.LAYOUT}
        self.shortest_side = max(256, 2 * max(recipe.preprocessing.before_crop))
        self.reads_text = recipe.text is not None
        self._load = lru_cache(1)(load)
        self._loading = threading.Lock()

    @property
    def fetched(self) -> bool:
        return True

    def fetch(self) -> None:
        """Its files came with it."""

    def encode(self, image: Image) -> dict[str, Vector]:
        return {"embedding": self._model().embed_image(image), **descriptors.describe(image)}

    def encode_text(self, text: str) -> Vector:
        if not self.reads_text:
            return super().encode_text(text)
        return self._model().embed_text(tidy_text(text))

    def _model(self) -> "OnnxModel":
        with self._loading:
            return self._load()


class AddedEncoders:
    def __init__(self, catalog: Database, blobs: Blobs, scratch: Scratch) -> None:
        self._catalog = catalog
        self._blobs = blobs
        self._scratch = scratch
        self._revived = lru_cache(_LOADED_ENCODERS)(self._revive)

    def find(self, name: str) -> Encoder | None:
        with self._catalog.read() as connection:
            rows = _BY_NAME.rows(connection, name=name)
        return self._revived(*rows[0]) if rows else None

    @contextmanager
    def laid_out(self, uploads: Mapping[str, str]) -> Iterator[tuple[Path, dict[str, str]]]:
        """A folder that holds these files and nothing else, and the checksum of each."""
        with self._scratch.folder() as folder:
            yield (
                folder,
                {path: self._copy(upload, folder, path) for path, upload in uploads.items()},
            )

    def _copy(self, upload: str, folder: Path, path: str) -> str:
        target = folder / check_inside(path, "the file")
        try:
            source = self._blobs.path(encoder_file_key(upload))
        except FileNotFoundError:
            raise NotFound(f"the upload of {quote(path)} is gone; send it again") from None
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise InvalidArgument(f"{quote(path)} clashes with another file; rename it") from None
        with target.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _revive(
        self, encoder_id: int, name: str, dimensions: int, stored: str, checksum: str
    ) -> Encoder:
        recipe = Recipe.model_validate_json(stored)
        load = partial(self._load, encoder_id, name, recipe)
        # From the content, so that an export fits any server with this model, and none without.
        revision = int(checksum[:_REVISION_DIGITS], 16) + 1
        return AddedEncoder(name, revision, dimensions, recipe, load)

    def _load(self, encoder_id: int, name: str, recipe: Recipe) -> "OnnxModel":
        from pathwood_runtime.encoders.custom import OnnxModel

        own = encoder_files.select().where(encoder_files.c.encoder_id == encoder_id)
        with self._catalog.read() as connection:
            files = connection.execute(own).all()
        try:
            with self.laid_out({file.path: file.blob for file in files}) as (folder, checksums):
                if checksums == {file.path: file.checksum for file in files}:
                    return OnnxModel.load(folder, checksums, recipe)
                cause = "its files are not those that were added"
        except NotFound:
            cause = "a file is missing"
        except InvalidArgument as error:
            # As it stands, this would be taken for the fault of the image being encoded.
            cause = str(error)
        raise FailedPrecondition(
            f"encoder {quote(name)} cannot be loaded: {cause}; restore the data folder's blobs"
        )
