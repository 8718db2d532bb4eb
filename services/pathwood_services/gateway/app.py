"""The ASGI application: the calls under /v1, their OpenAPI document, and the page."""

import functools
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TypeAlias

from starlette import routing
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from pathwood.errors import NotFound, PathwoodError, quote
from pathwood_runtime import calls
from pathwood_runtime.executors import Executors
from pathwood_runtime.settings import Settings
from pathwood_runtime.stubs import Stubs
from pathwood_services.gateway import mapping, openapi, sign_in
from pathwood_services.gateway.endpoint import TIMEOUT_HEADER, Endpoint
from pathwood_services.gateway.failures import MethodNotAllowed, refusal
from pathwood_services.gateway.guards import Guard, allowed_origins
from pathwood_services.gateway.replies import JSON
from pathwood_services.gateway.routes import all_routes

Handler: TypeAlias = Callable[[Request, Send], Awaitable[None]]

_PAGE = Path(__file__).parent / "static"


def make_app(settings: Settings, stubs: Stubs, executors: Executors) -> ASGIApp:
    mapping.refuse_booleans_as_numbers()
    keys = sign_in.SignIn(settings)
    paths: dict[str, dict[str, Handler]] = defaultdict(dict)
    for route in all_routes():
        call, executor = stubs.call(route.method), executors.of(route.method)
        paths[route.path][route.verb] = _keyed(keys, Endpoint(route, call, executor, settings))
    paths[sign_in.PATH] = {"POST": keys.sign_in, "DELETE": keys.sign_out}
    paths["/openapi.json"] = {"GET": _fixed(lambda: json.dumps(openapi.document()))}
    paths["/healthz"] = {"GET": _fixed(lambda: "{}")}
    router = routing.Router(
        [routing.Route(path, _Resource(handlers)) for path, handlers in paths.items()],
        redirect_slashes=False,
        default=_Page(),
    )

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        # Matching before decoding keeps an encoded slash within its segment.
        await router({**scope, "path": scope["raw_path"].decode("latin-1")}, receive, send)

    app: ASGIApp = routed
    if origins := allowed_origins(settings):
        app = CORSMiddleware(
            app,
            allow_origins=list(origins),
            allow_methods=["*"],
            allow_headers=["Authorization", "If-None-Match", TIMEOUT_HEADER],
            expose_headers=["ETag", "Content-Disposition"],
        )
    return Guard(app, settings)


class _Resource:
    """The verbs of one path."""

    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self._handlers = dict(handlers)
        if "GET" in handlers:
            self._handlers["HEAD"] = handlers["GET"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (handler := self._handlers.get(scope["method"])) is None:
            verbs = ", ".join(self._handlers)
            error = MethodNotAllowed(f"{quote(scope['path'])} takes {verbs}")
            return await refusal(error, Allow=verbs)(scope, receive, send)
        try:
            with calls.concealing_faults("the gateway"):
                await handler(Request(scope, receive), send)
        except PathwoodError as error:
            await refusal(error)(scope, receive, send)


class _Page:
    """Answers whatever no route does."""

    def __init__(self) -> None:
        self._files = StaticFiles(directory=_PAGE, html=True, check_dir=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._files.get_response(self._files.get_path(scope), scope)
            response.headers["Cache-Control"] = "no-cache"
        except HTTPException:
            missing = f"there is no route {quote(scope['path'])}; /openapi.json lists them"
            response = refusal(NotFound(missing))
        await response(scope, receive, send)


def _keyed(keys: sign_in.SignIn, endpoint: Endpoint) -> Handler:
    async def answer(request: Request, send: Send) -> None:
        keys.check(request)
        await endpoint.answer(request, send)

    return answer


def _fixed(write: Callable[[], str]) -> Handler:
    content = functools.cache(write)

    async def answer(request: Request, send: Send) -> None:
        await Response(content(), media_type=JSON)(request.scope, request.receive, send)

    return answer
