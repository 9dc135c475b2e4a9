"""`MODEL@URL`: an OpenAI-compatible server, called directly."""

import json
import os
from collections.abc import Callable
from typing import Any

import aiohttp

from arena.agents.diagnosis import error_response
from arena.agents.failures import (
    LARGEST_RESPONSE,
    flood,
    lost_connection,
    no_connection,
    not_json,
)
from arena.agents.remote import CONNECT_SECONDS, RemoteAgent, check_url, configured_key, usable_key
from arena.options import AgentOptions
from graphs.records import Message
from tasks.errors import InputError


class ServerAgent(RemoteAgent):
    def __init__(
        self,
        model: str,
        url: str,
        options: AgentOptions,
        timeout: float,
        warn: Callable[[str], None],
    ) -> None:
        super().__init__(model, options, timeout, warn)
        self._url = check_url(url).removesuffix("/chat/completions") + "/chat/completions"
        if not model:
            raise InputError(f"Put the model's name before the server: MODEL@{url}.")
        self._headers: dict[str, str] = {}
        self._session: aiohttp.ClientSession | None = None

    def start(self) -> None:
        key = configured_key(self._options) or os.environ.get("ARENA_API_KEY", "")
        key = usable_key(key, self._model)
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    async def send(self, messages: list[Message], settings: dict[str, Any]) -> Any:
        if self._session is None:
            # The caller bounds both the time and the number of calls in flight.
            self._session = aiohttp.ClientSession(
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
                connector=aiohttp.TCPConnector(limit=0),
            )
        payload = {"model": self._model, "messages": messages, **settings}
        try:
            # A redirect would lead to a host that the user did not name.
            async with self._session.post(
                self._url, json=payload, allow_redirects=False
            ) as response:
                body = await self._read(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise no_connection(self._url, error) from error
        except aiohttp.ClientError as error:
            raise lost_connection(self._url, error) from error
        if response.status != 200:
            raise error_response(self._url, response.status, body, response.headers)
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise not_json(self._url, body) from None

    async def _read(self, response: aiohttp.ClientResponse) -> str:
        body = bytearray()
        while chunk := await response.content.readany():
            body += chunk
            if len(body) > LARGEST_RESPONSE:
                raise flood()
        return body.decode(errors="replace")

    async def close(self) -> None:
        if self._session:
            await self._session.close()
