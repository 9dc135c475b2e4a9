"""Open a run's store, seat its agents, and see its tasks through."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from arena.agents.changes.inputs import hash_inputs
from arena.agents.changes.watching import Parts
from arena.runner.agent_limits import Seat
from arena.runner.budget import Budget, require_prices
from arena.runner.changes import note_inputs, note_state
from arena.runner.cluster import join_cluster
from arena.runner.concurrency import Gate
from arena.runner.early_stop import EarlyStop
from arena.runner.executor import Stage, together
from arena.runner.experiment import Experiment
from arena.runner.resuming import edited_tasks, extend, find_folder, fit_to_stored, new_folder
from arena.runner.scheduler import Lanes, Player
from arena.runner.signals import cancelled_by_signals
from arena.runner.stored_scores import store_scores
from arena.store.accounts import Account
from arena.store.reading import State
from arena.store.writing import Outdated, RunWriter
from arena.tuning import rarer_collections


@dataclass(frozen=True)
class Outcome:
    folder: Path
    episodes: Counter[State]
    """How the episodes that were asked for stand."""
    accounts: dict[str, Account]
    new_calls: dict[str, int]
    stopped: dict[str, str]
    """Why, for each agent that was."""


async def conduct(experiment: Experiment, *, resume_unfinished: bool = False) -> Outcome:
    require_prices(experiment)
    progress = experiment.progress
    async with AsyncExitStack() as stack:
        stack.enter_context(cancelled_by_signals())
        stack.enter_context(rarer_collections())
        cluster = None
        if experiment.options.is_on_a_cluster:
            cluster = await stack.enter_async_context(join_cluster(experiment))
        found = find_folder(experiment, resume_unfinished=resume_unfinished)
        folder = found or new_folder(experiment)
        store = stack.enter_context(RunWriter.create_or_resume(folder))
        is_new = store.is_new()
        experiment = experiment if is_new else fit_to_stored(store, experiment)
        manifest, outdated = experiment.manifest, Outdated([], {})
        if not is_new:
            names = store.manifest().inputs()
            inputs = await cluster.hash_inputs(names) if cluster and names else [hash_inputs(names)]
            manifest, outdated = extend(store, experiment, folder, inputs)
        asked_for = [task.name for task in experiment.tasks]
        left = [task for task in manifest.unfinished if task not in asked_for]
        manifest = manifest.model_copy(update={"unfinished": left + asked_for}, deep=True)
        store.save_manifest(manifest, () if is_new else edited_tasks(store, experiment), outdated)
        # From here on, even a copy that lacks the log shows that the run is unfinished.
        store.merge_log()
        progress.note(f"{'Recording to' if is_new else 'Resuming'} {folder}")

        budget = Budget(experiment, manifest, store.accounts())
        store.keep_accounts(budget.accounts)
        seats = _seat_agents(experiment, budget, store)
        for label, seat in seats.items():
            seat.note_inputs = partial(note_inputs, store, manifest, label)
        early_stop = EarlyStop(experiment, store, folder, outdated.cut_off)
        _stop_early(early_stop, seats)
        player: Player
        if cluster:
            player = await stack.enter_async_context(cluster.dispatcher(store, seats))
        else:
            player = Stage(experiment, store, seats)
            stack.push_async_callback(experiment.close)
        calls_before = {label: seat.account.calls for label, seat in seats.items()}
        lanes = Lanes(experiment, store, seats, player)

        async def note_agents_state() -> None:
            fingerprints: list[dict[str, Parts]] = [experiment.fingerprints()]
            for each in fingerprints + (await cluster.fingerprints() if cluster else []):
                note_state(manifest, each)
            store.save_manifest(manifest)

        async with (
            progress.live({label: seat.status for label, seat in seats.items()}),
            _whenever(lanes.newcomer, note_agents_state),
        ):
            await together(map(lanes.run_task, experiment.tasks))
        _warn_of_failures(experiment, seats, lanes.episodes["fault"])
        for label, reason in early_stop.in_all():
            seats[label].stop(reason)
        manifest.unfinished, manifest.stopped = left, any(seat.stopped for seat in seats.values())
        store_scores(experiment, manifest, store)
        return Outcome(
            folder,
            lanes.episodes,
            budget.accounts,
            {label: seat.account.calls - calls_before[label] for label, seat in seats.items()},
            {label: seat.stopped for label, seat in seats.items() if seat.stopped},
        )


def _seat_agents(experiment: Experiment, budget: Budget, store: RunWriter) -> dict[str, Seat]:
    gates: dict[object, Gate] = {}
    seats, options = {}, experiment.options
    for label, entrant in experiment.entrants.items():
        # Each worker has its own copy of an agent that takes one request at a time.
        ceiling = 1 if entrant.serial and not options.is_on_a_cluster else options.concurrency
        gate = gates.setdefault(entrant.endpoint or id(entrant.agent), Gate(ceiling))
        seats[label] = Seat(label, experiment, gate, budget, store)
    return seats


def _stop_early(early_stop: EarlyStop, seats: dict[str, Seat]) -> None:
    def check() -> None:
        for label, reason in early_stop.so_far(lambda label: seats[label].in_flight):
            seats[label].stop(reason)

    for seat in seats.values():
        seat.before_call = check


@asynccontextmanager
async def _whenever(
    event: asyncio.Event, job: Callable[[], Awaitable[None]]
) -> AsyncIterator[None]:
    """And once more when the block ends, however it does."""

    async def repeat() -> None:
        while await event.wait():
            event.clear()
            # A store that fails ends the run by itself.
            with suppress(sqlite3.Error):
                await job()

    repeating = asyncio.create_task(repeat())
    try:
        yield
    finally:
        repeating.cancel()
        await job()


def _warn_of_failures(experiment: Experiment, seats: dict[str, Seat], faults: int) -> None:
    warn = experiment.progress.warn
    for label, seat in seats.items():
        if seat.last_error and not seat.stopped:
            # A traceback's first line that is not indented, after its heading, is the cause.
            latest = seat.last_error.rpartition("(most recent call last):")[2]
            cause = next((x for x in latest.splitlines() if x[:1].strip()), "")[:300]
            warn(f"{label} had errors. The last: {cause}")
    if faults:
        warn(f"A task's own code failed in {faults} episodes; see their traces.")
