"""Open a run's store, seat its agents, and see its tasks through."""

from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from arena.cluster import join_cluster
from arena.runner.budget import Budget, require_prices
from arena.runner.experiment import Experiment
from arena.runner.gate import Gate
from arena.runner.lanes import Lanes, Player
from arena.runner.resuming import edited_tasks, extend, find_folder, fit_to_stored, new_folder
from arena.runner.seat import Seat
from arena.runner.stage import Stage, together
from arena.store.accounts import Account
from arena.store.reading import State
from arena.store.writing import RunWriter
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
        stack.enter_context(rarer_collections())
        cluster = None
        if experiment.options.is_on_a_cluster:
            cluster = await stack.enter_async_context(join_cluster(experiment))
        found = find_folder(experiment, resume_unfinished=resume_unfinished)
        folder = found or new_folder(experiment)
        store = stack.enter_context(RunWriter.create_or_resume(folder))
        is_new = store.is_new()
        experiment = experiment if is_new else fit_to_stored(store, experiment)
        manifest = experiment.manifest if is_new else extend(store, experiment, folder)
        store.save_manifest(manifest, reopen=() if is_new else edited_tasks(store, experiment))
        progress.note(f"{'Recording to' if is_new else 'Resuming'} {folder}")

        budget = Budget(experiment, manifest, store.accounts())
        store.keep_accounts(budget.accounts)
        seats = _seat_agents(experiment, budget, store)
        player: Player
        if cluster:
            player = await stack.enter_async_context(cluster.dispatcher(store, seats))
        else:
            player = Stage(experiment, store, seats)
            stack.push_async_callback(experiment.close)
        calls_before = {label: seat.account.calls for label, seat in seats.items()}
        lanes = Lanes(experiment, store, seats, player)
        async with progress.live({label: seat.status for label, seat in seats.items()}):
            await together(map(lanes.run_task, experiment.tasks))
        _warn_of_failures(experiment, seats, lanes.episodes["fault"])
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
