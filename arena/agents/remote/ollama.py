"""Ollama's own chat API.

Ollama drops the oldest messages that do not fit its context, by default 4,096 tokens. Only this
API can set the context and forbid that, and LiteLLM passes on neither that ban nor
log-probabilities.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from arena.agents.failures import CallError, Cause
from arena.agents.token_limit import DEFAULT_MAX_TOKENS, prompt_bytes
from graphs.records import Message

OLLAMA_SPEC = re.compile(r"ollama(?:_chat)?/(?P<model>.+)")
OLLAMA_URL = "http://localhost:11434"
FINGERPRINT = "fp_ollama"
"""The `system_fingerprint` of its OpenAI-style replies."""
DEFAULT_CONTEXT = 4096
_STEP = 8192
_OVERFLOW = re.compile(r"(?:exceeds|longer than) .{0,30}context", re.IGNORECASE)


class OllamaChat:
    """The context only grows, and in steps: it takes memory, and a change reloads the model."""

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


def may_have_overflowed(completion: Any, messages: Sequence[Message]) -> bool:
    """Of a reply from an OpenAI-style API, which may be Ollama's with its default context."""
    if not isinstance(completion, dict) or completion.get("system_fingerprint") != FINGERPRINT:
        return False
    written = (completion.get("usage") or {}).get("completion_tokens") or 0
    return bool(prompt_bytes(messages) + written > DEFAULT_CONTEXT)


def check_nothing_dropped(messages: Sequence[Message], tokens_read: float, remedy: str) -> None:
    """A word is at least one token."""
    words = sum(len(message["content"].split()) for message in messages)
    if words > DEFAULT_CONTEXT / 4 and 0 < tokens_read < words:
        raise CallError(
            Cause.PROMPT_TOO_LONG,
            f"Ollama read only {tokens_read:,} tokens of a prompt of {words:,} words, "
            f"and dropped the rest. {remedy}",
        )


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
