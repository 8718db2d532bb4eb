"""Filters: a JSON object in, a mask over a snapshot's rows out."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument, LimitExceeded, quote
from pathwood_learning.arrays import Mask
from pathwood_services.index.columns import Field, is_number
from pathwood_services.index.replica import Snapshot

_RANGES: Mapping[str, Callable[[Any, Any], Any]] = {
    "$lt": operator.lt,
    "$lte": operator.le,
    "$gt": operator.gt,
    "$gte": operator.ge,
}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", "$all", "$exists", *_RANGES)


def matching(snapshot: Snapshot, conditions: Mapping[str, Any], max_depth: int) -> Mask:
    """The living rows that meet all conditions."""
    return _Evaluation(snapshot, max_depth).all_of(conditions, depth=1) & snapshot.alive


def _refuse(field: str, problem: str) -> InvalidArgument:
    return InvalidArgument(f"filter on {quote(field)}: {problem}")


class _Evaluation:
    def __init__(self, snapshot: Snapshot, max_depth: int) -> None:
        self._snapshot = snapshot
        self._max_depth = max_depth

    def all_of(self, conditions: Mapping[str, Any], depth: int) -> Mask:
        if depth > self._max_depth:
            raise LimitExceeded(
                f"the filter is nested more than {self._max_depth} deep; "
                "flatten it or raise PATHWOOD_MAX_FILTER_DEPTH"
            )
        return self._every(self._condition(key, value, depth) for key, value in conditions.items())

    def _condition(self, key: str, value: Any, depth: int) -> Mask:
        if key in ("$and", "$or"):
            if not (isinstance(value, list) and value and all(isinstance(v, dict) for v in value)):
                raise InvalidArgument(f"filter: {key} takes a list of one or more filters")
            masks = (self.all_of(each, depth + 1) for each in value)
            return self._every(masks) if key == "$and" else ~self._every(~mask for mask in masks)
        if key == "$not":
            if not isinstance(value, dict):
                raise InvalidArgument("filter: $not takes one filter")
            return ~self.all_of(value, depth + 1)
        if key.startswith("$") and key != "$id":
            raise InvalidArgument(
                f"filter: {quote(key)} cannot stand here; use a field, tags, $id, $and, $or or $not"
            )
        if key == "id" and key not in self._snapshot.rows.fields.by_path:
            raise _refuse(key, 'no item has such a metadata field; for item ids, use "$id"')
        if value == {}:
            raise _refuse(key, f"it has no operator; use {', '.join(_OPERATORS)}")
        tests = value if isinstance(value, dict) else {"$eq": value}
        return self._every(self._test(key, name, operand) for name, operand in tests.items())

    def _test(self, field: str, name: str, operand: Any) -> Mask:
        if name in ("$eq", "$ne"):
            found = self._any_of(field, [operand])
            return found if name == "$eq" else ~found
        if name in ("$in", "$nin", "$all"):
            if not isinstance(operand, list):
                raise _refuse(field, f"{name} takes a list")
            if name == "$all":
                return self._every(self._any_of(field, [each]) for each in operand)
            found = self._any_of(field, operand)
            return found if name == "$in" else ~found
        if name == "$exists":
            if not isinstance(operand, bool):
                raise _refuse(field, "$exists takes true or false")
            return self._exists(field) if operand else ~self._exists(field)
        if name in _RANGES:
            return self._in_range(field, name, operand)
        raise _refuse(
            field,
            f"{quote(name)} is not an operator; use {', '.join(_OPERATORS)}, "
            'and name a nested field with a dot, as in "size.width"',
        )

    def _any_of(self, field: str, values: Sequence[Any]) -> Mask:
        snapshot = self._snapshot
        if any(isinstance(value, list | dict) for value in values):
            raise _refuse(field, "compare with one value, or use $in or $all for several")
        if field in ("tags", "$id"):
            if not all(isinstance(value, str) for value in values):
                raise _refuse(field, "values must be text")
            find = snapshot.find_tag if field == "tags" else snapshot.find
            found = [at for value in values if (at := find(value)) is not None]
            return (
                snapshot.carried(found) > 0
                if field == "tags"
                else self._mask(np.array(found, np.intp))
            )
        column = self._field(field)
        numbers = [value for value in values if is_number(value)]
        symbols = [value for value in values if not is_number(value)]
        codes = [column.codes[value] for value in symbols if value in column.codes]
        mask = self._where(column.numbers.rows, lambda held: np.isin(held, numbers))
        mask |= self._where(column.symbols.rows, lambda held: np.isin(held, codes))
        return mask | ~self._exists(field) if None in symbols else mask

    def _in_range(self, field: str, name: str, bound: Any) -> Mask:
        if field in ("tags", "$id"):
            raise _refuse(field, f"{name} works on metadata only; use $in")
        column, compare = self._field(field), _RANGES[name]
        if is_number(bound) and not math.isnan(bound):
            if not len(column.numbers.rows) and any(
                isinstance(each, str) for each in list(column.codes)
            ):
                raise _refuse(field, f"it holds text, but {bound} is a number; store it as numbers")
            return self._where(column.numbers.rows, lambda held: compare(held, bound))
        if not isinstance(bound, str):
            raise _refuse(field, f"{name} takes a number, or text such as an ISO date")
        texts = [pair for pair in list(column.codes.items()) if isinstance(pair[0], str)]
        if not texts and len(column.numbers.rows):
            raise _refuse(field, f"it holds numbers, but {quote(bound)} is text; give a number")
        codes = [code for text, code in texts if compare(text, bound)]
        return self._where(column.symbols.rows, lambda held: np.isin(held, codes))

    def _exists(self, field: str) -> Mask:
        if field == "$id":
            return self._every([])
        if field == "tags":
            return self._mask(self._snapshot.tag_rows)
        column = self._field(field)
        return self._mask(column.numbers.rows["row"]) | self._mask(column.symbols.rows["row"])

    def _field(self, path: str) -> Field:
        return self._snapshot.rows.fields.by_path.get(path) or Field()

    def _where(self, pairs: NDArray[np.void], test: Callable[[NDArray[Any]], Mask]) -> Mask:
        return self._mask(pairs["row"][test(pairs["value"])])

    def _mask(self, rows: NDArray[Any]) -> Mask:
        mask = np.zeros_like(self._snapshot.alive)
        # Fields are shared with later snapshots.
        mask[rows[rows < len(mask)]] = True
        return mask

    def _every(self, masks: Iterable[Mask]) -> Mask:
        result = np.ones_like(self._snapshot.alive)
        for mask in masks:
            result &= mask
        return result
