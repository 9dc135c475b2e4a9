"""Run a compiled graph's nodes without LangChain's callbacks, which Arena never listens to.

For each node and branch, LangGraph would build callback managers and start a task. That is a
third of what it spends on a step.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.pregel import Pregel

Step = Callable[[Any, Any], Awaitable[Any]]
"""Takes the input and LangGraph's config."""


class Untraced(Runnable[Any, Any]):
    """Steps that each get the output of the one before."""

    def __init__(self, name: str, *steps: Step) -> None:
        self.name = name
        self._steps = steps

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        for step in self._steps:
            input = await step(input, config)
        return input

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        raise TypeError("Arena's graphs run only asynchronously.")


def untrace_nodes(graph: Pregel[Any, Any, Any, Any]) -> None:
    """Join each node with the writers that pass its update on, as LangGraph would with tracing."""
    for name, node in graph.nodes.items():
        steps = (part.ainvoke for part in (node.bound, *node.flat_writers))
        graph.nodes[name] = node.copy({"bound": Untraced(name, *steps), "writers": []})
