"""Ollama's own chat API, and its names for OpenAI's parameters."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from arena.agents.errors import CallError, Cause
from arena.agents.model_params import ModelParams, merged
from arena.agents.token_limit import (
    DEFAULT_MAX_TOKENS,
    OLLAMA_CONTEXT,
    OLLAMA_FINGERPRINT,
    check_nothing_dropped,
    prompt_bytes,
)
from graphs.records import Message, Sampling
from tasks.errors import InputError

_STEP = 8192
_OVERFLOW = re.compile(r"(?:exceeds|longer than) .{0,30}context", re.IGNORECASE)
_OPTIONS = (
    *("seed", "stop", "top_k", "top_p", "min_p", "typical_p", "repeat_last_n", "repeat_penalty"),
    *("presence_penalty", "frequency_penalty", "num_keep", "num_batch", "num_gpu", "num_thread"),
)
IN_OPENAI_STYLE = {
    *("reasoning_effort", "reasoning", "response_format", "seed", "stop", "top_p"),
    *("presence_penalty", "frequency_penalty"),
}
"""What Ollama's OpenAI-style API takes. It ignores any other parameter."""
_SWITCHES = [{"type": "disabled"}, {"type": "enabled"}]


def ollama_body(params: ModelParams, sampling: Sampling) -> dict[str, Any]:
    """The parameters as Ollama takes them. It would ignore any other, so that is refused."""
    given = params.body(sampling)
    if params.api_version:
        given["api_version"] = params.api_version
    extra = given.pop("extra_body", {})
    body: dict[str, Any] = {"options": {}}
    if (
        sum(name in given or name in extra for name in ("think", "thinking", "reasoning_effort"))
        > 1
    ):
        raise InputError(f"Give {params.model} only one of reasoning_effort, thinking and think.")
    for name, value in given.items():
        if name in _OPTIONS:
            body["options"][name] = [value] if name == "stop" and isinstance(value, str) else value
        elif name in ("think", "keep_alive"):
            body[name] = value
        elif name == "reasoning_effort":
            body["think"] = value != "none" and value
        elif name == "thinking" and value in _SWITCHES:
            body["think"] = value["type"] == "enabled"
        elif name == "response_format":
            body["format"] = sampling.json_schema
        else:
            what = (
                "such a value of thinking, which it turns only on or off"
                if name == "thinking"
                else name
            )
            raise InputError(
                f"Ollama would ignore {what}. Take it out for {params.model}, or give Ollama's own "
                "name for it in extra_body or extra_body.options."
            )
    return merged(body, extra)


class OllamaChat:
    """Ollama's native API, the only one that can set the context size and forbid truncation.

    LiteLLM passes on neither that ban nor log-probabilities. The context only grows, and in steps,
    since it takes memory and each change reloads the model.
    """

    def __init__(self, model: str, post: Callable[[dict[str, Any]], Awaitable[Any]]) -> None:
        self._model = model
        self._post = post
        self._context = 0

    async def send(
        self, messages: list[Message], settings: dict[str, Any], params: Mapping[str, Any]
    ) -> dict[str, Any]:
        limit = settings.pop("max_tokens", DEFAULT_MAX_TOKENS)
        size = prompt_bytes(messages) + 16 * len(messages)
        context = self._grow(size // 2 + min(limit, DEFAULT_MAX_TOKENS))
        settings |= {"num_predict": limit, "num_ctx": context}
        logprobs = {name: value for name, value in settings.items() if "logprobs" in name}
        options = {name: value for name, value in settings.items() if name not in logprobs}
        payload = {"model": self._model, "messages": messages, "options": options, **logprobs}
        payload = merged(payload, params)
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


def is_from_ollama(completion: Any) -> bool:
    return (
        isinstance(completion, dict) and completion.get("system_fingerprint") == OLLAMA_FINGERPRINT
    )


def may_have_overflowed(completion: Mapping[str, Any], messages: Sequence[Message]) -> bool:
    """Whether a reply from Ollama's OpenAI-style API may have outgrown its default context."""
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
