"""What one process shares among its services or its jobs."""

import threading

from pathwood.errors import FailedPrecondition, quote
from pathwood_runtime.blobs import Blobs
from pathwood_runtime.catalog import schema
from pathwood_runtime.catalog.collections import Collection, find_collection
from pathwood_runtime.database import Database
from pathwood_runtime.encoders import ENCODER_NAMES, Encoder, Encoders
from pathwood_runtime.encoders.added import AddedEncoders
from pathwood_runtime.jobs.queue import JobQueue
from pathwood_runtime.pools import Pools
from pathwood_runtime.scratch import Scratch
from pathwood_runtime.settings import Settings
from pathwood_runtime.stubs import Stubs


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        try:
            self.catalog = Database(
                settings.data_dir / "catalog.sqlite", schema.MIGRATIONS, schema.replies, bulk=True
            )
        except OSError as error:
            raise FailedPrecondition(
                f"cannot use the data folder {settings.data_dir}: {error.strerror}; "
                "choose another with --data-dir"
            ) from None
        self.blobs = Blobs(settings.data_dir / "blobs")
        self.scratch = Scratch(settings.data_dir / "scratch")
        self.encoders = Encoders(settings.model_dir)
        self.added_encoders = AddedEncoders(self.catalog, self.blobs, self.scratch)
        self.jobs = JobQueue(self.catalog, settings)
        self.stubs = Stubs(settings)
        self.pools = Pools(self.stubs)
        self.stopping = threading.Event()

    def close(self) -> None:
        self.stubs.close()
        self.catalog.close()

    def collection(self, name: str) -> Collection:
        with self.catalog.read() as connection:
            return find_collection(connection, name)

    def encoder(self, name: str) -> Encoder:
        """One that is built in or was added."""
        added = None if name in ENCODER_NAMES else self.added_encoders.find(name)
        return added or self.encoders.get(name)

    def encoder_of(self, collection: Collection) -> Encoder:
        """The encoder that made the collection's vectors, and no other revision of it."""
        if not collection.encoder:
            raise FailedPrecondition(
                f"collection {quote(collection.name)} has no encoder, so it cannot take images; "
                "give vectors, or name the encoder that made them"
            )
        encoder = self.encoder(collection.encoder)
        if encoder.revision != collection.encoder_revision:
            raise FailedPrecondition(
                f"collection {quote(collection.name)} was encoded by revision "
                f"{collection.encoder_revision} of {encoder.name}, but this server has revision "
                f"{encoder.revision}; run the Pathwood that made it, or change the encoder"
            )
        return encoder
