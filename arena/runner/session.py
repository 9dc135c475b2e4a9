"""Plan each task's episodes, and run those that are not done."""

import asyncio
import sqlite3
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from arena.redaction import Redactor
from arena.runner.experiment import Experiment
from arena.runner.journal import EpisodeJournal
from arena.runner.resuming import choose_folder, extend
from arena.runner.seat import Seat
from arena.store.reading import State
from arena.store.writing import RunWriter
from graphs.episode import Episode
from graphs.machine import Machine
from tasks.task import Setup, Task


@dataclass(frozen=True)
class Outcome:
    folder: Path
    episodes: Counter[State]
    """How the episodes that were asked for stand."""
    seats: dict[str, Seat]


async def conduct(experiment: Experiment, *, resume_unfinished: bool = False) -> Outcome:
    options, progress = experiment.options, experiment.progress
    redactor = Redactor(agent.key_env for agent in options.agents.values() if agent.key_env)
    async with AsyncExitStack() as stack:
        seats = {
            label: Seat(entrant, options.concurrency, redactor)
            for label, entrant in experiment.entrants.items()
        }
        for seat in seats.values():
            stack.push_async_callback(seat.close)
        folder = choose_folder(experiment, resume_unfinished=resume_unfinished)
        store = stack.enter_context(RunWriter.create_or_resume(folder))
        is_new = store.is_new()
        manifest = experiment.manifest if is_new else extend(store.manifest(), experiment, folder)
        store.save_manifest(manifest)
        progress.note(f"{'Recording to' if is_new else 'Resuming'} {folder}")

        session = _Session(experiment, store, seats, redactor)
        with progress:
            for task in experiment.tasks:
                await session.run_task(task)
        session.warn_of_failures()
        return Outcome(folder, session.episodes, seats)


class _Session:
    def __init__(
        self, experiment: Experiment, store: RunWriter, seats: dict[str, Seat], redactor: Redactor
    ) -> None:
        self.episodes: Counter[State] = Counter()
        self._experiment = experiment
        self._progress = experiment.progress
        self._store = store
        self._seats = seats
        self._redactor = redactor
        self._item_ids = {item.id for item in experiment.items}

    async def run_task(self, task: Task) -> None:
        machine = task.graph(self._experiment.settings[task.name])
        lanes = self._plan(task)
        try:
            async with asyncio.TaskGroup() as workers:
                for agent, queue in lanes.items():
                    # An episode of several agents belongs to none of their seats.
                    seat = self._seats.get(agent)
                    width = seat.width if seat else self._experiment.options.concurrency
                    shared = iter(queue)
                    for _ in range(min(width, len(queue))):
                        workers.create_task(self._work(task, machine, shared))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def _plan(self, task: Task) -> dict[str, list[str]]:
        """Store the plan, and give each agent's episodes that are still to run."""
        experiment, store = self._experiment, self._store
        agents = experiment.manifest.tasks[task.name].agents
        if not agents:
            return {}
        setup = Setup(
            task=task.name,
            agents=agents,
            items=experiment.items,
            seed=experiment.options.seed,
            repeats=experiment.options.repeats,
            settings=experiment.settings[task.name],
            results={
                need: [
                    transition
                    for transition in store.transitions(task=need, ended=True)
                    if self._in_scope(transition.agent, transition.item, transition.repeat)
                ]
                for need in task.needs
            },
        )
        planned = store.save_plans(task.plan(setup))
        if task.needs:
            self._retire_unplanned(task, {episode for episode, _, _ in planned})

        lanes: dict[str, list[str]] = defaultdict(list)
        # Errors go last, so that a few hopeless episodes cannot hold up the rest.
        for episode, agent, state in sorted(planned, key=lambda row: row[2] != "pending"):
            if state != "done":
                lanes[agent].append(episode)
        for agent, total in Counter(agent for _, agent, _ in planned).items():
            done = total - len(lanes[agent])
            self.episodes["done"] += done
            self._progress.start(task.name, agent, done, total)
        return lanes

    def _in_scope(self, agent: str, item: str, repeat: int) -> bool:
        """Whether this command asks for such an episode. The folder may hold others."""
        left_out = agent in self._stored_agents and agent not in self._seats
        return not left_out and item in self._item_ids and repeat < self._experiment.options.repeats

    @cached_property
    def _stored_agents(self) -> set[str]:
        return set(self._store.manifest().agents)

    def _retire_unplanned(self, task: Task, planned: set[str]) -> None:
        """A plan that is drawn from other results changes when their errors are retried."""
        for episode, plan, _, _ in list(self._store.episodes(task=task.name)):
            if episode not in planned and self._in_scope(plan.agent, plan.item.id, plan.repeat):
                self._store.set_state(episode, "retired")

    async def _work(self, task: Task, machine: Machine, queue: Iterator[str]) -> None:
        for episode in queue:
            (stored,) = self._store.episodes(prefix=episode)
            plan = stored.plan
            if any(self._seats[actor].stopped for actor in plan.roster):
                self.episodes["pending"] += 1
                continue
            if stored.state != "pending":
                self._store.set_state(episode, "pending")
            journal = EpisodeJournal(episode, plan, task, self._store, self._seats)
            try:
                await machine.run(Episode(episode, plan, journal))
            except sqlite3.Error:
                raise
            except Exception:
                state: State = "fault"
                self._store.set_state(episode, state, self._redactor.error(traceback.format_exc()))
            else:
                state = journal.finish()
            self.episodes[state] += 1
            self._progress.advance(task.name, plan.agent, failed=state != "done")

    def warn_of_failures(self) -> None:
        for label, seat in self._seats.items():
            if seat.stopped:
                self._progress.warn(f"{label} was stopped. {seat.stopped}")
            elif seat.last_error:
                # A traceback's first line that is not indented, after its heading, is the cause.
                latest = seat.last_error.rpartition("(most recent call last):")[2]
                cause = next((x for x in latest.splitlines() if x[:1].strip()), "")[:300]
                self._progress.warn(f"{label} had errors. The last: {cause}")
        if faults := self.episodes["fault"]:
            self._progress.warn(f"A task's own code failed in {faults} episodes; see their traces.")
