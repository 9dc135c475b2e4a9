"""Hold LiteLLM's requests to the rules of the direct route: no redirect, and no flood.

LiteLLM builds and caches its own clients, and has no setting for either rule. So its transport is
wrapped, in a way that leaves the user's own LiteLLM calls as they were.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import httpx

from arena.agents.failures import LARGEST_RESPONSE, flood


@dataclass
class Received:
    """The last response, as it came. LiteLLM drops parts of some errors."""

    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytearray = field(default_factory=bytearray)

    def json(self) -> Any:
        try:
            return httpx.Response(200, headers=self.headers, content=bytes(self.body)).json()
        except (ValueError, RecursionError, httpx.DecodingError):
            return None


_received: ContextVar[Received | None] = ContextVar("received", default=None)


@contextmanager
def guarded_requests(received: Received) -> Iterator[None]:
    _wrap_transport()
    token = _received.set(received)
    try:
        yield
    finally:
        _received.reset(token)


@cache
def _wrap_transport() -> None:
    from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

    send = LiteLLMAiohttpTransport.handle_async_request

    async def send_guarded(transport: Any, request: httpx.Request) -> Any:
        response = await send(transport, request)
        if (received := _received.get()) is not None:
            # A redirect would take the prompt, and some providers' keys, to another host.
            response.headers.pop("location", None)
            received.headers, received.body = response.headers, bytearray()
            response.stream = _Bounded(response.stream, received.body)
        return response

    LiteLLMAiohttpTransport.handle_async_request = send_guarded


class _Bounded(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, received: bytearray) -> None:
        self._stream = stream
        self._received = received

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._received += chunk
            if len(self._received) > LARGEST_RESPONSE:
                raise flood()
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
