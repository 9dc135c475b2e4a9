"""The driver's side of a cluster: start or join it, prepare its workers, and hand out batches."""

import asyncio
import json
import logging
import math
import os
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping
from concurrent.futures import CancelledError as LostTaskError
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from pathlib import Path
from typing import Any, Self

from distributed import Client, KilledWorker, Security

import arena
from arena.agents.changes import Parts
from arena.runner.agent_limits import AgentLimiter
from arena.runner.cluster import LocalCluster
from arena.runner.cluster.rpc import Batch, BatchServer, MessageQueue, RpcRequest, RpcResponse
from arena.runner.cluster.worker import pack_setup
from arena.runner.executor import OnEnded
from arena.runner.experiment import Experiment
from arena.runner.resolve_items import warn_of_changed_agents
from arena.runner.resolve_params import check_reach
from arena.runner.sharing import Sharing
from arena.store.reading import StoredEpisode
from arena.store.writing import RunWriter
from tasks.errors import InputError
from tasks.task import Task

# Concurrency drops at the end of a batch, so it should hold many episodes for each slot.
_EPISODES_PER_SLOT = 16
_WORKER_POLL_SECONDS = 1.0
_POLLS_TO_RESTART = 60
_MANY_WORKERS = 3

_SCRIPT = Path(__file__).with_name("loopback.py")
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 10


class ClusterError(OSError):
    """The cluster failed. What the run already holds is intact."""


@dataclass(frozen=True)
class Cluster:
    client: Any
    experiment: Experiment
    setup: bytes

    def dispatcher(
        self, store: RunWriter, limiters: Mapping[str, AgentLimiter], sharing: Sharing | None
    ) -> AbstractAsyncContextManager["Dispatcher"]:
        return Dispatcher(self, store, limiters, sharing).serving()

    async def fingerprints(self) -> list[dict[str, Parts]]:
        """The agents' fingerprints by label, from each worker that responds."""
        agents, found = self.experiment.agents, {}
        if any(each.is_users_code for each in agents.values()):
            asking = self.client.run(
                _worker_entry_point(), "fingerprints", self.client.id, on_error="ignore"
            )
            with suppress(OSError):
                found = await asyncio.wait_for(asking, _CLOSE_SECONDS)
        bare = {n: e.record.wrapper.bare if e.record.wrapper else n for n, e in agents.items()}
        answers = [each for each in found.values() if isinstance(each, dict)]
        return [{n: each[bare[n]] for n in bare if bare[n] in each} for each in answers]

    async def hash_inputs(self, names: list[str]) -> list[dict[str, str]]:
        """The hashes of these inputs on each worker."""
        found = await self.client.run(_worker_entry_point(), "hash_inputs", self.client.id, names)
        if not found:
            raise OSError("No worker said whether the agents' files have changed. Try again.")
        return list(found.values())


@asynccontextmanager
async def join(experiment: Experiment, local: LocalCluster | None) -> AsyncIterator[Cluster]:
    """`local` outlasts the experiment, so that a sweep starts its workers once."""
    options, setup = experiment.options, pack_setup(experiment)
    async with AsyncExitStack() as stack:
        address, security = options.scheduler, None
        if options.workers:
            local = local or LocalCluster(stack)
            # A thread runs one batch, and agents should not have to wait for each other's servers.
            threads = len(experiment.manifest.subjects()) + 1
            local.started = local.started or await local.stack.enter_async_context(
                _loopback(options.workers, threads)
            )
            address, security = local.started
        client = await stack.enter_async_context(_connected(address, security))
        cluster = Cluster(client, experiment, setup)
        await _ready_workers(cluster)
        yield cluster


@asynccontextmanager
async def _loopback(workers: int, threads: int) -> AsyncIterator[tuple[str, Security]]:
    # Arena need not be installed: it may have been found through the path.
    root = str(Path(arena.__file__).parent.parent)
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), root]))
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", _SCRIPT, str(workers), str(threads)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": path},
        # Ctrl-C is for the driver, which then ends the cluster.
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    try:
        if not (line := await process.stdout.readline()):
            raise OSError("The local cluster did not start; its own error is above.")
        keys = json.loads(line)
        yield keys.pop("address"), Security(require_encryption=True, **keys)
    finally:
        process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _CLOSE_SECONDS)
        if process.returncode is None:
            process.kill()


@asynccontextmanager
async def _connected(address: str | None, security: Security | None) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        # Dask would log a traceback for each failure that the run goes on to explain.
        for log in map(logging.getLogger, ("distributed.client", "distributed.batched")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        try:
            client = Client(
                address,
                security=security,
                asynchronous=True,
                set_as_default=False,
                timeout=_CONNECT_SECONDS,
            )
            stack.push_async_callback(client.close, timeout=_CLOSE_SECONDS)
            await client
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"Cannot join a Dask scheduler at {address}: {str(error).rstrip('.')}. Give "
                "--scheduler the address that `dask scheduler` printed, like tcp://HOST:8786."
            ) from error
        yield client


async def _ready_workers(cluster: Cluster) -> None:
    """Load the agents on every worker before any paid call, and record their versions."""
    client, experiment = cluster.client, cluster.experiment
    progress, concurrency = experiment.progress, experiment.options.concurrency
    if not await client.nthreads():
        progress.warn("The cluster has no worker yet. Waiting for one.")
        await client.wait_for_workers(1)
    outcomes = await client.run(
        _worker_entry_point(), "get_ready", client.id, cluster.setup, on_error="return"
    )
    found = {worker: each for worker, each in outcomes.items() if not isinstance(each, OSError)}
    if not found:
        raise OSError(
            "Every worker died or left while it loaded the agents. Each holds its own copy of "
            "them, so look for a lack of memory, or try the command in one process."
        )
    for outcome in found.values():
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(outcome, str):
            raise InputError(outcome)
    versions = next(iter(found.values()))
    parts = next(filter(None, await cluster.fingerprints()), {})
    for label, agent in experiment.agents.items():
        bare = agent.record.wrapper.bare if agent.record.wrapper else label
        if bare in versions:
            agent.record.version, agent.record.stateful, settings = versions[bare]
            agent.record.settings = agent.record.settings | settings
        if agent.is_users_code and agent.record.parts is None:
            if label not in parts:
                raise OSError(f"No worker said which version of {label} it has. Try again.")
            agent.record.parts = dict(parts[label])
    check_reach(experiment.options, experiment.agents, progress)
    warn_of_changed_agents(experiment.manifest, progress.warn)
    progress.note(f"Running on {len(found)} worker{'s' * (len(found) > 1)}")
    if len(found) > concurrency:
        progress.warn(
            f"--concurrency is {concurrency} for the whole cluster, so an agent can keep only "
            f"that many of its {len(found)} workers busy. Raise it to use them all."
        )


class Dispatcher:
    """An executor that submits batches of episodes to Dask, and serves the workers' calls."""

    def __init__(
        self,
        cluster: Cluster,
        store: RunWriter,
        limiters: Mapping[str, AgentLimiter],
        sharing: Sharing | None,
    ) -> None:
        self._client = cluster.client
        self._setup = cluster.setup
        self._experiment = cluster.experiment
        self._store = store
        self._limiters = dict(limiters)
        self._sharing = sharing
        self._workers: set[str] = set()
        self._batches: dict[str, Batch] = {}
        self._servers: dict[str, BatchServer] = {}
        self._reply_queues: dict[str, MessageQueue] = {}
        self._exclusive = asyncio.Lock()
        self._idle = asyncio.Event()
        self._idle.set()
        self._jobs = asyncio.TaskGroup()
        self._running: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Self]:
        """A failure in any background job ends the block, and is raised unwrapped."""
        inbox = MessageQueue(self._client, self._client.id)
        try:
            async with self._jobs:
                self._workers = set(await self._client.nthreads())
                from_many = len(self._workers) >= _MANY_WORKERS
                self._start(inbox.keep_receiving(self._receive, from_many=from_many))
                self._start(self._watch_workers())
                yield self
                for job in self._running:
                    job.cancel()
        except BaseExceptionGroup as failures:
            raise self._explained(failures.exceptions[0]) from None
        finally:
            for server in self._servers.values():
                server.abandon()
            await asyncio.gather(*(each.close() for each in (inbox, *self._reply_queues.values())))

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

    async def run_episodes(
        self, task: Task, episodes: Iterator[StoredEpisode], width: int, ended: OnEnded
    ) -> None:
        """Keep one batch submitted for each worker. Batches shrink, so that all end together."""
        submitted: set[asyncio.Task[None]] = set()
        while submitted or length_hint(episodes):
            workers = max(1, min(len(self._workers), width))
            share = math.ceil(width / workers)
            while len(submitted) < workers and (left := length_hint(episodes)):
                size = min(max(left // (2 * workers), 1), share * _EPISODES_PER_SLOT)
                size = max(size, min(share, math.ceil(left / workers)))
                batch = Batch({each.id: each for each in islice(episodes, size)}, ended)
                submitted.add(self._start(self._run_batch(task, batch, share)))
            _, submitted = await asyncio.wait(
                submitted, timeout=_WORKER_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )

    async def _run_batch(self, task: Task, batch: Batch, width: int) -> None:
        try:
            # Wait while another batch runs alone.
            async with self._exclusive:
                pass
            await self._submit(task, batch, width)
        except KilledWorker:
            await self._run_alone(task, batch, width)
        for episode in batch.remaining:
            batch.ended(episode, "pending")

    async def _run_alone(self, task: Task, batch: Batch, width: int) -> None:
        """Dask blames a dead worker on every batch that it held, so each is rerun alone."""
        async with self._exclusive:
            await self._idle.wait()
            try:
                await self._submit(task, batch, width)
            except KilledWorker:
                for label in {a for each in batch.remaining.values() for a in each.plan.roster}:
                    self._limiters[label].stop(
                        "Workers keep dying while they run its episodes and no others. Look for "
                        "a crash or a lack of memory, and try the command in one process."
                    )

    async def _submit(self, task: Task, batch: Batch, width: int) -> None:
        rosters = [episode.plan.roster for episode in batch.remaining.values()]
        if all(any(self._limiters[actor].stopped for actor in each) for each in rosters):
            return
        self._idle.clear()
        key = f"{task.name}-{uuid.uuid4().hex}"
        self._batches[key] = batch
        arguments = self._client.id, key, task.name, width
        # A worker that is being shut down fails its batch, where one that is killed drops it.
        future = self._client.submit(
            _worker_entry_point(), "run_batch", *arguments, key=key, retries=3
        )
        try:
            if mistake := await future:
                raise InputError(mistake)
        finally:
            self._end_server(self._batches.pop(key).server)
            if not self._batches:
                self._idle.set()

    def _end_server(self, server: BatchServer | None) -> None:
        if server and self._servers.pop(server.name, None):
            server.abandon()

    async def _watch_workers(self) -> None:
        """A dead worker's calls must release their slots, for which others may be waiting."""
        empty_polls = 0
        while True:
            await asyncio.sleep(_WORKER_POLL_SECONDS)
            known, self._workers = list(self._servers.values()), set(await self._client.nthreads())
            for server in known:
                if server.worker not in self._workers and server.name in self._servers:
                    self._experiment.progress.warn(
                        f"The worker {server.worker} was lost. Its episodes go on from their "
                        "records, and only its calls in flight are made again."
                    )
                    self._end_server(server)
            empty_polls = 0 if self._workers else empty_polls + 1
            if empty_polls > _POLLS_TO_RESTART:
                if self._experiment.options.workers:
                    raise OSError("its workers died, and did not start again")
                self._experiment.progress.warn("The cluster has no worker left. Waiting for one.")

    def _receive(self, request: RpcRequest) -> None:
        if request.method == "warn":
            self._experiment.progress.warn(*request.arguments)
        elif request.method == "setup":
            self._respond(request.arguments[0], request, self._setup)
        elif request.method == "begin":
            self._begin(request, *request.arguments)
        elif server := self._servers.get(request.server_id):
            result = getattr(server, request.method)(*request.arguments)
            if request.request_id is not None:
                self._respond_later(server, request, result)

    def _begin(
        self, request: RpcRequest, key: str, worker: str, queue: str, versions: Mapping[str, Any]
    ) -> None:
        """Dask may run a batch twice. The later server takes over, and the earlier is dropped."""
        for label, (version, *_) in versions.items():
            if version != (expected := self._experiment.agents[label].record.version):
                raise InputError(
                    f"The worker {worker} has another version of {label} ({version}) than the "
                    f"run ({expected}). Give all workers the same code, model and endpoint."
                )
        if not (batch := self._batches.get(key)):
            self._respond(queue, request, [])
            return
        self._end_server(batch.server)
        batch.server = server = BatchServer(
            request.server_id, batch, worker, queue, self._store, self._limiters, self._sharing
        )
        self._servers[server.name] = server
        self._respond_later(server, request, server.assignments())

    def _respond_later(
        self, server: BatchServer, request: RpcRequest, result: Coroutine[Any, Any, Any]
    ) -> None:
        async def respond() -> None:
            self._respond(server.reply_queue, request, await result)

        wait = self._start(respond())
        server.waits.add(wait)
        wait.add_done_callback(server.waits.discard)
        # One that is cancelled before it starts would warn that it was never awaited.
        wait.add_done_callback(lambda _: result.close())

    def _respond(self, reply_queue: str, request: RpcRequest, value: Any) -> None:
        if reply_queue not in self._reply_queues:
            self._reply_queues[reply_queue] = MessageQueue(self._client, reply_queue)
            self._start(self._reply_queues[reply_queue].keep_sending())
        assert request.request_id is not None
        stopped = tuple(label for label, limiter in self._limiters.items() if limiter.stopped)
        self._reply_queues[reply_queue].send(RpcResponse(request.request_id, value, stopped))


def _worker_entry_point() -> Callable[..., Awaitable[Any]]:
    """The function that Dask runs. It calls `worker.perform`, and returns an input error as text.

    It is sent by value, so the scheduler needs no Arena, and a worker can report having none.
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
