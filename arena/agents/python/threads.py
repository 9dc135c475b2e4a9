"""Call a checkpointed LangGraph in its session's thread, from the checkpoint of any earlier reply.

A fork is LangGraph's own time travel, so each branch has the whole state, tool results included.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import convert_to_messages
from langgraph.channels import LastValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from arena.agents.python.isolation import CallFailedError
from graphs.records import Message, Request

Isolate = Callable[[Callable[[Any], Any], Any], Awaitable[Any]]
"""Calls a function with an argument where the user's code runs. A checkpointer may be bound to
that event loop."""
Invoke = Callable[[Request, dict[str, Any]], Awaitable[Any]]
"""Runs the graph on a request, with these `configurable` values."""


def remembers_messages(graph: Pregel[Any, Any, Any, Any]) -> bool:
    """Without a reducer, a new message would replace the earlier ones."""
    channel = graph.channels.get("messages")
    return has_checkpointer(graph) and channel is not None and not isinstance(channel, LastValue)


def has_checkpointer(graph: Any) -> bool:
    return isinstance(getattr(graph, "checkpointer", None), BaseCheckpointSaver)


async def _async_or_sync(owner: Any, method: str, *arguments: Any, **keywords: Any) -> Any:
    """Some checkpointers, such as SqliteSaver, have no async methods."""
    try:
        return await getattr(owner, f"a{method}")(*arguments, **keywords)
    except NotImplementedError:
        return await asyncio.to_thread(getattr(owner, method), *arguments, **keywords)


@dataclass
class _Position:
    checkpoint: str | None
    last_reply: list[Message]
    """The reply at that checkpoint, if there is one."""
    ended_at: str | None = None


class Threads:
    """A thread takes one call at a time, so its latest checkpoint is that call's."""

    def __init__(self, graph: Any, isolate: Isolate) -> None:
        self._graph = graph
        self._isolate = isolate
        self._positions: dict[str, _Position] = {}
        # LangGraph does not take a subgraph's own memory back when it forks on new input.
        subgraphs = graph.get_subgraphs(recurse=True)
        self.can_fork = not any(each.checkpointer is True for _, each in subgraphs)

    async def can_go_on_from(self, thread: str, checkpoint: str) -> bool:
        async def look(_: None) -> bool:
            if await self._saved(thread, checkpoint) is None:
                return False
            is_latest = (await self._saved(thread))["id"] == checkpoint
            return is_latest or not await self._has_a_subgraph_with_memory(thread)

        try:
            return bool(await self._isolate(look, None))
        except CallFailedError as error:
            raise RuntimeError(f"The agent's checkpointer failed: {error}") from None

    async def _has_a_subgraph_with_memory(self, thread: str) -> bool:
        """Such as a sub-agent in a tool. Other subgraphs have a task's id in their namespace."""
        saver, config = self._graph.checkpointer, {"configurable": {"thread_id": thread}}
        try:
            saved = [each async for each in saver.alist(config)]
        except NotImplementedError:
            saved = await asyncio.to_thread(lambda: list(saver.list(config)))
        namespaces = {each.config["configurable"]["checkpoint_ns"] for each in saved}
        return any(name and ":" not in name for name in namespaces)

    def go_on_from(self, thread: str, checkpoint: str | None, last_reply: list[Message]) -> None:
        self._positions[thread] = _Position(checkpoint, last_reply)

    def ended_at(self, thread: str) -> str | None:
        return self._positions[thread].ended_at

    def forget(self, thread: str) -> None:
        """The checkpointer keeps the thread, where the user can inspect it."""
        self._positions.pop(thread, None)

    async def call(self, request: Request, invoke: Invoke) -> Any:
        thread, position = request.session, self._positions[request.session]
        configurable, before = {"thread_id": thread}, {}
        if position.checkpoint:
            at = _config(thread, position.checkpoint)
            if not (saved := await self._saved(thread, position.checkpoint)):
                raise RuntimeError("The checkpointer has dropped the earlier turn's checkpoint.")
            before = saved["channel_versions"]
            if (await self._saved(thread))["id"] != position.checkpoint:
                configurable = at["configurable"]
            state = await _async_or_sync(self._graph, "get_state", at)
            if not _ends_with_a_reply(state.values):
                # The graph gives its reply under another key, and would not know what it had said.
                request = replace(request, messages=[*position.last_reply, *request.messages])
        elif await self._saved(thread):
            # This call's own failed attempt began the thread.
            await _async_or_sync(self._graph.checkpointer, "delete_thread", thread)
        output = await invoke(request, configurable)
        saved = await self._saved(thread)
        position.ended_at = saved["id"]
        if not isinstance(output, Mapping):
            return output
        # A value that is left from an earlier turn must not be taken for this one's reply.
        old = {key for key, was in before.items() if saved["channel_versions"].get(key) == was}
        return {key: value for key, value in output.items() if key not in old}

    async def _saved(self, thread: str, checkpoint: str | None = None) -> Any:
        return await _async_or_sync(self._graph.checkpointer, "get", _config(thread, checkpoint))


def _config(thread: str, checkpoint: str | None) -> dict[str, Any]:
    at = {"checkpoint_id": checkpoint} if checkpoint else {}
    return {"configurable": {"thread_id": thread, "checkpoint_ns": "", **at}}


def _ends_with_a_reply(state: Mapping[str, Any]) -> bool:
    """A graph that keeps its messages in a form of its own is taken to keep its replies too."""
    try:
        last = convert_to_messages(list(state.get("messages") or ())[-1:])
    except (ValueError, TypeError, NotImplementedError):
        return True
    return not last or last[0].type != "human" or isinstance(state["messages"][-1], str)
