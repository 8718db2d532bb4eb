"""Filters: a JSON object in, a selection of a snapshot's rows out."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf import struct_pb2
from numpy.typing import NDArray

from pathwood import wire
from pathwood.errors import InvalidArgument, LimitExceeded, quote
from pathwood_services.index.columns.fields import Field, as_time, is_number
from pathwood_services.index.columns.selection import Selection
from pathwood_services.index.replication.snapshot import Snapshot

_RANGES = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", "$all", "$exists", *_RANGES)
_DAY_SECONDS = 86_400


def matching(snapshot: Snapshot, conditions: struct_pb2.Struct, max_depth: int) -> Selection:
    """The living rows that meet all conditions."""
    if not conditions.fields:
        return snapshot.living

    def evaluate() -> Selection:
        evaluation = _Evaluation(snapshot, max_depth)
        return snapshot.living_among(evaluation.all_of(wire.unpack_struct(conditions), 1))

    return snapshot.remembered(conditions.SerializeToString(deterministic=True), evaluate)


def having(snapshot: Snapshot, field: str, value: Any) -> Selection:
    return _Evaluation(snapshot, 1).any_of(field, [value])


def _refuse(field: str, problem: str) -> InvalidArgument:
    return InvalidArgument(f"filter on {quote(field)}: {problem}")


class _Evaluation:
    def __init__(self, snapshot: Snapshot, max_depth: int) -> None:
        self._snapshot, self._length = snapshot, len(snapshot)
        self._max_depth = max_depth

    def all_of(self, conditions: Mapping[str, Any], depth: int) -> Selection:
        if depth > self._max_depth:
            raise LimitExceeded(
                f"the filter is nested more than {self._max_depth} deep; "
                "flatten it or raise PATHWOOD_MAX_FILTER_DEPTH"
            )
        return self._every(
            [self._condition(key, value, depth) for key, value in conditions.items()]
        )

    def any_of(self, field: str, values: Sequence[Any]) -> Selection:
        snapshot = self._snapshot
        if any(isinstance(value, list | dict) for value in values):
            raise _refuse(field, "compare with one value, or use $in or $all for several")
        if field in ("tags", "$id") and not all(isinstance(value, str) for value in values):
            raise _refuse(field, "values must be text")
        if field == "tags":
            return snapshot.carriers(
                [at for each in values if (at := snapshot.find_tag(each)) is not None]
            )
        if field == "$id":
            rows = snapshot.rows_of(values)
            return self._select(rows[rows >= 0])
        column = self._field(field)
        numbers = [value for value in values if is_number(value)]
        symbols = [value for value in values if not is_number(value)]
        codes = [column.codes[value] for value in symbols if value in column.codes]
        parts = ((column.numbers, numbers), (column.symbols, codes))
        each = [held.any_of(wanted, self._length) for held, wanted in parts if wanted]
        found = functools.reduce(operator.or_, each) if each else self._select()
        return found | ~self._exists(field) if None in symbols else found

    def _condition(self, key: str, value: Any, depth: int) -> Selection:
        if key in ("$and", "$or"):
            if not (isinstance(value, list) and value and all(isinstance(v, dict) for v in value)):
                raise InvalidArgument(f"filter: {key} takes a list of one or more filters")
            parts = [self.all_of(each, depth + 1) for each in value]
            return functools.reduce(operator.and_ if key == "$and" else operator.or_, parts)
        if key == "$not":
            if not isinstance(value, dict):
                raise InvalidArgument("filter: $not takes one filter")
            return ~self.all_of(value, depth + 1)
        if key.startswith("$") and key != "$id":
            raise InvalidArgument(
                f"filter: {quote(key)} cannot stand here; use a field, tags, $id, $and, $or or $not"
            )
        if key == "id" and key not in self._snapshot.fields.by_path:
            raise _refuse(key, 'no item has such a metadata field; for item ids, use "$id"')
        if value == {}:
            raise _refuse(key, f"it has no operator; use {', '.join(_OPERATORS)}")
        tests = value if isinstance(value, dict) else {"$eq": value}
        parts = [
            self._test(key, name, operand) for name, operand in tests.items() if name not in _RANGES
        ]
        if bounds := {name: operand for name, operand in tests.items() if name in _RANGES}:
            parts.append(self._in_range(key, bounds))
        return self._every(parts)

    def _test(self, field: str, name: str, operand: Any) -> Selection:
        if name in ("$eq", "$ne"):
            found = self.any_of(field, [operand])
            return found if name == "$eq" else ~found
        if name in ("$in", "$nin", "$all"):
            if not isinstance(operand, list):
                raise _refuse(field, f"{name} takes a list")
            if name == "$all":
                return self._every([self.any_of(field, [each]) for each in operand])
            found = self.any_of(field, operand)
            return found if name == "$in" else ~found
        if name == "$exists":
            if not isinstance(operand, bool):
                raise _refuse(field, "$exists takes true or false")
            return self._exists(field) if operand else ~self._exists(field)
        raise _refuse(
            field,
            f"{quote(name)} is not an operator; use {', '.join(_OPERATORS)}, "
            'and name a nested field with a dot, as in "size.width"',
        )

    def _in_range(self, field: str, bounds: Mapping[str, Any]) -> Selection:
        """One value must lie within all the bounds."""
        name, bound = next(iter(bounds.items()))
        if field in ("tags", "$id"):
            raise _refuse(field, f"{name} works on metadata only; use $in")
        column = self._field(field)
        if all(is_number(each) and not math.isnan(each) for each in bounds.values()):
            if not len(column.numbers) and any(isinstance(each, str) for each in column.values):
                raise _refuse(field, f"it holds text, but {bound} is a number; store it as numbers")
            return column.numbers.between(*_interval(bounds), self._length)
        if not all(isinstance(each, str) for each in bounds.values()):
            raise _refuse(field, f"{name} takes a number, or text such as an ISO date; not a mix")
        if len(column.numbers) and not any(isinstance(each, str) for each in column.values):
            raise _refuse(field, f"it holds numbers, but {quote(bound)} is text; give a number")
        times = {name: _time_of(name, each) for name, each in bounds.items()}
        if len(column.times) and None not in times.values():
            return column.times.between(*_interval(times), self._length)
        codes = [
            code
            for code, text in enumerate(column.values)
            if isinstance(text, str)
            and all(_RANGES[name](text, each) for name, each in bounds.items())
        ]
        return column.symbols.any_of(codes, self._length)

    def _exists(self, field: str) -> Selection:
        if field == "$id":
            return self._every([])
        column = self._field(field)
        held = (
            [self._snapshot.tag_table.postings]
            if field == "tags"
            else [column.numbers, column.symbols]
        )
        return self._select(*(each.pairs(self._length)[0] for each in held))

    def _field(self, path: str) -> Field:
        return self._snapshot.fields.by_path.get(path) or Field()

    def _select(self, *rows: NDArray[Any]) -> Selection:
        return Selection.of_rows(self._length, *rows)

    def _every(self, parts: Sequence[Selection]) -> Selection:
        return functools.reduce(operator.and_, parts) if parts else self._snapshot.living


def _time_of(name: str, bound: str) -> float | None:
    """A bare date is its whole day, so "up to" and "after" go by that day's end."""
    time = as_time(bound)
    if time is not None and len(bound) == len("2000-01-01") and name in ("$lte", "$gt"):
        return math.nextafter(time + _DAY_SECONDS, -math.inf)
    return time


def _interval(bounds: Mapping[str, Any]) -> tuple[float, float]:
    """With both ends included."""
    above = math.nextafter(bounds.get("$gt", -math.inf), math.inf)
    below = math.nextafter(bounds.get("$lt", math.inf), -math.inf)
    return max(above, bounds.get("$gte", above)), min(below, bounds.get("$lte", below))
