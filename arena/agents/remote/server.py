"""`MODEL@URL` and `ollama/MODEL`: a server that is called directly."""

import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import aiohttp

from arena.agents.failures import (
    LARGEST_RESPONSE,
    CallError,
    Cause,
    flood,
    lost_connection,
    no_connection,
    not_json,
)
from arena.agents.remote.agent import (
    CONNECT_SECONDS,
    RemoteAgent,
    check_url,
    configured_key,
    usable_key,
)
from arena.agents.remote.diagnosis import error_response
from arena.agents.remote.ollama import OllamaChat, may_have_overflowed
from arena.agents.remote.services import Service, whole_distribution
from arena.options import AgentOptions
from graphs.records import Message
from tasks.errors import InputError


class ServerAgent(RemoteAgent):
    _KEY_VARIABLE = "ARENA_API_KEY"

    def __init__(
        self,
        model: str,
        url: str,
        options: AgentOptions,
        timeout: float,
        warn: Callable[[str], None],
    ) -> None:
        super().__init__(model, options, timeout, warn)
        self._base = check_url(url).removesuffix("/chat/completions")
        if not model:
            raise InputError(f"Put the model's name before the server: MODEL@{url}.")
        self._service = Service.of(model, url)
        self._headers: dict[str, str] = {}
        self._session: aiohttp.ClientSession | None = None
        origin = self._base.removesuffix("/v1").removesuffix("/api/chat")
        self._ollama = OllamaChat(model, partial(self._post, f"{origin}/api/chat"))
        self._is_ollama = self._is_llama_cpp = False

    def start(self) -> None:
        key = configured_key(self._options) or os.environ.get(self._KEY_VARIABLE, "")
        key = usable_key(key, self._model)
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    async def send(self, messages: list[Message], settings: dict[str, Any]) -> Any:
        if self._is_ollama:
            # The defaults of its OpenAI-style API, so that the run samples alike throughout.
            settings |= {"temperature": 1, "top_p": 1} | settings
            return await self._ollama.send(messages, settings)
        if self._is_llama_cpp:
            settings |= whole_distribution(settings)
        payload = {"model": self._model, "messages": messages, **settings}
        extras = self._service.extra_body(settings)
        completion = await self._post(f"{self._base}/chat/completions", payload | extras)
        self._is_llama_cpp |= isinstance(completion, dict) and "timings" in completion
        if may_have_overflowed(completion, messages):
            self._is_ollama = True
            raise CallError(Cause.REFUSED_SETTING, "Ollama's context may have been too short.")
        return completion

    async def _post(self, url: str, payload: dict[str, Any]) -> Any:
        if self._session is None:
            # The caller bounds both the time and the number of calls in flight.
            self._session = aiohttp.ClientSession(
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
                connector=aiohttp.TCPConnector(limit=0),
            )
        try:
            # A redirect would lead to a host that the user did not name.
            async with self._session.post(url, json=payload, allow_redirects=False) as response:
                body = await self._read(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise no_connection(url, error) from error
        except aiohttp.ClientError as error:
            raise lost_connection(url, error) from error
        if response.status != 200:
            raise error_response(url, response.status, body, response.headers)
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise not_json(url, body) from None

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


class OllamaAgent(ServerAgent):
    """`ollama/MODEL`."""

    _KEY_VARIABLE = "OLLAMA_API_KEY"

    async def send(self, messages: list[Message], settings: dict[str, Any]) -> Any:
        settings |= whole_distribution(settings)
        return await self._ollama.send(messages, settings)
