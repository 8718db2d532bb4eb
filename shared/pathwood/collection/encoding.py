"""Naming and changing a collection's encoder."""

from collections.abc import Mapping

from pathwood import encoders
from pathwood.collection.handle import Handle
from pathwood.inputs import (
    ImageLike,
)
from pathwood.job import Job
from pathwood.v1 import encoders_pb2


class Encoding(Handle):
    def name_encoder(
        self, encoder: str, samples: "Mapping[str, ImageLike]", *, min_cosine: float | None = None
    ) -> dict[str, float]:
        """Say which encoder made the stored vectors, so that images and words can be given too.

        `samples` has the images of a few items, by id. Each must give its stored vector, to a
        cosine of `min_cosine` (0.95). Returns the cosines.
        """
        request = encoders.naming_request(self._writer, self.name, encoder, samples, min_cosine)
        cosines = self._index.NameEncoder(request).cosines
        self.refresh()
        return dict(sorted(cosines.items()))

    def change_encoder(self, encoder: str, *, from_previews: bool = False) -> Job:
        """Encode every image again, and then switch at once. Searches and writes go on meanwhile.

        A collection that keeps no originals needs `from_previews`. Calling this again resumes a
        change that was cancelled or failed.
        """
        request = encoders_pb2.ChangeEncoderRequest(
            collection=self.name, encoder=encoder, from_previews=from_previews
        )
        job = self._index.ChangeEncoder(request)
        return encoders.EncoderChange(self._connection, job, self.refresh)

    def discard_encoder_change(self) -> None:
        """Give up an unfinished change of encoder, and free the space that it took."""
        request = encoders_pb2.DiscardEncoderChangeRequest(collection=self.name)
        self._index.DiscardEncoderChange(request)
