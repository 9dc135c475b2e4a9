"""Plan each task's episodes, and hand those that are not done to an executor."""

import asyncio
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol

from arena.runner.agent_limits import AgentLimiter
from arena.runner.early_stop import DifficultyCheck
from arena.runner.executor import OnEnded, run_all
from arena.runner.experiment import Experiment, scope, set_up
from arena.runner.progress import ProgressRow
from arena.store.reading import State, StoredEpisode
from arena.store.writing import Planned, RunWriter
from tasks.task import Task

_PLANS_A_COMMIT = 500


class Executor(Protocol):
    async def run_episodes(
        self, task: Task, episodes: Iterator[StoredEpisode], width: int, ended: OnEnded
    ) -> None:
        """Take the episodes through their graphs, about `width` at a time."""


@dataclass
class _Backlog:
    """One agent's episodes that this command has yet to try. Their plans stay in the store."""

    done: int = 0
    fresh: "array[int]" = field(default_factory=lambda: array("q"))
    failed: "array[int]" = field(default_factory=lambda: array("q"))

    def add(self, episode: Planned) -> None:
        if episode.state == "done":
            self.done += 1
        else:
            (self.fresh if episode.state == "pending" else self.failed).append(episode.position)

    def positions(self) -> "array[int]":
        """Errors go last, so that a few hopeless episodes cannot hold up the rest."""
        return self.fresh + self.failed


class _Waiting(Iterator[StoredEpisode]):
    def __init__(self, store: RunWriter, positions: "array[int]") -> None:
        self._store = store
        self._positions = iter(positions)
        self._left = len(positions)

    def __next__(self) -> StoredEpisode:
        episode = self._store.episode_at(next(self._positions))
        self._left -= 1
        return episode

    def __length_hint__(self) -> int:
        return self._left


class Scheduler:
    """Each agent goes through the tasks at its own pace. Only a task's needs wait for all."""

    def __init__(
        self,
        experiment: Experiment,
        store: RunWriter,
        limiters: Mapping[str, AgentLimiter],
        executor: Executor,
    ) -> None:
        self.episodes: Counter[State] = Counter()
        self.first_episode_ended = asyncio.Event()
        """Set whenever an agent has finished its first episode."""
        self._has_ended_one: set[str] = set()
        self._experiment = experiment
        self._progress = experiment.progress
        self._store = store
        self._limiters = limiters
        self._executor = executor
        self._difficulty = DifficultyCheck(experiment, store)
        self._ended = {task.name: asyncio.Event() for task in experiment.tasks}
        self._halted: set[str] = set()
        """The tasks with episodes that a stopped agent left."""
        self._seen: set[str] = set()
        """The episodes that earlier rounds of planning gave."""
        self._rows: dict[tuple[str, str], ProgressRow] = {}
        self._busy: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run_task(self, task: Task) -> None:
        for need in task.needs.tasks:
            await self._ended[need].wait()
        while backlogs := self._plan(task):
            rows = [(self._row(task, *each), each[1].positions()) for each in backlogs.items()]
            await run_all(self._run_agent(task, *row) for row in rows)
            await self._store.committed()
            if not task.needs.own_results:
                break
        await self._store.committed()
        self._ended[task.name].set()

    def _plan(self, task: Task) -> dict[str, _Backlog]:
        """Store the plan as it is made, and give what is new in it, by agent."""
        if not self._experiment.manifest.tasks[task.name].agents:
            return {}
        # Results that are still to come may put an episode back in the plan.
        may_retire = bool(task.needs.tasks) and self._halted.isdisjoint(task.needs.tasks)
        backlogs: dict[str, _Backlog] = defaultdict(_Backlog)
        planned: set[str] = set()
        to_grade_again = self._store.graded_by_string(task.name)
        plans = self._experiment.with_reader(task.plan(set_up(task, self._experiment, self._store)))
        if task.needs.tasks or task.needs.own_results:
            # Such a plan reads the store, which must not change under it.
            plans = iter(list(plans))
        while some := list(islice(plans, _PLANS_A_COMMIT)):
            for episode in self._store.save_plans(some):
                if may_retire or task.needs.own_results:
                    planned.add(episode.id)
                if episode.id not in self._seen:
                    state = "pending" if episode.id in to_grade_again else episode.state
                    backlogs[episode.agent].add(episode._replace(state=state))
        self._seen |= planned
        if may_retire:
            self._retire_unplanned(task, planned)
        return backlogs

    def _row(self, task: Task, agent: str, backlog: _Backlog) -> ProgressRow:
        self.episodes["done"] += backlog.done
        if (task.name, agent) not in self._rows:
            count = backlog.done + len(backlog.fresh) + len(backlog.failed)
            total = self._in_all(task, agent) if task.needs.own_results else count
            row = self._progress.add_row(task.name, agent, backlog.done, total)
            self._rows[task.name, agent] = row
        return self._rows[task.name, agent]

    def _in_all(self, task: Task, agent: str) -> int:
        """How many episodes there will be, with those that are not yet planned."""
        setup = set_up(task, self._experiment, self._store, ahead=True)
        return sum(1 for _ in task.plan(replace(setup, agents=[agent])))

    def _retire_unplanned(self, task: Task, planned: set[str]) -> None:
        """A plan that is drawn from other results changes when their errors are retried."""
        asked_for = scope(task.name, self._experiment, self._store)
        for episode, plan, _, _ in list(self._store.episodes(task=task.name)):
            if episode not in planned and asked_for(plan.agent, plan.item.id, plan.repeat):
                self._store.set_state(episode, "retired")

    async def _run_agent(self, task: Task, row: ProgressRow, positions: "array[int]") -> None:
        # A group has no limiter of its own.
        limiter = self._limiters.get(row.agent)
        width = limiter.concurrency.ceiling if limiter else self._experiment.options.concurrency

        def ended(episode: str, state: State) -> None:
            self.episodes[state] += 1
            if state == "pending":
                self._halted.add(task.name)
            else:
                if row.agent not in self._has_ended_one:
                    self._has_ended_one.add(row.agent)
                    self.first_episode_ended.set()
                row.advance(failed=state != "done")
                self._difficulty.episode_ended(task, row.agent, episode)

        if positions:
            async with self._busy[row.agent]:
                with self._progress.running(row):
                    waiting = _Waiting(self._store, positions)
                    await self._executor.run_episodes(
                        task, waiting, min(width, len(positions)), ended
                    )
