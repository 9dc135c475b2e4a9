"""Start or join a cluster, and have its workers ready before anything is paid for."""

import asyncio
import json
import logging
import os
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client, Security

import arena
from arena.agents.changes.watching import Parts
from arena.runner.agent_limits import Seat
from arena.runner.cluster.dispatcher import Dispatcher
from arena.runner.cluster.entry import on_a_worker
from arena.runner.cluster.worker_setup import write_briefing
from arena.runner.experiment import Experiment
from arena.runner.held_out import warn_of_changed_agents
from arena.store.writing import RunWriter
from tasks.errors import InputError

_SCRIPT = Path(__file__).with_name("loopback.py")
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    client: Any
    experiment: Experiment
    briefing: bytes

    @asynccontextmanager
    async def dispatcher(
        self, store: RunWriter, seats: Mapping[str, Seat]
    ) -> AsyncIterator[Dispatcher]:
        dispatcher = Dispatcher(self.client, self.briefing, self.experiment, store, seats)
        async with dispatcher.serving():
            yield dispatcher

    async def fingerprints(self) -> list[dict[str, Parts]]:
        """From each worker that answers, by label."""
        entrants, found = self.experiment.entrants, {}
        if any(each.is_users_code for each in entrants.values()):
            asking = self.client.run(
                on_a_worker(), "fingerprints", self.client.id, on_error="ignore"
            )
            with suppress(OSError):
                found = await asyncio.wait_for(asking, _CLOSE_SECONDS)
        bare = {n: e.record.wrapper.bare if e.record.wrapper else n for n, e in entrants.items()}
        answers = [each for each in found.values() if isinstance(each, dict)]
        return [{n: each[bare[n]] for n in bare if bare[n] in each} for each in answers]

    async def hash_inputs(self, names: list[str]) -> list[dict[str, str]]:
        """As each worker finds them."""
        found = await self.client.run(on_a_worker(), "hash_inputs", self.client.id, names)
        if not found:
            raise OSError("No worker said whether the agents' files have changed. Try again.")
        return list(found.values())


@asynccontextmanager
async def join(experiment: Experiment) -> AsyncIterator[Cluster]:
    options, briefing = experiment.options, write_briefing(experiment)
    async with AsyncExitStack() as stack:
        address, security = options.scheduler, None
        if options.workers:
            # A thread runs one batch, and agents should not have to wait for each other's servers.
            threads = len(experiment.manifest.subjects()) + 1
            address, security = await stack.enter_async_context(_loopback(options.workers, threads))
        client = await stack.enter_async_context(_connected(address, security))
        cluster = Cluster(client, experiment, briefing)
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
    """Only a worker knows which version of an agent it finds, so the run takes its word."""
    client, experiment = cluster.client, cluster.experiment
    progress, concurrency = experiment.progress, experiment.options.concurrency
    if not await client.nthreads():
        progress.warn("The cluster has no worker yet. Waiting for one.")
        await client.wait_for_workers(1)
    outcomes = await client.run(
        on_a_worker(), "get_ready", client.id, cluster.briefing, on_error="return"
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
    for label, entrant in experiment.entrants.items():
        bare = entrant.record.wrapper.bare if entrant.record.wrapper else label
        entrant.record.version = versions.get(bare, entrant.record.version)
        if entrant.is_users_code and entrant.record.parts is None:
            if label not in parts:
                raise OSError(f"No worker said which version of {label} it has. Try again.")
            entrant.record.parts = dict(parts[label])
    warn_of_changed_agents(experiment.manifest, progress.warn)
    progress.note(f"Running on {len(found)} worker{'s' * (len(found) > 1)}")
    if len(found) > concurrency:
        progress.warn(
            f"--concurrency is {concurrency} for the whole cluster, so an agent can keep only "
            f"that many of its {len(found)} workers busy. Raise it to use them all."
        )
