"""POST JSON to a URL that the user named, with no redirect or proxy, and a bounded response."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp

from arena.agents.errors import LARGEST_RESPONSE, lost_connection, no_connection, response_too_large
from arena.agents.remote import CONNECT_SECONDS


class Response(NamedTuple):
    status: int
    headers: Any
    """Names are in any case, and may repeat."""
    body: bytes


class HttpClient:
    def __init__(self, *, isolated: bool = False) -> None:
        """If `isolated`, no two requests share a cookie or a connection."""
        self._isolated = isolated
        self._session: aiohttp.ClientSession | None = None

    async def post(
        self, url: str, payload: Any, headers: Mapping[str, str], where: str | None = None
    ) -> Response:
        """Errors name the server as `where`, if the URL may hold a secret."""
        if self._session is None:
            # The caller bounds both the time and the number of calls in flight.
            self._session = aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
                connector=aiohttp.TCPConnector(limit=0, force_close=self._isolated),
                cookie_jar=aiohttp.DummyCookieJar() if self._isolated else None,
            )
        body = bytearray()
        try:
            # A redirect would lead to a host that the user did not name.
            async with self._session.post(
                url, json=payload, headers=headers, allow_redirects=False
            ) as response:
                while chunk := await response.content.readany():
                    body += chunk
                    if len(body) > LARGEST_RESPONSE:
                        raise response_too_large()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise no_connection(where or url, error) from error
        except aiohttp.ClientError as error:
            raise lost_connection(where or url, error) from error
        return Response(response.status, response.headers, bytes(body))

    async def close(self) -> None:
        if self._session:
            await self._session.close()
