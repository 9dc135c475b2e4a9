"""Carry context variables into the threads and thread pools that a user's agent uses."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from functools import cache
from threading import Thread
from typing import Any

started_from: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)
"""The event loop that handed this thread its work, and that may be blocked until it is done."""
in_own_thread = ContextVar("in_own_thread", default=False)
"""Unlike a pool's work, a thread may outlast the call that started it, and serve others."""


@cache
def carry_into_threads(*variables: ContextVar[Any]) -> None:
    """Where none of them is set, threads behave as ever."""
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
