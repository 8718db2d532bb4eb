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
        self._own_name = message.name
        """Of the collection that `_message` describes."""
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
        if self._own_name == self.name:
            return self
        return type(self)(self._connection, self._connection.describe(self.name))

    def refresh(self) -> Self:
        """Pick up an encoder that was named or changed through another handle."""
        self._take(self._connection.describe(self.name))
        return self

    def _take(self, message: pb.Collection) -> None:
        named = pb.Collection()
        named.CopyFrom(message)
        named.name = self.name
        self._message.CopyFrom(named)
        self._own_name = message.name
