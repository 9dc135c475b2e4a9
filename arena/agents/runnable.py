"""Fit a request to a LangChain runnable or a LangGraph, and find the reply in its output."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from graphs.records import Request
from tasks.errors import InputError

_ON_OFFER = (*Request.__dataclass_fields__, "request")


def as_function(
    runnable: Runnable[Any, Any], warn: Callable[[str], None]
) -> Callable[[Request], Awaitable[Any]]:
    make_input = _input_maker(runnable, warn)

    async def call(request: Request) -> Any:
        # A request holds the whole conversation, so a checkpointer must not add an older one.
        config: Any = {"configurable": {"thread_id": str(uuid.uuid4())}}
        try:
            output = await runnable.ainvoke(make_input(request), config)
        except NotImplementedError:
            if not getattr(runnable, "checkpointer", None):
                raise
            # Some checkpointers, such as SqliteSaver, have no async methods.
            output = await asyncio.to_thread(runnable.invoke, make_input(request), config)
        return reply_in(output, request) if isinstance(output, Mapping) else output

    return call


def _input_maker(
    runnable: Runnable[Any, Any], warn: Callable[[str], None]
) -> Callable[[Request], Any]:
    """A runnable with named inputs gets the request's attributes of those names."""
    if isinstance(runnable, Pregel):
        channels = runnable.stream_channels_asis
        names = [] if isinstance(channels, str) else [c for c in channels if c != "__root__"]
    elif runnable.InputType is Request:
        return lambda request: request
    else:
        names = _input_names(runnable)
    if not names:
        return lambda request: request.messages
    wanted = [name for name in names if name in _ON_OFFER]
    if not wanted:
        raise InputError(
            f"The agent takes {', '.join(names)}, and Arena has none of these to give. "
            f"Name an input after one of: {', '.join(_ON_OFFER)}."
        )
    if not {"messages", "facts", "request"} & set(wanted):
        warn(
            f"The agent takes only {', '.join(wanted)}, so it will hear no feedback and no peers. "
            "Give it an input called messages."
        )
    return lambda request: {name: getattr(request, name, request) for name in wanted}


def _input_names(runnable: Runnable[Any, Any]) -> list[str]:
    schema: Any = runnable.get_input_schema()
    return [name for name in getattr(schema, "model_fields", ()) if name != "root"]


def reply_in(state: Mapping[str, Any], request: Request) -> Any:
    if "__interrupt__" in state:
        raise RuntimeError("The graph paused at an interrupt(), and nobody is there to resume it.")
    for name in ("structured_response", "reply"):
        if state.get(name) is not None:
            return state[name]
    given = {n: state[n] for n in (*request.fields, "distribution") if state.get(n) is not None}
    if any(given.get(n) for n, field in request.fields.items() if field.kind != "probability"):
        # On its own, "answer" may well hold a model's whole reply.
        return (
            given["answer"] if list(given) == ["answer"] and type(given["answer"]) is str else given
        )
    last = (state.get("messages") or [None])[-1]
    if isinstance(last, BaseMessage) and last.type == "ai":
        return last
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
