"""The one function that Dask is given to run."""

from collections.abc import Awaitable, Callable
from typing import Any

import arena


def on_a_worker() -> Callable[..., Awaitable[Any]]:
    """Calls a function of `arena.runner.cluster.worker`, which gives a user's mistake as text.

    It is sent as code, so that the scheduler needs no Arena and a worker can say that it has none.
    """
    wanted = arena.__version__

    async def arena_work(name: str, *arguments: Any, dask_worker: Any = None) -> Any:
        import asyncio
        from importlib import import_module

        from distributed import get_worker

        advice = f"Install Arena {wanted} with its extra `cluster` on every worker."
        try:
            found = (await asyncio.to_thread(import_module, "arena")).__version__
            worker = await asyncio.to_thread(import_module, "arena.runner.cluster.worker")
        except (ImportError, AttributeError) as error:
            return f"A worker cannot import Arena: {error}. {advice}"
        if found != wanted:
            return f"A worker has Arena {found}. {advice}"
        return await worker.perform(dask_worker or get_worker(), name, *arguments)

    return arena_work
