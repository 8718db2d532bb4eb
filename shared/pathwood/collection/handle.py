"""What all of a collection's calls share: its name, its settings and the connection."""

from typing import Self

from pathwood import wire
from pathwood.connection import Connection
from pathwood.notebooks import Origin
from pathwood.queries import QueryWriter
from pathwood.tagging import Tags
from pathwood.v1 import index_pb2 as pb


class Handle:
    def __init__(
        self, connection: Connection, message: pb.Collection, alias: str | None = None
    ) -> None:
        self._is_alias = alias not in (None, message.name)
        message.name = alias or message.name
        self._connection = connection
        self._index = connection.index
        self._message = message
        self._writer = QueryWriter(connection, message)
        self._origin = Origin(connection, message.name)
        self.name = message.name
        self.tags = Tags(connection, message)

    def __repr__(self) -> str:
        message = self._message
        return f"<Collection {self.name}: {message.encoder or message.dimensions or 'tags alone'}>"

    @property
    def encoder(self) -> str | None:
        return self.resolve()._message.encoder or None

    @property
    def dimensions(self) -> int:
        return self.resolve()._message.dimensions

    @property
    def keep(self) -> str:
        return wire.enum_names(pb.Keep.DESCRIPTOR)[self.resolve()._message.keep]

    def resolve(self) -> Self:
        """A handle that stays with the collection which this one stands for now."""
        if not self._is_alias:
            return self
        return type(self)(self._connection, self._connection.describe(self.name))

    def refresh(self) -> Self:
        """Pick up an encoder that was named or changed through another handle."""
        latest = self._connection.describe(self.name)
        self._is_alias = latest.name != self.name
        latest.name = self.name
        self._message.CopyFrom(latest)
        return self
