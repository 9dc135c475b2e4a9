"""Prepare the cells of a sweep, check them all, and run them one after another."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from arena.options import RunOptions
from arena.runner.cluster import LocalCluster
from arena.runner.dry_run import CostEstimate, as_resumed
from arena.runner.experiment import NO_JUDGE_NEEDED, Experiment
from arena.runner.resolve_agents import AS_JUDGE
from arena.runner.resuming import find_unfinished, new_folder
from arena.runner.session import Outcome, cancelled_by_signals, run_experiment
from arena.runner.sweep_estimate import estimate_cells
from arena.runner.sweep_grid import cross
from arena.runner.sweep_state import SweepState
from arena.store.reading import NoRunError, RunReader, State
from arena.store.schema import FILE_NAME
from arena.store.shared_replies import SharedReplies
from arena.store.status import LOCK_NAME
from arena.store.sweep import Cell, Sweep, begun_cells, read_sweep, write_sweep
from graphs.seeding import digest
from tasks.errors import InputError
from tasks.paths import users_path


@dataclass(frozen=True)
class SweepJob:
    sweep: Sweep
    experiments: list[Experiment]
    """One for each cell."""
    folder: Path | None
    """`None` until a new one is made under `runs/`."""

    @property
    def overall(self) -> Experiment:
        return replace(
            self.experiments[0],
            tasks=list({t.name: t for each in self.experiments for t in each.tasks}.values()),
            agents={label: a for each in self.experiments for label, a in each.agents.items()},
        )

    def _cells(self, folder: Path | None) -> list[tuple[Cell, Experiment]]:
        """In running order. Those that have begun go first, as only they can find, on a cluster,
        that an agent has changed."""
        cells = list(zip(self.sweep.cells, self.experiments, strict=True))
        if folder is None:
            return cells
        cells.sort(key=lambda pair: not (folder / pair[0].folder / FILE_NAME).exists())
        return [
            (cell, replace(each, options=each.options.model_copy(update={"out": out})))
            for cell, each in cells
            for out in [folder / cell.folder]
        ]

    def check_stored(self, folder: Path) -> None:
        """Refuse now what a later cell would refuse after others have been paid for."""
        for cell, experiment in self._cells(folder):
            with suppress(NoRunError), RunReader.open(folder / cell.folder) as run:
                as_resumed(run, experiment, folder / cell.folder)
        stored, wanted = read_sweep(folder), {cell.folder for cell in self.sweep.cells}
        if left := [each for each in (stored.cells if stored else ()) if each.folder not in wanted]:
            self.overall.progress.warn(
                f"This command leaves out {len(left)} of the sweep's cells, such as "
                f"{left[0].name}. They stay in the folder and under its caps, and are in the "
                "results again once a command names their levels."
            )

    async def estimate(self, *, quick: bool = False) -> CostEstimate:
        with SharedReplies.open(self.folder, to_write=False) as replies:
            state = SweepState(self.folder, replies)
            expected = await estimate_cells(self._cells(self.folder), state, quick=quick)
        return expected._replace(resumes=self.folder if state.manifests else None)

    async def run(self) -> Outcome:
        progress = self.overall.progress
        folder = self.folder or new_folder(self.experiments[0])
        episodes: Counter[State] = Counter()
        new_calls: Counter[str] = Counter()
        stopped: dict[str, str] = {}
        async with AsyncExitStack() as stack:
            stack.enter_context(cancelled_by_signals())
            stack.enter_context(_locked(folder))
            # Another command may have come and gone since this one was prepared.
            check_folder(self.overall.options.model_copy(update={"out": folder}))
            self.check_stored(folder)
            progress.note(f"{'Resuming' if read_sweep(folder) else 'Recording to'} {folder}")
            replies = stack.enter_context(SharedReplies.open(folder, to_write=True))
            state = SweepState(folder, replies)
            write_sweep(folder, self.sweep)
            if not self.overall.options.is_on_a_cluster:
                agents = (agent for each in self.experiments for agent in each.agents.values())
                for backend in {id(each.backend): each.backend for each in agents}.values():
                    stack.push_async_callback(backend.close)
            workers = LocalCluster(stack)
            await stack.enter_async_context(progress.live({}))
            for number, (cell, experiment) in enumerate(self._cells(folder), 1):
                progress.begin_cell(cell.name, number, len(self.experiments))
                outcome = await run_experiment(experiment, sweep=state, workers=workers)
                state.note_stops(experiment, outcome.stopped)
                episodes.update(outcome.episodes)
                new_calls.update(outcome.new_calls)
                stopped = outcome.stopped | stopped
        return Outcome(folder, episodes, state.spent(), new_calls, stopped, state.taken)


def prepare_sweep(
    options: RunOptions, prepare: Callable[[RunOptions], Experiment], *, resume_unfinished: bool
) -> SweepJob:
    """No call is paid for until every cell is known to be sound."""
    sweep, cell_options = cross(options)
    folder = users_path(options.out) if options.out else None
    begun = begun_cells(folder) if folder else []
    experiments = []
    for cell, each in zip(sweep.cells, cell_options, strict=True):
        out = folder / cell.folder if folder else None
        if begun and out not in begun and not options.held_out:
            # A new cell takes the same default question bank as the others.
            out = begun[0]
        try:
            experiments.append(prepare(each.model_copy(update={"out": out})))
        except InputError as error:
            raise InputError(f"{error}\nThis was found in the cell {cell.name}.") from error
    _refuse_equal_cells(sweep.cells, experiments)

    def runs_in(candidate: Path) -> list[tuple[Path, Experiment]]:
        stored, names = read_sweep(candidate), [cell.folder for cell in sweep.cells]
        if not stored or {cell.folder for cell in stored.cells} != set(names):
            return []
        return [(candidate / name, each) for name, each in zip(names, experiments, strict=True)]

    if folder is None and resume_unfinished:
        folder = find_unfinished(experiments[0], runs_in)
    job = SweepJob(sweep, experiments, folder)
    if options.judges and not any(label.endswith(AS_JUDGE) for label in job.overall.agents):
        job.overall.progress.warn(NO_JUDGE_NEEDED)
    if folder:
        job.check_stored(folder)
    return job


def _refuse_equal_cells(cells: Sequence[Cell], experiments: Sequence[Experiment]) -> None:
    seen: dict[str, Cell] = {}
    for cell, each in zip(cells, experiments, strict=True):
        # Only the workers know which parameters a user's agent takes.
        params = each.options.params if each.options.is_on_a_cluster else None
        first = seen.setdefault(digest(each.manifest.model_dump(mode="json"), params), cell)
        if first is not cell:
            raise InputError(
                f"The cells {first.name} and {cell.name} would be the same run. Either two levels "
                "mean the same, or a setting of one task or agent overrides the swept key."
            )


def check_folder(options: RunOptions) -> None:
    """A folder holds either one run or a sweep."""
    if options.out is None:
        return
    folder = users_path(options.out)
    sweep = read_sweep(folder) if options.sweep else _sweep_in(folder)
    if _sweep_in(folder.absolute().parent):
        raise InputError(
            f"{folder} is inside a sweep, whose cells share their caps and replies. Run the "
            f"sweep's own command with --out {folder.parent}, or choose another --out."
        )
    if sweep and not options.sweep:
        raise InputError(
            f"{folder} holds a sweep over {', '.join(sweep.factors)}. Give --sweep for each of "
            "those to go on with it, or choose another --out."
        )
    if options.sweep:
        patterns = [FILE_NAME] if sweep else [FILE_NAME, f"*/{FILE_NAME}"]
        if found := [path for each in patterns for path in folder.glob(each)]:
            raise InputError(
                f"{found[0].parent} holds a run that is no sweep, nor part of one. "
                "Choose another --out."
            )


def _sweep_in(folder: Path) -> Sweep | None:
    """A file of the user's may have the same name."""
    with suppress(InputError):
        return read_sweep(folder)
    return None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / LOCK_NAME, timeout=0))
        except Timeout:
            raise InputError(
                f"Another process is already running in {folder}. "
                "Wait for it to end, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot keep a sweep in {folder}: {error}. Fix that, or choose another --out."
            ) from error
        yield
