"""`MODEL@URL`: an OpenAI-compatible server, called directly."""

import json
import os
from typing import Any

import aiohttp

from arena.agents.remote import CallError, RemoteAgent, check_url, configured_key
from arena.options import AgentOptions
from tasks.errors import InputError


class ServerAgent(RemoteAgent):
    def __init__(self, model: str, url: str, options: AgentOptions, timeout: float) -> None:
        super().__init__(model, options, timeout)
        self._url = check_url(url).removesuffix("/chat/completions") + "/chat/completions"
        if not model:
            raise InputError(f"Put the model's name before the server: MODEL@{url}.")
        key = configured_key(options) or os.environ.get("ARENA_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"The key for {model} holds a character that no key has. Set it again."
            )
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._session: aiohttp.ClientSession | None = None

    async def send(self, payload: dict[str, Any]) -> Any:
        if self._session is None:
            # The caller bounds both the time and the number of calls in flight.
            self._session = aiohttp.ClientSession(
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(),
                connector=aiohttp.TCPConnector(limit=0),
            )
        try:
            # A redirect would lead to a host that the user did not name.
            async with self._session.post(
                self._url, json=payload, allow_redirects=False
            ) as response:
                body = (await response.read()).decode(errors="replace")
        except aiohttp.ClientError as error:
            raise CallError(f"No response from {self._url}: {error}. Is the server up?") from error
        if response.status != 200:
            cause = f"{self._url} answered {response.status}: {body.strip():.2000}"
            raise CallError(cause, response.status, response.headers.get("Retry-After"))
        try:
            return json.loads(body)
        except ValueError:
            raise CallError(f"{self._url} sent something other than JSON: {body:.300}") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()
