"""Call a LangChain runnable or a LangGraph: build its input, and find its reply."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Mapping
from functools import partial, reduce
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.messages.ai import add_usage
from langchain_core.runnables import (
    Runnable,
)
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel

from arena.agents.python.inner_calls import SETTINGS, current_calls
from arena.agents.python.model_arguments import ModelArguments
from arena.agents.python.model_settings import can_set, for_request
from arena.agents.python.threads import Threads, has_checkpointer, remembers_messages
from arena.options import AgentOptions
from graphs.records import Request
from tasks.errors import InputError

REPLY_KEYS = ("structured_response", "reply")
_IN_METADATA = ("episode", "session", "task", "item", "node")
# A graph's own state may well have such names. They reach it through the config.
_ON_OFFER = {*Request.__dataclass_fields__, "request"} - {"episode", "session"}


def as_function(
    runnable: Runnable[Any, Any],
    stateful: bool,
    threads: Threads | None,
    arguments: ModelArguments | None,
) -> Callable[[Request], Awaitable[Any]]:
    make_input, has_schema = _input_maker(runnable), _has_context_schema(runnable)
    # A graph whose checkpointer, tool or middleware has no async method raises only on meeting it.
    can_try_again, is_sync = bool(_graph_in(runnable)) and bool(threads or not stateful), False

    async def invoke(request: Request, configurable: dict[str, Any], *, sync: bool) -> Any:
        ready, given = for_request(runnable, request), make_input(request)
        ready = arguments.add_to(ready, request.sampling) if arguments else ready
        config: Any = {
            "configurable": configurable,
            "metadata": {f"arena_{name}": getattr(request, name) for name in _IN_METADATA},
            # Also in the config, which a node may pass to a thread of its own.
            "callbacks": [calls] if (calls := current_calls.get()) else None,
        }
        runtime: Any = {"context": request.context} if has_schema and request.context else {}
        if sync:
            return await asyncio.to_thread(ready.invoke, given, config, **runtime)
        return await ready.ainvoke(given, config, **runtime)

    async def attempt(request: Request, *, sync: bool) -> Any:
        if threads:
            return await threads.call(request, partial(invoke, sync=sync))
        # A checkpointer must not add an older conversation to a whole one.
        thread = request.session if stateful else str(uuid.uuid4())
        return await invoke(request, {"thread_id": thread, "session_id": thread}, sync=sync)

    async def call(request: Request) -> Any:
        nonlocal is_sync
        was_sync = is_sync
        try:
            output = await attempt(request, sync=was_sync)
        except NotImplementedError:
            if was_sync or not can_try_again:
                raise
            output, is_sync = await attempt(request, sync=True), True
        return reply_in(output, request) if isinstance(output, Mapping) else output

    return call


def keeps_state(agent: Any, configured: bool | None) -> bool:
    """As the config file says, or else as the agent itself does."""
    if configured is not None:
        return configured
    if graph := checkpointed_graph(agent):
        names = _input_names(graph)
        return remembers_messages(graph) and "messages" in names and "request" not in names
    return getattr(agent, "stateful", False) is True


def checkpointed_graph(agent: Any) -> Any:
    return graph if has_checkpointer(graph := _graph_in(agent)) else None


def _graph_in(runnable: Any) -> Any:
    """A graph is still the agent when it is configured, retried or piped into a parser."""
    if isinstance(runnable, Pregel):
        return runnable
    if not isinstance(runnable, Runnable):
        return None
    parts = (getattr(runnable, name, None) for name in ("bound", "first", "runnable"))
    return next((part for part in parts if isinstance(part, Pregel)), None)


def check_settings(runnable: Runnable[Any, Any], options: AgentOptions) -> None:
    """Refuse a setting that would never reach the runnable's model."""
    names = _input_names(runnable)
    if options.system and names and not {"messages", "request"} & set(names):
        raise InputError("The config file sets system for an agent with no input called messages.")
    for setting in SETTINGS:
        value = getattr(options, setting)
        if not (value is None or reads_sampling(runnable) or can_set(runnable, setting, value)):
            raise InputError(
                f"The config file sets {setting} = {value} for a runnable whose model Arena cannot "
                "give it to. Set it on the model itself, or give the runnable an input called "
                "sampling and pass that on."
            )


def reads_sampling(runnable: Runnable[Any, Any]) -> bool:
    return _takes_the_request(runnable) or bool({"sampling", "request"} & {*_input_names(runnable)})


def reads_facts(runnable: Runnable[Any, Any]) -> bool:
    """Whether its own code, and not only a model, can learn what a later turn says."""
    return _takes_the_request(runnable) or bool({"facts", "request"} & {*_input_names(runnable)})


def takes_context(runnable: Runnable[Any, Any]) -> bool:
    is_named = {"context", "request"} & {*_input_names(runnable)}
    return _takes_the_request(runnable) or _has_context_schema(runnable) or bool(is_named)


def _has_context_schema(runnable: Runnable[Any, Any]) -> bool:
    return getattr(_graph_in(runnable), "context_schema", None) is not None


def _input_maker(runnable: Runnable[Any, Any]) -> Callable[[Request], Any]:
    """A runnable with named inputs gets the request's attributes of those names."""
    if _takes_the_request(runnable):
        return lambda request: request
    names = _input_names(runnable)
    if not names:
        return lambda request: request.messages
    if not {"messages", "facts", "request"} & set(names):
        raise InputError(
            f"The agent takes only {', '.join(names)}, so it would never see the conversation, "
            "with its feedback and peers. Give it an input called messages, and pass that to the "
            "model: a key of a graph's input schema, or a prompt's MessagesPlaceholder."
        )
    wanted = [name for name in names if name in _ON_OFFER]
    # Many graphs keep what they retrieve under `context`, which an empty one must not replace.
    return lambda request: {
        name: getattr(request, name, request)
        for name in wanted
        if name != "context" or request.context
    }


def _takes_the_request(runnable: Runnable[Any, Any]) -> bool:
    return not isinstance(runnable, Pregel) and runnable.InputType is Request


def _input_names(runnable: Any) -> list[str]:
    runnable = _graph_in(runnable) or runnable
    if isinstance(runnable, CompiledStateGraph):
        # A graph discards what its input schema lacks, even if its state has it.
        names = list(runnable.builder.schemas[runnable.builder.input_schema])
    elif isinstance(runnable, Pregel):
        channels = runnable.stream_channels_asis
        names = [] if isinstance(channels, str) else list(channels)
    elif _takes_the_request(runnable):
        names = []
    else:
        names = list(getattr(runnable.get_input_schema(), "model_fields", ()))
    return [name for name in names if name not in ("root", "__root__")]


def reply_in(state: Mapping[str, Any], request: Request) -> Any:
    if "__interrupt__" in state:
        raise RuntimeError("The graph paused at an interrupt(), and nobody is there to resume it.")
    for name in REPLY_KEYS:
        if state.get(name) is not None:
            return state[name]
    given = {n: state[n] for n in (*request.fields, "distribution") if state.get(n) is not None}
    if any(given.get(n) for n, field in request.fields.items() if field.kind != "probability"):
        # On its own, "answer" may well hold a model's whole reply.
        return (
            given["answer"] if list(given) == ["answer"] and type(given["answer"]) is str else given
        )
    last = (state.get("messages") or [None])[-1]
    if isinstance(last, AIMessage):
        # Nodes that call a model without LangChain may still note each call's tokens.
        asked = request.messages[-1]["content"]
        own = takewhile(
            lambda each: getattr(each, "content", None) != asked, state["messages"][::-1]
        )
        counts = [getattr(message, "usage_metadata", None) for message in own]
        total = reduce(add_usage, filter(None, counts), None)
        return last.model_copy(update={"usage_metadata": total})
    if isinstance(last, Mapping) and last.get("role") in ("assistant", "ai"):
        return last["content"]
    if isinstance(last, tuple) and last[0] in ("assistant", "ai"):
        return last[1]
    if isinstance(last, str):
        return last
    if given:
        return given
    raise RuntimeError(
        f"The agent's output holds no reply. Set 'reply', or {' and '.join(request.fields)}, "
        "or add an assistant's message to 'messages'."
    )
