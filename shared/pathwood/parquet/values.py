"""The columns of a plain table as the values that metadata can hold."""

import json
import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import types


class Reading(NamedTuple):
    """How to read a type: cast it to `kind`, and put each value through `convert`."""

    kind: Any
    convert: Callable[[Any], Any] = lambda value: value

    def value(self, given: Any) -> Any:
        return None if given is None else self.convert(given)

    def values(self, column: Any) -> list[Any]:
        if column.type != self.kind:
            column = column.cast(self.kind, safe=False)
        return list(map(self.value, column.to_pylist()))


def reading_of(kind: Any) -> Reading:
    """Raises TypeError for a type that metadata cannot hold."""
    if types.is_dictionary(kind):
        return reading_of(kind.value_type)
    if is_list(kind):
        element = reading_of(kind.value_type)
        return Reading(pa.large_list(element.kind), lambda own: list(map(element.value, own)))
    if types.is_struct(kind):
        fields = {each.name: reading_of(each.type) for each in kind}
        return Reading(
            pa.struct([(name, each.kind) for name, each in fields.items()]),
            lambda own: present({name: each.value(own[name]) for name, each in fields.items()}),
        )
    if types.is_map(kind):
        entry = reading_of(kind.item_type)
        return Reading(
            pa.map_(kind.key_type, entry.kind),
            lambda pairs: present({str(key): entry.value(value) for key, value in pairs}),
        )
    return _scalar_reading(kind)


def _scalar_reading(kind: Any) -> Reading:
    if types.is_timestamp(kind):
        return Reading(pa.timestamp("us", kind.tz))
    if types.is_time(kind):
        return Reading(pa.time64("us"), str)
    if types.is_floating(kind):
        return Reading(kind, partial(_as_written, kind.to_pandas_dtype()))
    if types.is_decimal(kind):
        return Reading(kind, _nearest_number)
    if _is_extension(kind, "arrow.json"):
        return Reading(kind, json.loads)
    if _is_extension(kind, "arrow.uuid"):
        return Reading(kind, str)
    if is_id(kind) or types.is_boolean(kind) or types.is_date(kind) or types.is_null(kind):
        return Reading(kind)
    raise TypeError(kind)


def present(fields: dict[str, Any]) -> dict[str, Any]:
    """A table gives every row every field, so a null stands for one that the row lacks."""
    return {name: value for name, value in fields.items() if value is not None}


def _as_written(width: Callable[[float], Any], value: float) -> float | None:
    """A 32-bit 19.99 is 19.98999977 when widened, which no filter for 19.99 would match."""
    return None if math.isnan(value) else float(str(width(value)))


def _nearest_number(value: Decimal) -> float:
    # A whole number stays one, so that it is refused if it is too large to keep exactly.
    return int(value) if value == int(value) else float(value)


def _is_extension(kind: Any, name: str) -> bool:
    return getattr(kind, "extension_name", None) == name


def is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_text(kind: Any) -> bool:
    if types.is_dictionary(kind):
        return is_text(kind.value_type)
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def is_id(kind: Any) -> bool:
    return is_text(kind) or bool(types.is_integer(kind)) or _is_extension(kind, "arrow.uuid")
