"""Hand batches of episodes to Dask, and answer the workers that run them."""

import asyncio
import math
import uuid
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping
from concurrent.futures import CancelledError as LostTaskError
from contextlib import asynccontextmanager
from itertools import islice
from operator import length_hint
from typing import Any

from distributed import KilledWorker

from arena.runner.agent_limits import Seat
from arena.runner.cluster.entry import on_a_worker
from arena.runner.cluster.queues import Answer, Letter, Mailbox
from arena.runner.cluster.rpc_server import Batch, Shift
from arena.runner.executor import Ended
from arena.runner.experiment import Experiment
from arena.store.reading import StoredEpisode
from arena.store.writing import RunWriter
from tasks.errors import InputError
from tasks.task import Task

# A batch ends with fewer calls in flight, so it should hold many for each that it makes at once.
_EPISODES_A_CALL_AT_ONCE = 16
_SECONDS_BETWEEN_COUNTS = 1.0
_COUNTS_TO_RESTART = 60
_MANY_WORKERS = 3


class ClusterError(OSError):
    """The cluster failed. What the run already holds is intact."""


class Dispatcher:
    def __init__(
        self,
        client: Any,
        briefing: bytes,
        experiment: Experiment,
        store: RunWriter,
        seats: Mapping[str, Seat],
    ) -> None:
        self._client = client
        self._briefing = briefing
        self._experiment = experiment
        self._store = store
        self._seats = dict(seats)
        self._workers: set[str] = set()
        self._batches: dict[str, Batch] = {}
        self._shifts: dict[str, Shift] = {}
        self._mailboxes: dict[str, Mailbox] = {}
        self._alone = asyncio.Lock()
        self._idle = asyncio.Event()
        self._idle.set()
        self._jobs = asyncio.TaskGroup()
        self._running: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """A failure of any of its jobs ends the block, and is raised as itself."""
        inbox = Mailbox(self._client, self._client.id)
        try:
            async with self._jobs:
                self._workers = set(await self._client.nthreads())
                from_many = len(self._workers) >= _MANY_WORKERS
                self._start(inbox.keep_receiving(self._receive, from_many=from_many))
                self._start(self._watch_workers())
                yield
                for job in self._running:
                    job.cancel()
        except BaseExceptionGroup as failures:
            raise self._explained(failures.exceptions[0]) from None
        finally:
            for shift in self._shifts.values():
                shift.abandon()
            await asyncio.gather(*(each.close() for each in (inbox, *self._mailboxes.values())))

    def _explained(self, error: BaseException) -> BaseException:
        if isinstance(error, OSError | LostTaskError) and not isinstance(error, ClusterError):
            return ClusterError(
                f"The cluster was lost: {str(error).rstrip('.')}. What was recorded is safe; "
                "the same command resumes."
            )
        return error

    def _start(self, job: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = self._jobs.create_task(job)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def play(
        self, task: Task, episodes: Iterator[StoredEpisode], width: int, ended: Ended
    ) -> None:
        """Keep a batch on offer for each worker. They shrink, so that all end at about one time."""
        offered: set[asyncio.Task[None]] = set()
        while offered or length_hint(episodes):
            workers = max(1, min(len(self._workers), width))
            share = math.ceil(width / workers)
            while len(offered) < workers and (left := length_hint(episodes)):
                size = min(max(left // (2 * workers), 1), share * _EPISODES_A_CALL_AT_ONCE)
                size = max(size, min(share, math.ceil(left / workers)))
                batch = Batch({each.id: each for each in islice(episodes, size)}, ended)
                offered.add(self._start(self._run_batch(task, batch, share)))
            _, offered = await asyncio.wait(
                offered, timeout=_SECONDS_BETWEEN_COUNTS, return_when=asyncio.FIRST_COMPLETED
            )

    async def _run_batch(self, task: Task, batch: Batch, width: int) -> None:
        try:
            # It waits here while a suspect runs.
            async with self._alone:
                pass
            await self._submit(task, batch, width)
        except KilledWorker:
            await self._run_suspect(task, batch, width)
        for episode in batch.unended:
            batch.ended(episode, "pending")

    async def _run_suspect(self, task: Task, batch: Batch, width: int) -> None:
        """Dask blames a death on every batch that was there, so each gets a turn by itself."""
        async with self._alone:
            await self._idle.wait()
            try:
                await self._submit(task, batch, width)
            except KilledWorker:
                for label in {a for each in batch.unended.values() for a in each.plan.roster}:
                    self._seats[label].stop(
                        "Workers keep dying while they run its episodes and no others. Look for "
                        "a crash or a lack of memory, and try the command in one process."
                    )

    async def _submit(self, task: Task, batch: Batch, width: int) -> None:
        rosters = [episode.plan.roster for episode in batch.unended.values()]
        if all(any(self._seats[actor].stopped for actor in each) for each in rosters):
            return
        self._idle.clear()
        key = f"{task.name}-{uuid.uuid4().hex}"
        self._batches[key] = batch
        arguments = self._client.id, key, task.name, width
        # A worker that is being shut down fails its batch, where one that is killed drops it.
        future = self._client.submit(on_a_worker(), "run_batch", *arguments, key=key, retries=3)
        try:
            if mistake := await future:
                raise InputError(mistake)
        finally:
            self._end_shift(self._batches.pop(key).shift)
            if not self._batches:
                self._idle.set()

    def _end_shift(self, shift: Shift | None) -> None:
        if shift and self._shifts.pop(shift.name, None):
            shift.abandon()

    async def _watch_workers(self) -> None:
        """A dead worker's calls must give up their places, for which others may be waiting."""
        counts_of_none = 0
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_COUNTS)
            known, self._workers = list(self._shifts.values()), set(await self._client.nthreads())
            for shift in known:
                if shift.worker not in self._workers and shift.name in self._shifts:
                    self._experiment.progress.warn(
                        f"The worker {shift.worker} was lost. Its episodes go on from their "
                        "records, and only its calls in flight are made again."
                    )
                    self._end_shift(shift)
            counts_of_none = 0 if self._workers else counts_of_none + 1
            if counts_of_none > _COUNTS_TO_RESTART:
                if self._experiment.options.workers:
                    raise OSError("its workers died, and did not start again")
                self._experiment.progress.warn("The cluster has no worker left. Waiting for one.")

    def _receive(self, letter: Letter) -> None:
        if letter.method == "warn":
            self._experiment.progress.warn(*letter.arguments)
        elif letter.method == "briefing":
            self._answer(letter.arguments[0], letter, self._briefing)
        elif letter.method == "begin":
            self._begin(letter, *letter.arguments)
        elif shift := self._shifts.get(letter.shift):
            result = getattr(shift, letter.method)(*letter.arguments)
            if letter.ticket is not None:
                self._answer_later(shift, letter, result)

    def _begin(
        self, letter: Letter, key: str, worker: str, mailbox: str, versions: Mapping[str, Any]
    ) -> None:
        """Dask may run a batch twice. The later shift takes over, and the earlier is not heard."""
        for label, version in versions.items():
            if version != (expected := self._experiment.entrants[label].record.version):
                raise InputError(
                    f"The worker {worker} has another version of {label} ({version}) than the "
                    f"run ({expected}). Give all workers the same code, model and endpoint."
                )
        if not (batch := self._batches.get(key)):
            self._answer(mailbox, letter, [])
            return
        self._end_shift(batch.shift)
        batch.shift = shift = Shift(letter.shift, batch, worker, mailbox, self._store, self._seats)
        self._shifts[shift.name] = shift
        self._answer_later(shift, letter, shift.assignments())

    def _answer_later(self, shift: Shift, letter: Letter, result: Coroutine[Any, Any, Any]) -> None:
        async def answer() -> None:
            self._answer(shift.mailbox, letter, await result)

        wait = self._start(answer())
        shift.waits.add(wait)
        wait.add_done_callback(shift.waits.discard)
        # One that is cancelled before it starts would warn that it was never awaited.
        wait.add_done_callback(lambda _: result.close())

    def _answer(self, mailbox: str, letter: Letter, value: Any) -> None:
        if mailbox not in self._mailboxes:
            self._mailboxes[mailbox] = Mailbox(self._client, mailbox)
            self._start(self._mailboxes[mailbox].keep_sending())
        assert letter.ticket is not None
        stopped = tuple(label for label, seat in self._seats.items() if seat.stopped)
        self._mailboxes[mailbox].send(Answer(letter.ticket, value, stopped))
