"""A cookie that stands for the API key, since a page's <img> cannot send a header.

Browsers share cookies between the ports of a host. So this one holds a signed time at which it
expires, and never the key.
"""

import hmac
import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from pathwood_runtime import calls
from pathwood_runtime.settings import Settings

PATH = "/v1/sign-in"
_SCOPE = "/v1"
_LASTS_SECONDS = 12 * 3600


class SignIn:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None

    def check(self, request: Request) -> None:
        if self._key and ("authorization" in request.headers or not self._signed_in(request)):
            self._check_key(request)

    async def sign_in(self, request: Request, send: Send) -> None:
        self._check_key(request)
        response = Response(status_code=204)
        if self._key:
            response.set_cookie(
                _cookie_name(request),
                self._token(str(int(time.time()) + _LASTS_SECONDS)),
                path=_SCOPE,
                secure=request.headers.get("origin", "").startswith("https:"),
                httponly=True,
                samesite="strict",
            )
        await response(request.scope, request.receive, send)

    async def sign_out(self, request: Request, send: Send) -> None:
        response = Response(status_code=204)
        response.delete_cookie(_cookie_name(request), _SCOPE)
        await response(request.scope, request.receive, send)

    def _check_key(self, request: Request) -> None:
        offered = request.headers.get("authorization", "").encode("latin-1")
        calls.authenticate(self._settings, offered, 'send it as "Authorization: Bearer <key>"')

    def _signed_in(self, request: Request) -> bool:
        token = request.cookies.get(_cookie_name(request), "")
        expiry = token.partition(".")[0]
        genuine = hmac.compare_digest(token.encode(), self._token(expiry).encode())
        return genuine and int(expiry) > time.time()

    def _token(self, expiry: str) -> str:
        assert self._key
        return f"{expiry}.{hmac.digest(self._key, f'sign-in {expiry}'.encode(), 'sha256').hex()}"


def _cookie_name(request: Request) -> str:
    """Servers side by side would otherwise sign each other out."""
    port = request.headers["host"].rpartition(":")[2]
    return f"pathwood-{port}" if port.isdigit() else "pathwood"
