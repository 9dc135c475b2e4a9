"""The Python API."""

import asyncio
import os
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from arena.display.progress import Progress
from arena.options import gather_options
from arena.results import Run
from arena.runner.experiment import Experiment, prepare
from arena.runner.session import conduct
from tasks.paths import users_path

PathLike = str | os.PathLike[str]


def run(
    *,
    agents: Any = None,
    tasks: str | Sequence[str] | None = None,
    suite: str | None = None,
    items: PathLike | None = None,
    limit: int | None = None,
    seed: int | None = None,
    repeats: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    settings: Mapping[str, Any] | None = None,
    config: PathLike | None = None,
    out: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Run and score, as `arena run` does. The same arguments with the same `out` resume.

    `agents` is one agent, a list, or a dict from label to agent. An agent is a string as for
    `--agent`, a function, a LangChain runnable or a compiled LangGraph.
    """
    return Run(_block_on(conduct(_prepare(**locals()))).folder)


async def arun(
    *,
    agents: Any = None,
    tasks: str | Sequence[str] | None = None,
    suite: str | None = None,
    items: PathLike | None = None,
    limit: int | None = None,
    seed: int | None = None,
    repeats: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    settings: Mapping[str, Any] | None = None,
    config: PathLike | None = None,
    out: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """`run`, for async code. Async agents run on the caller's event loop."""
    experiment = await asyncio.to_thread(_prepare, **locals(), on_callers_loop=True)
    outcome = await conduct(experiment)
    return await asyncio.to_thread(Run, outcome.folder)


def load(path: PathLike) -> Run:
    """Open the run stored in the folder `path`."""
    return Run(users_path(path))


def _prepare(progress: bool, on_callers_loop: bool = False, **given: Any) -> Experiment:
    options = gather_options(**given)
    return prepare(options, Progress(show=progress), on_callers_loop=on_callers_loop)


def _block_on(work: Coroutine[Any, Any, Any]) -> Any:
    """A notebook's thread already runs an event loop, so there the work gets its own thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_a_thread(work)
    return asyncio.run(work)


def _in_a_thread(work: Coroutine[Any, Any, Any]) -> Any:
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def wait() -> Any:
        return await task

    def drive() -> Any:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(wait())

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(drive).result()
        except KeyboardInterrupt:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)
            raise
