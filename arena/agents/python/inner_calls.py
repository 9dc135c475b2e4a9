"""Meter and record the model calls that a user's agent makes on the way to one reply.

A callback handler sees each of LangChain's, and `arena.step` reports the others. Both find it
through a context variable, which `carry_into_threads` passes on to the agent's threads and pools.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import cache
from threading import Thread
from time import perf_counter
from typing import Any, Protocol
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from arena.agents.errors import CallError, Cause
from arena.agents.python.client_retries import watch_retries
from arena.agents.python.langchain_steps import LangChainSteps, current_model_call, current_steps
from arena.agents.remote.responses import diagnose, read_usage
from arena.agents.token_limit import (
    DEFAULT_MAX_TOKENS,
    check_nothing_dropped,
    finish_status,
    most_prompt_tokens,
    used_up,
)
from arena.steps.reporting import ReportedStep, current_listener
from arena.steps.trace import UNFINISHED, Span, Trace, current_span
from arena.steps.values import read_counts
from arena.store.accounts import Tokens
from graphs.records import Message, Reply, Request, Status
from graphs.seeding import digest

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")

started_from: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)
"""The event loop that handed this thread its work, and that may be blocked until it is done."""
in_own_thread = ContextVar("in_own_thread", default=False)
"""Unlike a pool's work, a thread may outlast the call that started it, and serve others."""

SETTINGS = ("temperature", "max_tokens")
"""Those that Arena passes on to a LangChain model."""
_NO_ANSWER: dict[Cause, Status] = {Cause.FILTERED: "refused", Cause.OUT_OF_TOKENS: "truncated"}
_FREE = {"input_tokens": 0, "output_tokens": 0}
_DETAILS = ("reasoning_tokens", "cached_tokens")
"""A call that states none of these has none."""
_LABEL_TOKENS = 16
"""A model with so low a limit is meant to be cut off."""


class Meter(Protocol):
    """Puts inner calls under the run's caps. It belongs to the engine's event loop."""

    async def permit(self, name: str, bound: Tokens, can_wait: bool) -> bool: ...

    def ended(self, name: str, usage: Mapping[str, float]) -> None: ...


class NotPermitted(BaseException):
    """A cap was reached. Not an `Exception`, so that the agent's own retries do not catch it."""


@dataclass(eq=False)
class InnerCall:
    span: Span
    bound: Tokens
    sent: dict[str, Any]
    prompt_hash: str | None = None
    """`None` for a call that `arena.step` reports, of which Arena knows only what it is told."""
    ollama_prompt: list[Message] | None = None
    is_sent: bool = False
    name: str = field(default_factory=lambda: uuid4().hex)
    """Under which the meter knows it."""
    reply: Reply | None = None
    logprobs: Any = None
    error: CallError | None = None

    def lacked(self, setting: str, value: float) -> bool:
        is_untold = self.ollama_prompt and setting == "max_tokens" and setting not in self.sent
        return not (is_untold or self.prompt_hash is None) and self.sent.get(setting) != value


class InnerCalls(BaseCallbackHandler):
    """The inner calls and steps of one attempt. Its methods run in the agent's threads."""

    ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(
        self, meter: Meter, request: Request, warn: Callable[[str], None], *, of_a_runnable: bool
    ) -> None:
        self.ended: list[InnerCall] = []
        self.has_returned = False
        self.trace = Trace()
        self.langchain = LangChainSteps(self.trace, request.messages, of_a_runnable=of_a_runnable)
        self._meter = meter
        self._request = request
        self._warn = warn
        self._loop = asyncio.get_running_loop()
        self._open: dict[object, InnerCall] = {}
        """By LangChain's run id, or else by span."""

    def listen_in(self, context: Context) -> None:
        context.run(current_calls.set, self)
        context.run(current_listener.set, self)
        context.run(current_steps.set, self.langchain)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **details: Any
    ) -> None:
        self._start(run_id, messages[0], serialized, details)

    def on_llm_start(
        self, serialized: Any, prompts: list[str], *, run_id: UUID, **details: Any
    ) -> None:
        self._start(run_id, [HumanMessage(prompts[0])], serialized, details)

    def _start(self, run: UUID, messages: list[BaseMessage], serialized: Any, details: Any) -> None:
        metadata = details.get("metadata") or {}
        settings = {name: metadata.get(f"ls_{name}") for name in SETTINGS}
        sent = {name: value for name, value in settings.items() if value is not None}
        prompt = [Message(role=each.type, content=each.text) for each in messages]
        tools = [getattr(each, "tool_calls", "") for each in messages]
        tools = [*filter(None, tools), (details.get("invocation_params") or {}).get("tools")]
        size = most_prompt_tokens([*(each["content"] for each in prompt), str(tools)])
        limit = sent.get("max_tokens", 0)
        bound = Tokens(size, limit if limit > 0 else DEFAULT_MAX_TOKENS)
        name = metadata.get("ls_model_name") or (serialized or {}).get("name") or "model"
        parent = self.langchain.enclosing(details.get("parent_run_id"))
        span = self.trace.begin("model", name, parent, self.langchain.model_input(messages))
        for_ollama = prompt if metadata.get("ls_provider") == "ollama" else None
        self._add(run, InnerCall(span, bound, sent, digest(prompt), for_ollama))
        self.wait_for_permit(run)

    def begin_reported(self, step: ReportedStep) -> Span:
        span = self.trace.begin(step.kind, step.name, self.langchain.enclosing(), step.input)
        if step.kind == "model":
            # Its input may be only what is new, or the whole prompt.
            texts = [*(each["content"] for each in self._request.messages), str(step.input)]
            limit = step.max_tokens or self._request.sampling.max_tokens or DEFAULT_MAX_TOKENS
            sent = {"max_tokens": step.max_tokens} if step.max_tokens else {}
            self._add(span, InnerCall(span, Tokens(most_prompt_tokens(texts), limit), sent))
            current_model_call.set(span)
        return span

    def _add(self, key: object, call: InnerCall) -> None:
        """A reported model step around this call is no call itself, and hands over its permit."""
        watch_retries(_on_retry)
        for outer in _ancestors(call.span):
            if around := self._open.pop(outer, None):
                call.name, outer.kind = around.name, "node"
        self._open[key] = call

    def wait_for_permit(self, key: object) -> None:
        if asked := self._ask(key, asyncio._get_running_loop() or started_from.get()):
            self._proceed(key, asked.result())

    async def await_permit(self, key: object) -> None:
        if asked := self._ask(key, started_from.get()):
            self._proceed(key, await asyncio.wrap_future(asked))

    def _ask(self, key: object, blocked: asyncio.AbstractEventLoop | None) -> Future[bool] | None:
        """A call that blocks an event loop holds up the very calls that it would wait for."""
        call = self._open[key]
        if blocked is self._loop or (self.has_returned and in_own_thread.get()):
            call.is_sent = True
            return None
        asking = self._meter.permit(call.name, call.bound, blocked is None)
        return asyncio.run_coroutine_threadsafe(asking, self._loop)

    def _proceed(self, key: object, is_permitted: bool) -> None:
        if not is_permitted:
            self._open.pop(key).span.end(error=UNFINISHED)
            raise NotPermitted
        call = self._open[key]
        call.is_sent, call.span.start = True, perf_counter()

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        call, first = self._open.pop(run_id), response.generations[0][0]
        if message := getattr(first, "message", None):
            reply, call.logprobs = read_message(message), message.response_metadata.get("logprobs")
        else:
            usage = read_usage((response.llm_output or {}).get("token_usage"))
            reply, message = Reply(text=first.text, usage=usage), AIMessage(first.text)
        call.reply = reply = _checked_for_cut(reply, call)
        if reply.status == "ok" and not reply.text and reply.usage.get("output_tokens") == 0:
            call.error = CallError(Cause.EMPTY_REPLY, "The model sent an empty reply.")
        if call.ollama_prompt:
            try:
                read = reply.usage.get("input_tokens", 0)
                check_nothing_dropped(call.ollama_prompt, read, "Raise the model's num_ctx.")
            except CallError as error:
                call.error = error
        problem = None if reply.status == "ok" else reply.error or f"The reply was {reply.status}."
        call.span.end(self.langchain.model_output(message), problem, reply.usage)
        self._end(call, reply.usage)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if call := self._open.pop(run_id, None):
            self._fail(call, error)

    def end_reported(self, span: Span, step: ReportedStep, error: BaseException | None) -> None:
        call, usage = self._open.pop(span, None), read_counts(step.usage)
        if step.usage is not None and not (usage and step.kind == "model"):
            self._on_the_engines_loop(
                self._warn,
                f"The usage of arena.step({step.name!r}) is not counted. It needs kind='model', "
                "and input_tokens and output_tokens as numbers.",
            )
        if not call and step.kind == "model" and (usage := self._beyond_inner(span, usage)):
            call, span.kind = InnerCall(span, Tokens(), {}), "model"
        if not call:
            span.end(step.output, error)
        elif error and not usage:
            self._fail(call, error)
        else:
            said = step.output.get("content") if isinstance(step.output, Mapping) else step.output
            text = said if isinstance(said, str) else ""
            call.reply = _checked_for_cut(Reply(text=text, usage=usage), call)
            span.end(step.output, error, usage)
            self._end(call, usage)

    def _beyond_inner(self, span: Span, usage: Mapping[str, float]) -> dict[str, float]:
        """What a step used apart from the model calls inside it, which are counted already."""
        inner = [c.reply.usage for c in self.ended if c.reply and span in _ancestors(c.span)]
        counted = _total_usage(inner)
        rest = {name: n - counted[name] for name, n in usage.items() if name in counted}
        return (
            {name: max(n, 0) for name, n in rest.items()} if rest.get("input_tokens", 0) > 0 else {}
        )

    def _fail(self, call: InnerCall, error: BaseException) -> None:
        if not isinstance(error, Exception):
            call.span.end(error=error)
            # It was cancelled. The agent's next call may be waiting for what it has reserved.
            if call.is_sent:
                self._bill(call, {})
            return
        call.error = failure = diagnose(error, "The agent's model")
        usage = _usage_of_failure(failure)
        if completion := getattr(error, "completion", None):
            # OpenAI's client raises for structured output that was cut off.
            usage = read_usage(completion.model_dump()["usage"])
        if status := _NO_ANSWER.get(failure.cause):
            call.reply = Reply(status=status, error=str(failure), usage=usage)
        call.span.end(error=error, usage=call.reply.usage if call.reply else None)
        self._end(call, usage)

    def note_retry(self, key: object, failure: CallError) -> bool:
        """The call's client is about to try again. Whether the call is one of this attempt's."""
        if not (call := self._open.get(key)):
            return False
        failed = self.trace.begin("model", call.span.name, call.span.parent)
        failed.start = call.span.start
        failed.end(error=str(failure))
        call.is_sent, call.span.start = False, perf_counter()
        # Otherwise the next try takes over its permit.
        if failure.sent:
            self._bill(call, _usage_of_failure(failure))
        return True

    def _end(self, call: InnerCall, usage: Mapping[str, float]) -> None:
        self.ended.append(call)
        self._bill(call, usage)

    def _bill(self, call: InnerCall, usage: Mapping[str, float]) -> None:
        self._on_the_engines_loop(self._meter.ended, call.name, usage)

    def _on_the_engines_loop(self, function: Callable[..., None], *arguments: Any) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(function, *arguments, context=Context())

    def usage(self) -> dict[str, float]:
        return _total_usage(call.reply.usage for call in self.ended if call.reply)

    def so_far(self) -> dict[str, Any]:
        """What a failed reply keeps."""
        return {"usage": self.usage(), "steps": self.trace.steps()}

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


def _on_retry(failure: CallError) -> tuple[InnerCalls, object] | None:
    calls, key = current_calls.get(), current_model_call.get()
    return (calls, key) if calls and calls.note_retry(key, failure) else None


def _ancestors(span: Span) -> Iterator[Span]:
    while span.parent:
        yield (span := span.parent)


def _usage_of_failure(failure: CallError) -> dict[str, float]:
    return {} if failure.may_be_billed or failure.cause is Cause.OUT_OF_TOKENS else dict(_FREE)


def _checked_for_cut(reply: Reply, call: InnerCall) -> Reply:
    limit = call.sent.get("max_tokens", 0)
    is_cut = reply.status == "ok" and limit > 0 and used_up(limit, reply.usage, reply.text)
    return replace(reply, status="truncated") if is_cut else reply


@cache
def carry_into_threads(*variables: ContextVar[Any]) -> None:
    """Patch threads and pools to inherit the attempt and these variables, where any is set."""
    variables += (current_calls, current_listener, current_steps)
    start, submit = Thread.start, ThreadPoolExecutor.submit

    def carrying(work: Callable[..., Any], is_own: bool) -> Callable[..., Any] | None:
        values = {variable: variable.get() for variable in variables}
        if not any(values.values()):
            return None
        values[started_from] = asyncio._get_running_loop() or started_from.get()
        values[in_own_thread] = is_own
        values[current_span] = steps.enclosing() if (steps := current_steps.get()) else None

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
    every = list(usages)
    if not all(every):
        return {}
    names = dict.fromkeys(name for usage in every for name in usage)
    known = (name for name in names if name in _DETAILS or all(name in each for each in every))
    return {name: sum(usage.get(name, 0) for usage in every) for name in known}
