"""What every model behind a chat API shares: the payload, one retry loop, and the response."""

import asyncio
import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from arena.options import AgentOptions
from graphs.agent import Capability
from graphs.records import Message, Reply, Request, Status
from tasks.errors import InputError

DEFAULT_MAX_TOKENS = 4096
_ATTEMPTS = 5
_FAILURES_IN_A_ROW = 5
_LONGEST_WAIT = 120.0
_BACKOFF = wait_random_exponential(multiplier=0.5, max=30)
_REMEDIES = {
    401: "Check the key.",
    402: "Check the account's balance.",
    403: "Check that the key may use this model.",
    404: "Check the model's name and the URL, which usually ends in /v1.",
}
_FILTERED = re.compile(r"content[_ ]?(?:filter|policy|management policy)", re.IGNORECASE)
_FINISHES: dict[str, Status] = {"length": "truncated", "content_filter": "refused"}


class AgentStoppedError(Exception):
    """Further calls to this agent would fail too."""


class CallError(Exception):
    """One failed attempt. `status` is the HTTP status, if a response came."""

    def __init__(self, cause: str, status: int | None = None, retry_after: Any = None) -> None:
        super().__init__(cause)
        self.status = status
        try:
            self.wait = min(max(0.0, float(retry_after)), _LONGEST_WAIT)
        except (TypeError, ValueError):
            self.wait = 0.0

    @property
    def transient(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


def check_url(url: str) -> str:
    """The URL is stored with the run, so it may hold nothing secret."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if "@" in url or "?" in url:
        raise InputError(
            "A server's URL may hold no password or query, since it is stored with the run. "
            "Put the key in ARENA_API_KEY, or in the variable that key_env names."
        )
    if not valid:
        raise InputError(f"{url!r} is not a server's URL. Write it like http://localhost:8080/v1.")
    return url.rstrip("/")


def configured_key(options: AgentOptions) -> str | None:
    if options.key_env is None:
        return None
    if key := os.environ.get(options.key_env, "").strip():
        return key
    # Somebody may have written the key itself there.
    name = options.key_env if options.key_env.isupper() else "that key_env names"
    raise InputError(f"The environment variable {name} is not set. Set it to the agent's key.")


class RemoteAgent(ABC):
    capabilities: frozenset[Capability] = frozenset({"sampling", "free_text"})

    def __init__(self, model: str, options: AgentOptions, timeout: float) -> None:
        self._model = model
        self._price = options.price
        self._timeout = timeout
        self._failures_in_a_row = 0

    @abstractmethod
    async def send(self, payload: dict[str, Any]) -> Any:
        """Make one attempt. Gives a chat completion as JSON data, or raises `CallError`."""

    async def reply(self, request: Request) -> Reply:
        sampling = request.sampling
        sent: dict[str, Any] = {"max_tokens": sampling.max_tokens or DEFAULT_MAX_TOKENS}
        if sampling.temperature is not None:
            sent["temperature"] = sampling.temperature
        seen = list(request.messages)
        if request.prefill:
            seen.append(Message(role="assistant", content=request.prefill))
        payload = {"model": self._model, "messages": [dict(message) for message in seen], **sent}
        retrying = AsyncRetrying(
            retry=retry_if_exception(
                lambda error: isinstance(error, CallError) and error.transient
            ),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=_wait,
            reraise=True,
        )
        try:
            reply: Reply = await retrying(self._attempt, payload)
        except CallError as error:
            if error.status == 400 and _FILTERED.search(str(error)):
                return Reply(status="refused", error=str(error), seen=seen, sent=sent)
            self._stop_if_hopeless(error)
            return Reply(status="error", error=str(error), seen=seen, sent=sent)
        self._failures_in_a_row = 0
        # Some servers echo a prefill and some do not.
        prefill = request.prefill or ""
        return replace(reply, text=prefill + reply.text.removeprefix(prefill), seen=seen, sent=sent)

    async def _attempt(self, payload: dict[str, Any]) -> Reply:
        try:
            async with asyncio.timeout(self._timeout):
                completion = await self.send(payload)
        except TimeoutError:
            raise CallError(f"No reply within {self._timeout:g} seconds (--timeout).") from None
        try:
            return self._read(completion)
        except (AttributeError, LookupError, TypeError):
            raise CallError(f"The response is no chat completion: {completion!s:.300}") from None

    def _stop_if_hopeless(self, error: CallError) -> None:
        # A rejection is about one request, and comes back before the good replies do.
        self._failures_in_a_row += error.transient
        if error.status in _REMEDIES:
            raise AgentStoppedError(f"{error} {_REMEDIES[error.status]}")
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            raise AgentStoppedError(
                f"{_FAILURES_IN_A_ROW} calls in a row failed. The last: {error}"
            )

    def _read(self, completion: Mapping[str, Any]) -> Reply:
        choice = completion["choices"][0]
        if choice.get("finish_reason") == "error":
            raise CallError(f"The provider failed while replying: {choice!s:.300}")
        message = choice["message"]
        content = message.get("content") or message.get("refusal") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        return Reply(
            text=content,
            reasoning=str(reasoning) if reasoning else None,
            status="refused"
            if message.get("refusal")
            else _FINISHES.get(choice.get("finish_reason"), "ok"),
            model=str(completion.get("model") or self._model),
            usage=self._usage(completion.get("usage") or {}),
        )

    def _usage(self, reported: Mapping[str, Any]) -> dict[str, float]:
        """What was not reported stays out: it is unknown, not zero."""
        details = reported.get("completion_tokens_details") or {}
        counts = {
            "input_tokens": reported.get("prompt_tokens"),
            "output_tokens": reported.get("completion_tokens"),
            "reasoning_tokens": details.get("reasoning_tokens"),
            "cost": reported.get("cost"),
        }
        usage = {k: n for k, n in counts.items() if isinstance(n, int | float) and math.isfinite(n)}
        if not usage.get("input_tokens"):
            return {}
        if price := self._price:
            spent = (
                usage["input_tokens"] * price.input + usage.get("output_tokens", 0) * price.output
            )
            usage["cost"] = spent / 1e6
        return usage


def _wait(attempt: RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    return max(_BACKOFF(attempt), error.wait if isinstance(error, CallError) else 0.0)
