"""Keeping other web sites away from a server that a browser can reach."""

import ipaddress
import re
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pathwood.errors import InvalidArgument, quote
from pathwood_runtime.settings import Settings
from pathwood_services.gateway.failures import Forbidden, refusal

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_DEFAULT_HEADERS = {
    b"content-security-policy": _POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"cross-origin-resource-policy": b"same-origin",
    b"cross-origin-opener-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}
_NAME = r"[\w.-]+|\[[0-9a-f:.]+\]"
_HOST = re.compile(rf"({_NAME})(?::\d+)?")
_ORIGIN = re.compile(rf"(https?://(?:{_NAME})(?::\d+)?)/?")


def allowed_origins(settings: Settings) -> set[str]:
    """Written as browsers send them, which is without a scheme's usual port."""
    origins = _entries(settings.allowed_origins, _ORIGIN, "ORIGINS", "https://shop.example")
    return {re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", each) for each in origins}


class Guard:
    """Refuses foreign requests, and gives each reply the headers that it does not set itself."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._origins = allowed_origins(settings)
        self._hosts = _entries(settings.allowed_hosts, _HOST, "HOSTS", "photos.example")
        self._hosts |= {"localhost", settings.host.lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                lacking = [each for each in _DEFAULT_HEADERS.items() if each[0] not in own]
                message["headers"] = [*message["headers"], *lacking]
            await send(message)

        app, headers = self._app, Headers(scope=scope)
        try:
            self._check_host(headers.get("host", "").lower(), scope["server"][0])
            self._check_sender(headers, scope)
        except Forbidden as error:
            app = refusal(error)
        await app(scope, receive, send_guarded)

    def _check_host(self, host: str, own_address: str) -> None:
        """A site can point its own name at this machine, and a browser then treats us as it."""
        if found := _HOST.fullmatch(host):
            if found[1] in self._hosts:
                return
            with suppress(ValueError):
                address = ipaddress.ip_address(found[1].strip("[]"))
                if address.is_loopback or str(address) == own_address:
                    return
        raise Forbidden(
            f"this server is not known as {quote(host)}; add that name to PATHWOOD_ALLOWED_HOSTS"
        )

    def _check_sender(self, headers: Headers, scope: Scope) -> None:
        if (origin := headers.get("origin")) is not None:
            own = origin.partition("://")[2].lower() == headers["host"].lower()
            if not own and origin not in self._origins:
                raise Forbidden(
                    f"pages from {quote(origin)} may not call this server; "
                    "add that origin to PATHWOOD_ALLOWED_ORIGINS"
                )
        # Images, scripts and links name no origin, yet their loading tells a site what exists.
        elif headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            followed_link = headers.get("sec-fetch-dest") == "document"
            if not (followed_link and scope["path"] in ("/", "/openapi.json")):
                raise Forbidden(
                    "another site may link only to the page; to show images, add its origin to "
                    "PATHWOOD_ALLOWED_ORIGINS and give each <img> the crossorigin attribute"
                )


def _entries(listed: str | None, form: re.Pattern[str], setting: str, example: str) -> set[str]:
    entries = set()
    for entry in (listed or "").lower().replace(",", " ").split():
        if not (found := form.fullmatch(entry)):
            raise InvalidArgument(
                f"PATHWOOD_ALLOWED_{setting} holds {quote(entry)}; write each in full, as {example}"
            )
        entries.add(found[1])
    return entries
