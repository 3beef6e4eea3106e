"""The HTTP stack that the server and the review app share: a port, who may call, and logs with no text."""

import hmac
import ipaddress
import logging
import signal
import socket
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

# FastAPI's telemetry can carry a request's body to a collector that the environment names.
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


def describe_failure(error: BaseException) -> str:
    """What went wrong and where. Another library's message is left out, since it may quote a document."""
    if isinstance(error, UserError):
        return str(error)
    places = traceback.extract_tb(error.__traceback__)
    return type(error).__name__ + (f" at {places[-1].filename}:{places[-1].lineno}." if places else ".")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    """Who may call an app."""

    token: str | None  # What `Authorization: Bearer` must hold, if anything.
    local_only: bool  # Whether the `Host` header must name this machine.
    public: tuple[str, ...]  # Patterns of the paths that need no token.
    policy: str  # The Content-Security-Policy.
    token_in_address: bool = False  # Whether `?token=` will do, for an app that is opened in a browser.


def guard(app: FastAPI, access: Access) -> None:
    """Puts `app` behind the checks of `_Guard`, and gives every error the form `{"error": message}`."""

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return error_response(error.status_code, error.detail, error.headers)

    @app.exception_handler(UserError)
    async def mistaken(request: Request, error: UserError) -> Response:
        return error_response(400, str(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]  # FastAPI's own answer would quote the input.
        return error_response(400, f"Malformed request: {'.'.join(map(str, first['loc']))}: {first['msg']}.")

    app.add_middleware(_Guard, access=access)


class _Guard:
    """A page of any website can call a port of this machine, by its own name too (DNS rebinding)."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._headers = _HEADERS | {"Content-Security-Policy": access.policy}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            logger.warning("A request failed: %s", describe_failure(error))
            if not started:
                answer = error_response(500, f"The server failed with {type(error).__name__}.")
                await answer(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        access, headers = self._access, Headers(scope=scope)
        host = headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if access.local_only and not is_loopback(name):
            return error_response(403, "This server answers only as 127.0.0.1 or localhost.")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return error_response(403, "Requests from the pages of other sites are refused.")
        if access.token is None or any(fnmatchcase(scope["path"], each) for each in access.public):
            return None
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        given, remedy = "", "Send it as `Authorization: Bearer TOKEN`."
        if access.token_in_address:
            given = QueryParams(scope["query_string"]).get("token", "")
            remedy = "Open the address that the command printed. It changes at each start."
        if scheme.lower() == "bearer":
            given = bearer.strip()
        if hmac.compare_digest(given.encode(), access.token.encode()):
            return None
        message = f"The token is missing or wrong. {remedy}"
        return error_response(401, message, {"WWW-Authenticate": "Bearer"})


def listen(host: str, port: int) -> socket.socket:
    """Takes the port now, so that a busy one is reported before a model is loaded."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0].rstrip(".")
        raise UserError(f"Cannot listen on {host}, port {port}: {reason}. Change --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else a short answer waits 40 ms.
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serves until SIGTERM or Ctrl-C, answers the requests that it has, and returns."""
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,  # Longer than a proxy's, so that a connection is not closed as it is reused.
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped. A stop that was asked for is no failure.
    usual = {number: signal.signal(number, server.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        server.run([listener])
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
