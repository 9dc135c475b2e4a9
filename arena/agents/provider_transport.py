"""Hold LiteLLM's requests to the rules of the direct route: no redirect, and no flood.

LiteLLM builds and caches its own clients, and has no setting for either rule. So its transport is
wrapped, in a way that leaves the user's own LiteLLM calls as they were.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpx

from arena.agents.failures import LARGEST_RESPONSE, flood

_is_ours = ContextVar("is_ours", default=False)


@contextmanager
def guarded_requests() -> Iterator[None]:
    _wrap_transport()
    token = _is_ours.set(True)
    try:
        yield
    finally:
        _is_ours.reset(token)


@cache
def _wrap_transport() -> None:
    from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

    send = LiteLLMAiohttpTransport.handle_async_request

    async def send_guarded(transport: Any, request: httpx.Request) -> Any:
        response = await send(transport, request)
        if _is_ours.get():
            # A redirect would take the prompt, and some providers' keys, to another host.
            response.headers.pop("location", None)
            response.stream = _Bounded(response.stream)
        return response

    LiteLLMAiohttpTransport.handle_async_request = send_guarded


class _Bounded(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > LARGEST_RESPONSE:
                raise flood()
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
