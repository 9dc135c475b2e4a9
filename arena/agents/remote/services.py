"""Where a service departs from OpenAI's chat API without an error. Both routes go by this."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from graphs.records import Message

HOSTS = {"openrouter.ai": "openrouter", "api.deepseek.com": "deepseek"}
"""LiteLLM's names for the services at these hosts."""

_GPT = re.compile(r"gpt-(\d)(?:\.(\d+))?\b")


def whole_distribution(settings: Mapping[str, Any]) -> dict[str, float]:
    """Ollama and llama.cpp cut its tail by default, so resampling would understate entropy."""
    return {"top_k": 0, "top_p": 1, "min_p": 0} if settings.get("temperature") == 1 else {}


@dataclass(frozen=True)
class Service:
    name: str
    model: str

    @classmethod
    def of(cls, model: str, url: str | None, provider: str = "") -> "Service":
        return cls(HOSTS.get(urlsplit(url or "").hostname or "", provider), model)

    def extra_body(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        if self.name != "openrouter":
            return {}
        # Left alone, it cuts the middle out of a prompt that overflows a small context, and
        # routes to providers that ignore a setting.
        extras: dict[str, Any] = {"plugins": [{"id": "context-compression", "enabled": False}]}
        if "temperature" in settings or "logprobs" in settings:
            extras["provider"] = {"require_parameters": True}
        return extras

    def ignored_temperature(self, completion: Mapping[str, Any], reasoning: str | None) -> bool:
        """DeepSeek does while it thinks, also behind a gateway. Its weights elsewhere do not."""
        is_deepseek = (
            self.name == "deepseek"
            or completion.get("provider") == "DeepSeek"
            or completion.get("model") == "deepseek-reasoner"
            or "prompt_cache_miss_tokens" in (completion.get("usage") or {})
        )
        return is_deepseek and bool(reasoning)

    def for_caching(self, messages: list[Message], shared: int) -> list[Message]:
        """The messages as they go out, when many requests begin with the first `shared`."""
        if not (0 < shared <= len(messages) and (marker := self._cache_marker())):
            return messages
        last = messages[shared - 1]
        marked: Any = [{"type": "text", "text": last["content"], **marker}]
        before, after = messages[: shared - 1], messages[shared:]
        return [*before, Message(role=last["role"], content=marked), *after]

    def _cache_marker(self) -> dict[str, Any]:
        """These cache only up to a marker. Others need none, and some would charge for one."""
        if self.name == "anthropic" or (self.name == "openrouter" and "claude" in self.model):
            return {"cache_control": {"type": "ephemeral"}}
        gpt = _GPT.search(self.model)
        if gpt and (int(gpt[1]), int(gpt[2] or 0)) >= (5, 6):
            return {"prompt_cache_breakpoint": {"mode": "explicit"}}
        return {}
