"""A request's options as the dataclass that an algorithm takes."""

from dataclasses import fields
from enum import StrEnum
from typing import Any, TypeVar, get_type_hints

from google.protobuf.message import Message

from pathwood import wire
from pathwood.errors import InvalidArgument

Options = TypeVar("Options")


def read_options(message: Message, options_type: type[Options]) -> Options:
    """Fill a dataclass from the fields of the same names. Those not set keep their defaults."""
    hints = get_type_hints(options_type)
    wanted = {each.name for each in fields(options_type)}  # type: ignore[arg-type]
    given: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.name in wanted and field.enum_type is None:
            given[field.name] = value
        elif field.name in wanted and issubclass(choices := hints[field.name], StrEnum):
            if (name := wire.enum_names(field.enum_type).get(value)) is None:
                raise InvalidArgument(f"{field.name} cannot be {value}; choose a listed value")
            given[field.name] = choices[name.upper()]
    try:
        return options_type(**given)
    except ValueError as error:
        raise InvalidArgument(str(error)) from None
