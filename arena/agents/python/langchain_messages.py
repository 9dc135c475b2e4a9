"""Read a LangChain message. Each integration has its own words for how a reply ended."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from arena.agents.finishes import finish_status
from graphs.records import Reply

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


def read_message(message: BaseMessage) -> Reply:
    details, extras = message.response_metadata, message.additional_kwargs
    reasons = [(details.get("incomplete_details") or {}).get("reason")]
    reasons += [details.get(key) for key in _FINISH_KEYS]
    finish = next(filter(None, reasons), None)
    blocks = [block for block in message.content if isinstance(block, dict)]
    refusals = [extras.get("refusal"), *(block.get("refusal") for block in blocks)]
    refusal = next(filter(None, refusals), "")
    status = "refused" if refusal else finish_status(*reasons)
    return Reply(
        text=str(message.text or refusal),
        reasoning=extras.get("reasoning_content") or None,
        status=status,
        error=f"The model stopped with {finish!r}." if status == "error" else None,
        finish=str(finish) if finish else None,
        model=details.get("model_name") or details.get("model"),
        usage=usage_of(message),
    )


def usage_of(message: Any) -> dict[str, float]:
    used = getattr(message, "usage_metadata", None) or {}
    usage = {name: used[name] for name in ("input_tokens", "output_tokens") if name in used}
    if reasoning := used.get("output_token_details", {}).get("reasoning"):
        usage["reasoning_tokens"] = reasoning
    if cached := used.get("input_token_details", {}).get("cache_read"):
        usage["cached_tokens"] = cached
    return usage


def total_usage(usages: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Unknown if any call's is, since a part would pass for the whole."""
    total: dict[str, float] = {}
    for usage in usages:
        if not usage:
            return {}
        total |= {name: total.get(name, 0) + count for name, count in usage.items()}
    return total
