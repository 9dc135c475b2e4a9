"""Read a chat completion in OpenAI's shape."""

import math
from collections.abc import Mapping
from typing import Any

from arena.agents.failures import CallError, Cause
from arena.agents.finishes import finish_status, used_up
from arena.agents.remote.diagnosis import error_within


def read_completion(completion: Any, model: str, max_tokens: int) -> dict[str, Any]:
    """The attributes of a `Reply`. Raises `CallError` where the provider failed."""
    try:
        return _read(completion, model, max_tokens)
    except (AttributeError, LookupError, TypeError):
        problem = f"The response is no chat completion: {completion}"
        raise CallError(Cause.BROKEN_REPLY, problem) from None


def _read(completion: Mapping[str, Any], model: str, max_tokens: int) -> dict[str, Any]:
    if error := error_within(completion, model):
        raise error
    choice = completion["choices"][0]
    finish = choice.get("native_finish_reason") or choice.get("finish_reason")
    status = finish_status(finish, choice.get("finish_reason"))
    if status == "error":
        raise CallError(Cause.SERVER_ERROR, f"The provider failed while replying: {choice}")
    message = choice["message"]
    text, reasoning = _texts(message)
    usage = read_usage(completion.get("usage"))
    if (text or reasoning) and not usage.get("output_tokens"):
        # Text cannot be made of no tokens. LiteLLM puts 0 for a count that is missing.
        usage = {name: n for name, n in usage.items() if name == "input_tokens"}
    if message.get("refusal"):
        status = "refused"
    elif status == "ok" and used_up(max_tokens, usage, text):
        status = "truncated"
    elif status == "truncated" and not (text or reasoning or usage.get("output_tokens")):
        # LiteLLM makes such a reply out of OpenAI's error.
        raise CallError(Cause.OUT_OF_TOKENS, "The model used all its tokens, and wrote nothing.")
    elif status == "ok" and not (text or reasoning) and _wrote_no_token(completion):
        raise CallError(Cause.EMPTY_REPLY, f"{model} sent an empty reply.")
    return {
        "text": text,
        "reasoning": reasoning,
        "status": status,
        "finish": str(finish) if finish else None,
        "model": str(completion.get("model") or model),
        "usage": usage,
    }


def _wrote_no_token(completion: Mapping[str, Any]) -> bool:
    """A passing fault of the provider. A model that chooses to say nothing uses a token for it."""
    usage = completion.get("usage") or {}
    hidden = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    return bool((usage.get("completion_tokens") or 0) <= hidden)


def _texts(message: Mapping[str, Any]) -> tuple[str, str | None]:
    content = message.get("content") or message.get("refusal") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if not isinstance(content, str):
        reasoning = reasoning or _join(content, "thinking")
        content = _join(content, "text")
    return content, str(reasoning) if reasoning else None


def _join(parts: Any, kind: str) -> str:
    """The parts of one type. A part of thinking may itself hold parts of text."""
    found = (part[kind] for part in parts if part.get("type") == kind)
    return "".join(each if isinstance(each, str) else _join(each, "text") for each in found)


def _cost(reported: Mapping[str, Any]) -> Any:
    """Under the user's own provider key, OpenRouter's `cost` is only its fee."""
    cost = reported.get("cost")
    upstream = (reported.get("cost_details") or {}).get("upstream_inference_cost")
    if reported.get("is_byok", not cost) and upstream:
        return (cost or 0) + upstream
    return None if reported.get("is_byok") else cost


def read_usage(reported: Any) -> dict[str, float]:
    """What was not reported stays out: it is unknown, not zero."""
    if not isinstance(reported, Mapping):
        return {}
    details = reported.get("completion_tokens_details")
    prompt = reported.get("prompt_tokens_details")
    counts = {
        "input_tokens": reported.get("prompt_tokens"),
        "output_tokens": reported.get("completion_tokens"),
        "reasoning_tokens": details.get("reasoning_tokens") if isinstance(details, dict) else None,
        "cached_tokens": prompt.get("cached_tokens") or None if isinstance(prompt, dict) else None,
        "total": reported.get("total_tokens"),
        "cost": _cost(reported),
    }
    usage = {k: n for k, n in counts.items() if isinstance(n, int | float) and 0 <= n < math.inf}
    total = usage.pop("total", 0)
    if not usage.get("input_tokens"):
        return {}
    # Some providers leave reasoning out of the completion's tokens, and bill it all the same.
    if (beyond_input := total - usage["input_tokens"]) > usage.get("output_tokens", 0):
        usage["output_tokens"] = beyond_input
    if usage.get("reasoning_tokens", 0) > usage.get("output_tokens", math.inf):
        usage["output_tokens"] += usage["reasoning_tokens"]
    return usage
