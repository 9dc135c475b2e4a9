"""`MODEL@URL` and `ollama/MODEL`: a server that is called directly, without LiteLLM."""

import json
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from arena.agents.errors import CallError, Cause, not_json
from arena.agents.remote import RemoteAgent, check_url, configured_key, usable_key
from arena.agents.remote.client import HttpClient
from arena.agents.remote.params import ServiceQuirks, whole_distribution
from arena.agents.remote.responses import error_response
from arena.agents.token_limit import (
    DEFAULT_MAX_TOKENS,
    OLLAMA_CONTEXT,
    OLLAMA_FINGERPRINT,
    check_nothing_dropped,
    prompt_bytes,
)
from arena.options import AgentOptions
from graphs.records import Message
from tasks.errors import InputError

_STEP = 8192
_OVERFLOW = re.compile(r"(?:exceeds|longer than) .{0,30}context", re.IGNORECASE)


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
        self._quirks = ServiceQuirks.of(model, url)
        self._headers: dict[str, str] = {}
        self._client = HttpClient()
        origin = self._base.removesuffix("/v1").removesuffix("/api/chat")
        self._ollama = _OllamaChat(model, partial(self._post, f"{origin}/api/chat"))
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
        extras = self._quirks.extra_body(settings)
        completion = await self._post(f"{self._base}/chat/completions", payload | extras)
        self._is_llama_cpp |= isinstance(completion, dict) and "timings" in completion
        if _may_have_overflowed(completion, messages):
            self._is_ollama = True
            raise CallError(Cause.REFUSED_SETTING, "Ollama's context may have been too short.")
        return completion

    async def _post(self, url: str, payload: dict[str, Any]) -> Any:
        response = await self._client.post(url, payload, self._headers)
        body = response.body.decode(errors="replace")
        if response.status != 200:
            raise error_response(url, response.status, body, response.headers)
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise not_json(url, body) from None

    async def close(self) -> None:
        await self._client.close()


class OllamaAgent(ServerAgent):
    """`ollama/MODEL`."""

    _KEY_VARIABLE = "OLLAMA_API_KEY"

    async def send(self, messages: list[Message], settings: dict[str, Any]) -> Any:
        settings |= whole_distribution(settings)
        return await self._ollama.send(messages, settings)


class _OllamaChat:
    """Ollama's native API, the only one that can set the context size and forbid truncation.

    LiteLLM passes on neither that ban nor log-probabilities. The context only grows, and in steps,
    since it takes memory and each change reloads the model.
    """

    def __init__(self, model: str, post: Callable[[dict[str, Any]], Awaitable[Any]]) -> None:
        self._model = model
        self._post = post
        self._context = 0

    async def send(self, messages: list[Message], settings: dict[str, Any]) -> dict[str, Any]:
        limit = settings.pop("max_tokens", DEFAULT_MAX_TOKENS)
        size = prompt_bytes(messages) + 16 * len(messages)
        context = self._grow(size // 2 + min(limit, DEFAULT_MAX_TOKENS))
        settings |= {"num_predict": limit, "num_ctx": context}
        logprobs = {name: value for name, value in settings.items() if "logprobs" in name}
        options = {name: value for name, value in settings.items() if name not in logprobs}
        payload = {"model": self._model, "messages": messages, "options": options, **logprobs}
        try:
            reply = await self._post(payload | {"stream": False, "truncate": False, "shift": False})
        except CallError as error:
            if not _OVERFLOW.search(str(error)):
                raise
            can_grow = self._grow(size + min(limit, DEFAULT_MAX_TOKENS)) > context
            cause = Cause.REFUSED_SETTING if can_grow else Cause.PROMPT_TOO_LONG
            raise CallError(cause, f"{error} Use a model with a longer context.") from error
        if not isinstance(reply, dict) or "message" not in reply:
            return {"error": reply}
        read, written = reply.get("prompt_eval_count") or 0, reply.get("eval_count") or 0
        check_nothing_dropped(messages, read, "Use a model with a longer context.")
        # Older versions go on past the context, and forget the prompt as they do.
        if written < limit and read + written >= context - 8 and self._grow(read + limit) > context:
            raise CallError(Cause.REFUSED_SETTING, f"The reply outgrew {context:,} tokens.")
        return _as_completion(reply)

    def _grow(self, tokens: int) -> int:
        self._context = max(self._context, -(-tokens // _STEP) * _STEP)
        return self._context


def _may_have_overflowed(completion: Any, messages: Sequence[Message]) -> bool:
    """Whether an OpenAI-style reply is from Ollama, and may have outgrown its default context."""
    if (
        not isinstance(completion, dict)
        or completion.get("system_fingerprint") != OLLAMA_FINGERPRINT
    ):
        return False
    written = (completion.get("usage") or {}).get("completion_tokens") or 0
    return bool(prompt_bytes(messages) + written > OLLAMA_CONTEXT)


def _as_completion(reply: Mapping[str, Any]) -> dict[str, Any]:
    message = reply["message"] if isinstance(reply["message"], Mapping) else {}
    choice = {
        "message": {"content": message.get("content"), "reasoning": message.get("thinking")},
        "finish_reason": reply.get("done_reason") if reply.get("done", True) else "error",
        "logprobs": reply.get("logprobs"),
    }
    usage = {
        "prompt_tokens": reply.get("prompt_eval_count"),
        "completion_tokens": reply.get("eval_count"),
    }
    return {"model": reply.get("model"), "choices": [choice], "usage": usage}
