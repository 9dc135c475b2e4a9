"""Serve an app locally, protected against DNS rebinding and cross-site requests."""

import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tasks.errors import InputError

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """`bound` is the address that the server listens on, and `names` are the user's for it."""

    def __init__(self, app: ASGIApp, bound: str, names: Collection[str]) -> None:
        self._app = app
        self._is_public = not is_loopback(bound)
        self._names = {name.lower() for name in names}
        self._bound = bound.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http" and (refusal := self._why_refused(scope)):
            await PlainTextResponse(refusal, 403)(scope, receive, with_headers)
        else:
            await self._app(scope, receive, with_headers)

    def _why_refused(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._knows(_name_in(f"//{host}")):
            return "This server is not known by that name. Start it with --allow-host NAME."
        if origin is None:
            is_foreign = scope["method"] != "GET" and headers.get("sec-fetch-site") == "cross-site"
        else:
            # A proxy may pass on its own Host, but leaves the Origin alone.
            is_foreign = origin.partition("://")[2] != host and _name_in(origin) not in self._names
        return "Requests from other sites are refused." if is_foreign else None

    def _knows(self, name: str) -> bool:
        if is_loopback(name) or name in (self._bound, *self._names):
            return True
        try:
            ip_address(name)
        except ValueError:
            return False
        # An address cannot be rebound, as a name can.
        return self._is_public


def _name_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    host: str
    names: Collection[str]

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.socket.getsockname()[1]}/"

    @property
    def is_beyond_loopback(self) -> bool:
        """Whether other machines reach it with no proxy between."""
        return not is_loopback(self.host)

    @property
    def is_public(self) -> bool:
        return bool(self.names) or self.is_beyond_loopback

    async def serve(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            Guard(app, self.host, self.names),
            log_level="error",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        await uvicorn.Server(config).serve([self.socket])


@contextmanager
def listening(host: str, port: int, names: Collection[str] = ()) -> Iterator[Listener]:
    """Connections wait from here on, so the address can be shown at once. Port 0 is any."""
    if odd := next((name for name in names if not name or set(name) & set("/:* ")), None):
        raise InputError(f"--allow-host takes a bare name such as lab.example.org, not {odd!r}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        opened = socket.create_server((host or "127.0.0.1", port), family=family)
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    with opened:
        yield Listener(opened, host or "127.0.0.1", names)
