"""Meter the LangChain model calls that a user's agent makes on the way to one reply.

A callback handler sees each call. It is found through a context variable, which
`carry_into_threads` passes on to the agent's own threads and pools.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache
from threading import Thread
from typing import Any, Protocol
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from arena.agents.errors import CallError, Cause
from arena.agents.remote.responses import diagnose, read_usage
from arena.agents.token_limit import (
    DEFAULT_MAX_TOKENS,
    check_nothing_dropped,
    finish_status,
    most_prompt_tokens,
    used_up,
)
from arena.store.accounts import Tokens
from graphs.records import Message, Reply, Status

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")

started_from: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)
"""The event loop that handed this thread its work, and that may be blocked until it is done."""
in_own_thread = ContextVar("in_own_thread", default=False)
"""Unlike a pool's work, a thread may outlast the call that started it, and serve others."""

SETTINGS = ("temperature", "max_tokens")
"""Those that Arena passes on to a LangChain model."""
_NO_ANSWER: dict[Cause, Status] = {Cause.FILTERED: "refused", Cause.OUT_OF_TOKENS: "truncated"}
_FREE = {"input_tokens": 0, "output_tokens": 0}
_LABEL_TOKENS = 16
"""A model with so low a limit is meant to be cut off."""


class Meter(Protocol):
    """Puts inner calls under the run's caps. It belongs to the engine's event loop."""

    async def permit(self, name: str, bound: Tokens, can_wait: bool) -> bool: ...

    def ended(self, name: str, usage: Mapping[str, float]) -> None: ...


class NotPermitted(BaseException):
    """A cap was reached. Not an `Exception`, so that the agent's own retries do not catch it."""


@dataclass
class InnerCall:
    prompt: list[Message]
    sent: dict[str, Any]
    is_ollama: bool
    reply: Reply | None = None
    logprobs: Any = None
    error: CallError | None = None

    def lacked(self, setting: str, value: float) -> bool:
        is_untold = self.is_ollama and setting == "max_tokens" and setting not in self.sent
        return not is_untold and self.sent.get(setting) != value


class InnerCalls(BaseCallbackHandler):
    """The inner calls of one attempt. LangChain calls its methods from the agent's threads."""

    ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(self, meter: Meter) -> None:
        self.ended: list[InnerCall] = []
        self.has_returned = False
        self._meter = meter
        self._loop = asyncio.get_running_loop()
        self._open: dict[UUID, InnerCall] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **details: Any
    ) -> None:
        prompt = [Message(role=each.type, content=each.text) for each in messages[0]]
        tools = [getattr(each, "tool_calls", "") for each in messages[0]]
        self._start(run_id, prompt, tools, details)

    def on_llm_start(
        self, serialized: Any, prompts: list[str], *, run_id: UUID, **details: Any
    ) -> None:
        self._start(run_id, [Message(role="user", content=prompts[0])], [], details)

    def _start(self, run: UUID, prompt: list[Message], tools: list[Any], details: Any) -> None:
        metadata = details.get("metadata") or {}
        settings = {name: metadata.get(f"ls_{name}") for name in SETTINGS}
        sent = {name: value for name, value in settings.items() if value is not None}
        tools = [*filter(None, tools), (details.get("invocation_params") or {}).get("tools")]
        size = most_prompt_tokens([*(each["content"] for each in prompt), str(tools)])
        limit = sent.get("max_tokens", 0)
        bound = Tokens(size, limit if limit > 0 else DEFAULT_MAX_TOKENS)
        # A blocking call on an event loop holds up the very calls that it would wait for.
        blocked = asyncio._get_running_loop() or started_from.get()
        if blocked is not self._loop and not (self.has_returned and in_own_thread.get()):
            asking = self._meter.permit(str(run), bound, blocked is None)
            if not asyncio.run_coroutine_threadsafe(asking, self._loop).result():
                raise NotPermitted
        self._open[run] = InnerCall(prompt, sent, metadata.get("ls_provider") == "ollama")

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        call, first = self._open.pop(run_id), response.generations[0][0]
        if message := getattr(first, "message", None):
            reply, metadata = read_message(message), message.response_metadata
        else:
            usage = read_usage((response.llm_output or {}).get("token_usage"))
            reply, metadata = Reply(text=first.text, usage=usage), {}
        limit = call.sent.get("max_tokens", 0)
        if reply.status == "ok" and limit > 0 and used_up(limit, reply.usage, reply.text):
            reply = replace(reply, status="truncated")
        if reply.status == "ok" and not reply.text and reply.usage.get("output_tokens") == 0:
            call.error = CallError(Cause.EMPTY_REPLY, "The model sent an empty reply.")
        if call.is_ollama:
            try:
                read = reply.usage.get("input_tokens", 0)
                check_nothing_dropped(call.prompt, read, "Raise the model's num_ctx.")
            except CallError as error:
                call.error = error
        call.reply, call.logprobs = reply, metadata.get("logprobs")
        self._end(run_id, call, reply.usage)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        call, usage = self._open.pop(run_id, None), {}
        if call is None or not isinstance(error, Exception):
            return
        call.error = failure = diagnose(error, "The agent's model")
        if completion := getattr(error, "completion", None):
            # OpenAI's client raises for structured output that was cut off.
            usage = read_usage(completion.model_dump()["usage"])
        elif not (failure.may_be_billed or failure.cause is Cause.OUT_OF_TOKENS):
            usage = dict(_FREE)
        if status := _NO_ANSWER.get(failure.cause):
            call.reply = Reply(status=status, error=str(failure), usage=usage)
        self._end(run_id, call, usage)

    def _end(self, run: UUID, call: InnerCall, usage: Mapping[str, float]) -> None:
        self.ended.append(call)
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._meter.ended, str(run), usage)

    def usage(self) -> dict[str, float]:
        return _total_usage(call.reply.usage for call in self.ended if call.reply)

    def source_of(self, reply: Reply) -> InnerCall | None:
        """The call whose outcome the agent passed on, perhaps through an output parser."""
        calls, text = self.ended, reply.text.strip()
        if not calls or reply.status == "error" or not text:
            return calls[-1] if calls else None
        if reply.values is not None:
            is_the_only = (
                len(calls) == 1 and not 0 < calls[0].sent.get("max_tokens", 0) <= _LABEL_TOKENS
            )
            return calls[0] if is_the_only and calls[0].reply else None
        texts = [(call.reply.text.strip() if call.reply else "", call) for call in reversed(calls)]
        same = (call for own, call in texts if own == text)
        overlapping = (call for own, call in texts if own and (own in text or text in own))
        return next(same, None) or next(overlapping, None)


current_calls: ContextVar[InnerCalls | None] = ContextVar("current_calls", default=None)
register_configure_hook(current_calls, inheritable=True)


@cache
def carry_into_threads(*variables: ContextVar[Any]) -> None:
    """Patch threads and pools to inherit these variables. No effect where none is set."""
    start, submit = Thread.start, ThreadPoolExecutor.submit

    def carrying(work: Callable[..., Any], is_own: bool) -> Callable[..., Any] | None:
        values = {variable: variable.get() for variable in variables}
        if not any(values.values()):
            return None
        values[started_from] = asyncio._get_running_loop() or started_from.get()
        values[in_own_thread] = is_own

        def carried(*args: Any, **kwargs: Any) -> Any:
            context = copy_context()
            for variable, value in values.items():
                context.run(variable.set, value)
            return context.run(work, *args, **kwargs)

        return carried

    def start_carrying(thread: Any) -> None:
        if carried := carrying(thread.run, True):
            thread.run = carried
        start(thread)

    def submit_carrying(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if carried := carrying(work, in_own_thread.get()):
            # The pool's threads outlast this call, and must inherit nothing from it.
            return Context().run(submit, pool, carried, *args, **kwargs)
        return submit(pool, work, *args, **kwargs)

    Thread.start = start_carrying  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_carrying  # type: ignore[method-assign]


def read_message(message: BaseMessage) -> Reply:
    """Each LangChain integration has its own keys for why a reply ended."""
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
        usage=_usage_of(message),
    )


def _usage_of(message: Any) -> dict[str, float]:
    used = getattr(message, "usage_metadata", None) or {}
    usage = {name: used[name] for name in ("input_tokens", "output_tokens") if name in used}
    if reasoning := used.get("output_token_details", {}).get("reasoning"):
        usage["reasoning_tokens"] = reasoning
    if cached := used.get("input_token_details", {}).get("cache_read"):
        usage["cached_tokens"] = cached
    return usage


def _total_usage(usages: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Empty if any call's usage is unknown, since a partial sum would look like the total."""
    total: dict[str, float] = {}
    for usage in usages:
        if not usage:
            return {}
        total |= {name: total.get(name, 0) + count for name, count in usage.items()}
    return total
