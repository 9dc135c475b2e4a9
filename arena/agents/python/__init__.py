"""The user's own Python as an agent: a function, a LangChain runnable or a compiled LangGraph."""

import inspect
import json
import re
import traceback
from collections.abc import Callable, Mapping
from contextvars import Context
from copy import deepcopy
from dataclasses import replace
from enum import Enum
from functools import partial
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from arena.agents.changes.inputs import InputRecorder, current_recorder
from arena.agents.errors import REMEDIES, Cause, TimeoutStreak
from arena.agents.logprobs import distributed_field, read_logprobs
from arena.agents.model_params import ModelParams
from arena.agents.python.inner_calls import (
    InnerCalls,
    Meter,
    carry_into_threads,
    read_message,
)
from arena.agents.python.isolation import CallFailedError, CallTimedOutError, call_isolated
from arena.agents.python.model_arguments import ModelArguments
from arena.agents.python.model_settings import own_temperature
from arena.agents.python.runnable import (
    REPLY_KEYS,
    as_function,
    check_settings,
    checkpointed_graph,
    keeps_state,
    reads_facts,
    reads_sampling,
    reply_in,
    takes_context,
)
from arena.agents.python.threads import Threads
from arena.agents.remote.params import AcceptedSettings
from arena.options import AgentOptions
from graphs.calls import Capability
from graphs.parsing import as_probability
from graphs.records import Reply, Request, Sampling
from graphs.seeding import digest
from tasks.errors import InputError

_MOST_REPEATS = 3

_LABELLED = re.compile(r"\banswer\W{0,3}:", re.IGNORECASE)


class CountedFields(dict[str, Any]):
    """A reply's fields, with the tokens that were used to produce them."""

    usage: Mapping[str, float]


class UserAgent:
    capabilities: frozenset[Capability] = frozenset({"sampling", "free_text"})

    def __init__(
        self,
        target: Any,
        version: str | None,
        options: AgentOptions,
        *,
        name: str,
        timeout: float,
        on_callers_loop: bool,
        warn: Callable[[str], None],
    ) -> None:
        self.keeps_state = keeps_state(target, options.stateful)
        graph = checkpointed_graph(target) if self.keeps_state else None
        isolate = partial(call_isolated, timeout=timeout, on_callers_loop=on_callers_loop)
        self.threads = graph and Threads(graph, partial(isolate, context=Context()))
        self._params = ModelParams(options, name)
        has_params = isinstance(target, Runnable) and (
            self._params.given or options.structured_output
        )
        arguments = ModelArguments(target, self._params) if has_params else None
        self._function = function_of(target, self.keeps_state, self.threads, arguments)
        self._runnable = target if isinstance(target, Runnable) else None
        if self._runnable:
            check_settings(self._runnable, options)
        self._options = options
        self._version = version
        self._timeout = timeout
        self._on_callers_loop = on_callers_loop
        self._warn = warn
        self._timeouts = TimeoutStreak()
        self._accepted = AcceptedSettings("The agent's model", warn)
        self._own_temperature = own_temperature(target)
        self._reads_sampling = not self._runnable or reads_sampling(self._runnable)
        self._reads_facts = not self._runnable or reads_facts(self._runnable)
        self.takes_context = not self._runnable or takes_context(self._runnable)
        self.repeated_prompts = RepeatedPromptCheck(self.keeps_state)
        carry_into_threads(current_recorder)

    def defaults(self, of_the_task: Sampling) -> Sampling:
        """A LangChain model's own settings outrank a task's defaults, as a config file's do."""
        if self._reads_sampling:
            return of_the_task
        own = self._own_temperature
        return Sampling(of_the_task.temperature if own is None else own, None, of_the_task.logprobs)

    def start(self) -> None:
        """The user's object is already loaded."""
        self._params.start()

    async def reply(self, request: Request, meter: Meter, recorder: InputRecorder | None) -> Reply:
        calls = InnerCalls(meter, request, self._warn, of_a_runnable=bool(self._runnable))
        # An empty context, or else the user's graph would run as a subgraph of the task's.
        context = Context()
        calls.listen_in(context)
        context.run(current_recorder.set, recorder)
        # A copy, since the agent may well append to the messages.
        asked = deepcopy(request)
        if "temperature" not in self._accepted.to_send(request.sampling, None):
            asked = replace(asked, sampling=replace(asked.sampling, temperature=None))
        timed_out = self._timeouts.begin()
        try:
            result = await call_isolated(
                self._function, asked, self._timeout, self._on_callers_loop, context
            )
            self._timeouts.note_reply()
            reply = as_reply(result, request)
        except CallTimedOutError as failure:
            error = timed_out(f"No reply within {self._timeout:g} seconds.")
            error.attempted = calls.so_far()
            if error.cause is Cause.SILENCE:
                raise error from None
            return Reply(status="error", error=str(failure), model=self._version, **error.attempted)
        except CallFailedError as failure:
            reply = Reply(status="error", error=str(failure))
        except Exception:
            reply = Reply(status="error", error=traceback.format_exc())
        calls.has_returned = reply.status != "error"
        if calls.ended:
            self._raise_for_the_runner(reply, calls, asked.sampling)
            reply = self._with_inner_calls(reply, calls, request)
            self.repeated_prompts.note(request, reply, calls, reads_facts=self._reads_facts)
        reply = replace(reply, model=reply.model or self._version, steps=calls.trace.steps())
        return self._params.finish(reply, request, self._warn)

    def _raise_for_the_runner(self, reply: Reply, calls: InnerCalls, asked: Sampling) -> None:
        """Raise an inner model call's error, if the runner can retry it or must stop the agent."""
        source = calls.source_of(reply)
        errors = [call.error for call in calls.ended if call.error]
        lost = [error for error in errors if error.cause is Cause.PROMPT_TOO_LONG]
        if not (error := lost[0] if lost else source and source.error):
            return
        is_ours = not self._reads_sampling and asked.temperature != self._own_temperature
        if is_ours and source and self._accepted.learn_from(error, source.sent):
            error.cause = Cause.REFUSED_SETTING
        else:
            self._params.blame(error, asked)
        if lost or error.cause in (*REMEDIES, Cause.EMPTY_REPLY, Cause.REFUSED_SETTING):
            error.attempted = calls.so_far()
            raise error

    def _with_inner_calls(self, reply: Reply, calls: InnerCalls, request: Request) -> Reply:
        source = calls.source_of(reply)
        if source and (inner := source.reply):
            if inner.status != "ok":
                reply = replace(reply, status=inner.status, error=inner.error)
            if reply.text == inner.text and request.sampling.logprobs:
                reply = replace(reply, **read_logprobs(source.logprobs, reply.text, request))
            finish, model = inner.finish or reply.finish, inner.model or reply.model
            reply = replace(reply, finish=finish, model=model)
        wanted = {
            "temperature": request.sampling.temperature,
            "max_tokens": self._options.max_tokens and request.sampling.max_tokens,
        }
        omitted = [
            name
            for name, value in wanted.items()
            if value is not None and all(call.lacked(name, value) for call in calls.ended)
        ]
        for name in omitted:
            self._warn(
                f"The agent's model did not get the {name} in request.sampling, "
                "as the trace and the scores will say."
            )
        sent = (source or calls.ended[-1]).sent
        return replace(reply, usage=calls.usage(), sent=sent, omitted=omitted)

    async def close(self) -> None:
        """Closing the user's object is left to the user."""


class RepeatedPromptCheck:
    """Detects an agent that sends its model the first turn's prompt again at later turns."""

    def __init__(self, stateful: bool) -> None:
        self._stateful = stateful
        self._first_prompts: dict[str, str] = {}
        self._repeated = 0
        self._were_seen = False

    @property
    def ignores_later_turns(self) -> bool:
        return self._repeated >= _MOST_REPEATS and not self._were_seen

    def note(self, request: Request, reply: Reply, calls: InnerCalls, *, reads_facts: bool) -> None:
        source = calls.source_of(reply)
        if self._were_seen or reply.status != "ok" or not (source and source.reply):
            return
        if any(call.prompt_hash is None for call in calls.ended):
            return
        opening = list(takewhile(lambda each: each["role"] != "assistant", request.messages))
        prompts = digest(sorted(str(call.prompt_hash) for call in calls.ended))
        conversation, is_first = digest(opening), len(opening) == len(request.messages)
        if self._stateful:
            conversation, is_first = request.session, request.session not in self._first_prompts
        if is_first:
            self._first_prompts[conversation] = prompts
        elif first := self._first_prompts.get(conversation):
            # The agent's own code may be what weighs the later turns.
            is_the_models = reply.text.strip() == source.reply.text.strip() or not reads_facts
            self._were_seen = first != prompts or not is_the_models
            self._repeated += 1


def function_of(
    target: Any,
    stateful: bool = False,
    threads: Threads | None = None,
    arguments: ModelArguments | None = None,
) -> Callable[[Request], Any]:
    if isinstance(target, Runnable):
        return as_function(target, stateful, threads, arguments)
    if hasattr(target, "compile") and hasattr(target, "add_node"):
        raise InputError("The agent is a graph that is not compiled. Give `graph.compile()`.")
    if inspect.isclass(target) or not callable(target):
        kind = "a class" if inspect.isclass(target) else f"of type {type(target).__name__}"
        raise InputError(
            f"The agent is {kind}. "
            "Give a function, a callable object, a LangChain runnable or a compiled LangGraph."
        )
    try:
        inspect.signature(target).bind("request")
    except TypeError as error:
        name = getattr(target, "__name__", type(target).__name__)
        raise InputError(
            f"The agent {name} must take one argument, the request: {error}."
        ) from None
    except ValueError:
        pass  # Some compiled functions have no signature to check.
    function: Callable[[Request], Any] = target
    return function


def as_reply(result: Any, request: Request) -> Reply:
    if hasattr(result, "model_dump") and not isinstance(result, BaseMessage):
        result = result.model_dump()
    if isinstance(result, Mapping) and all(result.get(name) is None for name in request.fields):
        # A runnable's output, such as the final state of a graph that the function ran.
        if any(result.get(name) is not None for name in (*REPLY_KEYS, "messages")):
            return as_reply(reply_in(result, request), request)
        result = result.get("content", result)
    elif (
        isinstance(result, Mapping)
        and len(result) == 1
        and _LABELLED.search(str(result.get("answer")))
    ):
        result = result["answer"]
    if isinstance(result, str):
        return Reply(text=result)
    if isinstance(result, BaseMessage):
        reply, logprobs = read_message(result), result.response_metadata.get("logprobs")
        found = read_logprobs(logprobs, reply.text, request) if request.sampling.logprobs else {}
        return replace(reply, **found)
    if not isinstance(result, Mapping):
        raise CallFailedError(
            f"The agent returned {type(result).__name__}. It must return text, "
            f"or a dict with {', '.join(request.fields)}."
        )
    usage = result.usage if isinstance(result, CountedFields) else {}
    result = {str(k): v.value if isinstance(v, Enum) else v for k, v in result.items()}
    for name, field in request.fields.items():
        if type(result.get(name)) is int and str(result[name]) in field.choices:
            result[name] = str(result[name])
    text = json.dumps(result, default=_plain, ensure_ascii=False)
    return Reply(text=text, values=result, distribution=_distribution(result, request), usage=usage)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _distribution(values: Mapping[str, Any], request: Request) -> dict[str, float] | None:
    given, name = values.get("distribution"), distributed_field(request)
    if given is None or name is None:
        return None
    labels = request.fields[name].choices
    if isinstance(given, Mapping):
        given = {str(label): weight for label, weight in given.items()}
    fits = isinstance(given, Mapping) and set(given) <= set(labels)
    if not fits and name != "answer":
        # It is about an answer, and this request asks for none.
        return None
    if fits:
        weights = {label: as_probability(given.get(label, 0)) for label in labels}
        valid = {label: weight for label, weight in weights.items() if weight is not None}
        if len(valid) == len(labels) and (total := sum(valid.values())):
            return {label: weight / total for label, weight in valid.items()}
    raise CallFailedError(
        f"'distribution' must map the letters {', '.join(labels)} to probabilities: {given!r}"
    )
