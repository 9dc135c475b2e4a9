"""Take episodes through their graphs, in the run's own process or on a worker."""

import asyncio
import sqlite3
import traceback
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from typing import Any

from arena.runner.caller import Authority, Caller, HaltedError
from arena.runner.context import Cast
from arena.runner.journal import EpisodeJournal, Ledger
from arena.store.reading import State, StoredEpisode
from tasks.task import Task

Ended = Callable[[str, State], None]
"""Takes an episode's id and how it stands. It is `pending` where a stopped agent left it."""


async def together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure cancels the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class Stage:
    def __init__(self, cast: Cast, store: Ledger, seats: Mapping[str, Authority]) -> None:
        self._cast = cast
        self._store = store
        self._callers = {
            label: Caller(entrant, seats[label], cast.redactor)
            for label, entrant in cast.entrants.items()
        }

    async def play(
        self, task: Task, episodes: Iterator[StoredEpisode], width: int, ended: Ended
    ) -> None:
        """`width` of them at a time."""

        async def work() -> None:
            for episode in episodes:
                ended(episode.id, await self._play_one(task, episode))

        await together(work() for _ in range(width))

    async def _play_one(self, task: Task, stored: StoredEpisode) -> State:
        cast, plan = self._cast, stored.plan
        if any(self._callers[actor].seat.stopped for actor in plan.roster):
            return "pending"
        try:
            most_calls = cast.most_calls(task, plan)
            journal = EpisodeJournal(stored, task, most_calls, self._store, self._callers)
            await cast.graph(task, plan.item).run(plan, journal, cast.wrappers(plan))
        except HaltedError:
            return "pending"
        except sqlite3.Error:
            raise
        except Exception:
            self._store.set_state(stored.id, "fault", cast.redactor.error(traceback.format_exc()))
            return "fault"
        return journal.finish()
