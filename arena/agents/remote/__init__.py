"""Models behind a chat API: the key, and one attempt within a deadline.

There are two routes: `server` calls a server directly, and `provider` goes through LiteLLM.
"""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from arena.agents.errors import CallError, Cause, TimeoutStreak
from arena.agents.logprobs import distributed_field, read_logprobs
from arena.agents.model_params import ModelParams
from arena.agents.remote.params import AcceptedSettings, ServiceQuirks
from arena.agents.remote.responses import is_unroutable, read_completion
from arena.agents.token_limit import (
    DEFAULT_MAX_TOKENS,
    OLLAMA_FINGERPRINT,
    REASONING_MAX_TOKENS,
    TokenLimit,
    check_nothing_dropped,
    likely_tokens,
)
from arena.options import AgentOptions
from graphs.calls import Capability
from graphs.records import Message, Reply, Request, Sampling
from tasks.errors import InputError

CONNECT_SECONDS = 10


class RemoteAgent(ABC):
    _default_limit = REASONING_MAX_TOKENS
    """Any model may reason, unless it is known not to."""
    _most_output: int | None = None
    """The model's largest token limit, if known."""
    _quirks: ServiceQuirks

    def __init__(
        self, model: str, options: AgentOptions, timeout: float, warn: Callable[[str], None]
    ) -> None:
        offered: set[Capability] = {"sampling", "free_text"}
        if options.logprobs:
            offered.add("log_probabilities")
        self.capabilities = frozenset(offered)
        self._model = model
        self._options = options
        self._timeout = timeout
        self._warn = warn
        self._accepted = AcceptedSettings(model, warn)
        self._params = ModelParams(options, model)
        self._limit = TokenLimit()
        self._timeouts = TimeoutStreak()

    def defaults(self, of_the_task: Sampling) -> Sampling:
        """A task's limit is meant for the reply, and leaves no room for reasoning."""
        limit = of_the_task.max_tokens or self._default_limit
        if self._default_limit == REASONING_MAX_TOKENS or self._params.asks_for_reasoning:
            with_a_reply = self._params.thinking_budget + DEFAULT_MAX_TOKENS
            limit = max(limit, REASONING_MAX_TOKENS, with_a_reply)
        return replace(of_the_task, max_tokens=min(limit, self._most_output or limit))

    @abstractmethod
    def start(self) -> None:
        """Find the key."""

    @abstractmethod
    async def send(
        self, messages: list[Message], settings: dict[str, Any], sampling: Sampling
    ) -> Any:
        """Make one request. Gives a chat completion as JSON data, or raises `CallError`.

        A route that rewrites the settings leaves in `settings` what really went out. It adds the
        user's parameters for `sampling`, which stay out of `settings`.
        """

    async def reply(self, request: Request) -> Reply:
        """One attempt. The runner decides whether to make another."""
        seen = list(request.messages)
        prefill = request.prefill or ""
        if prefill:
            seen.append(Message(role="assistant", content=prefill))
        wanted = request.sampling.max_tokens or self._default_limit
        limit = self._limit.fit(wanted, seen)
        asked = self._accepted.to_send(request.sampling, limit)
        sent = dict(asked)
        try:
            outgoing = self._quirks.for_caching(seen, request.shared_turns)
            completion = await self._send_in_time(outgoing, sent, request.sampling)
            found = read_completion(completion, self._model, limit or wanted)
            if completion.get("system_fingerprint") == OLLAMA_FINGERPRINT:
                read = found["usage"].get("input_tokens", 0)
                check_nothing_dropped(
                    seen, read, "Give it as ollama/MODEL, which sets the context."
                )
        except CallError as error:
            omitted = self._accepted.omitted(request.sampling, sent)
            sent |= self._params.sent(request.sampling)
            error.attempted = {"seen": seen, "sent": sent, "omitted": omitted}
            if error.cause is Cause.OUT_OF_TOKENS:
                # Such a call is billed, but comes without token counts.
                usage = {"input_tokens": likely_tokens(seen), "output_tokens": limit or wanted}
                return Reply(status="truncated", finish="length", usage=usage, **error.attempted)
            self._learn_from(error, asked, request.sampling, limit, seen)
            raise
        reasoning = found["reasoning"]
        if "temperature" in sent and self._quirks.ignored_temperature(completion, reasoning):
            del sent["temperature"]
            self._accepted.refuse("temperature", "DeepSeek ignores it in thinking mode.")
        omitted = self._accepted.omitted(request.sampling, sent)
        # Some servers echo a prefill and some do not.
        found["text"] = prefill + found["text"].removeprefix(prefill)
        if "logprobs" in asked and ("answer" in request.fields or distributed_field(request)):
            logprobs = completion["choices"][0].get("logprobs")
            if not logprobs:
                self._warn(f"{self._model} was asked for log-probabilities, and sent none.")
            found |= read_logprobs(logprobs, found["text"], request)
        reply = Reply(**found, seen=seen, sent=sent, omitted=omitted)
        return self._params.finish(reply, request, self._warn)

    def _learn_from(
        self,
        error: CallError,
        asked: dict[str, Any],
        sampling: Sampling,
        limit: int | None,
        messages: list[Message],
    ) -> None:
        """Arena's own settings adapt to an error. The user's parameters never do."""
        # A limit that is too low for a thinking budget must not be lowered further.
        may_be_too_high = "budget_tokens" not in error.statement
        if self._accepted.learn_from(error, asked) or (
            may_be_too_high and self._limit.learn_from(error, limit, messages)
        ):
            error.cause = Cause.REFUSED_SETTING
        elif is_unroutable(error) and (names := list(self._params.flat_body(sampling))):
            self._params.reject(error, names)
        else:
            self._params.blame(error, sampling)

    async def _send_in_time(
        self, messages: list[Message], settings: dict[str, Any], sampling: Sampling
    ) -> Any:
        timed_out = self._timeouts.begin()
        # An HTTP client's timeout restarts with each byte, so a slow stream would outlast it.
        try:
            async with asyncio.timeout(self._timeout):
                completion = await self.send(messages, settings, sampling)
        except TimeoutError:
            raise timed_out(f"No reply within {self._timeout:g} seconds (--timeout).") from None
        self._timeouts.note_reply()
        return completion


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
    # The user may have put the key itself in key_env, so the value is not always shown.
    name = options.key_env if options.key_env.isupper() else "that key_env names"
    raise InputError(f"The environment variable {name} is not set. Set it to the agent's key.")


def usable_key(key: str, model: str) -> str:
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key for {model} contains an invalid character. Set it again.")
    return key
