"""Plan each task's episodes, and hand those that are not done to whatever plays them."""

import asyncio
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol

from arena.runner.agent_limits import Seat
from arena.runner.difficulty import DifficultyCheck
from arena.runner.executor import Ended, together
from arena.runner.experiment import Experiment
from arena.runner.planning import scope, set_up
from arena.runner.progress import Lane
from arena.store.reading import State, StoredEpisode
from arena.store.writing import Planned, RunWriter
from tasks.task import Task

_PLANS_A_COMMIT = 500


class Player(Protocol):
    async def play(
        self, task: Task, episodes: Iterator[StoredEpisode], width: int, ended: Ended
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


class Lanes:
    """Each agent goes through the tasks at its own pace. Only a task's needs wait for all."""

    def __init__(
        self, experiment: Experiment, store: RunWriter, seats: Mapping[str, Seat], player: Player
    ) -> None:
        self.episodes: Counter[State] = Counter()
        self.newcomer = asyncio.Event()
        """Set when an agent has ended its first episode."""
        self._played: set[str] = set()
        self._experiment = experiment
        self._progress = experiment.progress
        self._store = store
        self._seats = seats
        self._player = player
        self._difficulty = DifficultyCheck(experiment, store)
        self._ended = {task.name: asyncio.Event() for task in experiment.tasks}
        self._halted: set[str] = set()
        """The tasks with episodes that a stopped agent left."""
        self._met: set[str] = set()
        """The episodes of earlier waves."""
        self._lanes: dict[tuple[str, str], Lane] = {}
        self._busy: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run_task(self, task: Task) -> None:
        for need in task.needs.tasks:
            await self._ended[need].wait()
        while backlogs := self._plan(task):
            lanes = [(self._lane(task, *each), each[1].positions()) for each in backlogs.items()]
            await together(self._run_lane(task, *lane) for lane in lanes)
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
        plans = iter(task.plan(set_up(task, self._experiment, self._store)))
        if task.needs.tasks or task.needs.own_results:
            # Such a plan reads the store, which must not change under it.
            plans = iter(list(plans))
        while some := list(islice(plans, _PLANS_A_COMMIT)):
            for episode in self._store.save_plans(some):
                if may_retire or task.needs.own_results:
                    planned.add(episode.id)
                if episode.id not in self._met:
                    state = "pending" if episode.id in to_grade_again else episode.state
                    backlogs[episode.agent].add(episode._replace(state=state))
        self._met |= planned
        if may_retire:
            self._retire_unplanned(task, planned)
        return backlogs

    def _lane(self, task: Task, agent: str, backlog: _Backlog) -> Lane:
        self.episodes["done"] += backlog.done
        if (task.name, agent) not in self._lanes:
            count = backlog.done + len(backlog.fresh) + len(backlog.failed)
            total = self._in_all(task, agent) if task.needs.own_results else count
            lane = self._progress.add_lane(task.name, agent, backlog.done, total)
            self._lanes[task.name, agent] = lane
        return self._lanes[task.name, agent]

    def _in_all(self, task: Task, agent: str) -> int:
        """How many episodes there will be, with the waves to come."""
        setup = set_up(task, self._experiment, self._store, ahead=True)
        return sum(1 for _ in task.plan(replace(setup, agents=[agent])))

    def _retire_unplanned(self, task: Task, planned: set[str]) -> None:
        """A plan that is drawn from other results changes when their errors are retried."""
        asked_for = scope(task.name, self._experiment, self._store)
        for episode, plan, _, _ in list(self._store.episodes(task=task.name)):
            if episode not in planned and asked_for(plan.agent, plan.item.id, plan.repeat):
                self._store.set_state(episode, "retired")

    async def _run_lane(self, task: Task, lane: Lane, positions: "array[int]") -> None:
        # An episode of several agents belongs to none of their seats.
        seat = self._seats.get(lane.agent)
        width = seat.gate.ceiling if seat else self._experiment.options.concurrency

        def ended(episode: str, state: State) -> None:
            self.episodes[state] += 1
            if state == "pending":
                self._halted.add(task.name)
            else:
                if lane.agent not in self._played:
                    self._played.add(lane.agent)
                    self.newcomer.set()
                lane.advance(failed=state != "done")
                self._difficulty.episode_ended(task, lane.agent, episode)

        if positions:
            async with self._busy[lane.agent]:
                with self._progress.running(lane):
                    waiting = _Waiting(self._store, positions)
                    await self._player.play(task, waiting, min(width, len(positions)), ended)
