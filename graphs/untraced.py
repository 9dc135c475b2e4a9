"""Run nodes and routers without LangChain's callbacks, which Arena never listens to.

For each one, LangGraph would build callback managers and start a task. That is a third of what it
spends on a step.
"""

from collections.abc import Awaitable, Callable
from copy import copy
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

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


def direct(runnable: Any) -> Step:
    """A plain function stays on the event loop, since no other thread may write to the store."""
    # LangGraph's wrapper around a function, whose class is private.
    if hasattr(runnable, "trace"):
        runnable = copy(runnable)
        runnable.trace = False
        runnable.afunc = None if runnable.func else runnable.afunc
    step: Step = runnable.ainvoke
    return step
