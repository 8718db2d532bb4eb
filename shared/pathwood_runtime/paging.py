"""Page sizes and tokens. A token holds the last key of the page before, so writes shift nothing."""

import base64
import json
from typing import Any, Protocol, TypeVar

import sqlalchemy as sa

from pathwood.errors import InvalidArgument, quote

Key = TypeVar("Key", int, str, list[Any])

_DEFAULT_SIZE = 100
_LARGEST_SIZE = 1000


class TokenRequest(Protocol):
    @property
    def page_token(self) -> str: ...


class PageRequest(TokenRequest, Protocol):
    @property
    def page_size(self) -> int: ...


def page_size(request: PageRequest) -> int:
    return min(request.page_size or _DEFAULT_SIZE, _LARGEST_SIZE)


def make_token(key: int | str | list[Any]) -> str:
    return base64.urlsafe_b64encode(json.dumps(key).encode()).decode()


def read_token(request: TokenRequest, key_type: type[Key]) -> Key | None:
    if not request.page_token:
        return None
    try:
        key = json.loads(base64.urlsafe_b64decode(request.page_token))
    except ValueError:
        key = None
    if not isinstance(key, key_type) or (isinstance(key, int) and abs(key) >= 2**63):
        raise foreign_token(request)
    return key


def foreign_token(request: TokenRequest) -> InvalidArgument:
    return InvalidArgument(
        f"page token {quote(request.page_token)} did not come from this list; start again"
    )


def select_page(
    connection: sa.Connection,
    query: sa.Select[*tuple[Any, ...]],
    key: sa.Column[int],
    request: PageRequest,
    *,
    newest_first: bool = False,
) -> tuple[list[sa.Row[*tuple[Any, ...]]], str]:
    """One page of `query` in the order of `key`, and the token for the next."""
    if (last := read_token(request, int)) is not None:
        query = query.where(key < last if newest_first else key > last)
    size = page_size(request)
    query = query.order_by(key.desc() if newest_first else key).limit(size + 1)
    rows = list(connection.execute(query))
    return rows[:size], make_token(rows[size - 1]._mapping[key]) if len(rows) > size else ""
