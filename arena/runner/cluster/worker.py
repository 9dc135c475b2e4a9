"""A worker's part in a run: it loads the agents once, and plays the batches that Dask gives it."""

import asyncio
import pickle
import sys
import uuid
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client

from arena.agents.changes.inputs import hash_inputs
from arena.agents.changes.watching import Parts
from arena.packages import forget_modules
from arena.redaction import Redactor, shorten
from arena.runner.cluster.queues import Mailbox
from arena.runner.cluster.rpc_client import Line, RemoteLedger, RemoteSeat
from arena.runner.cluster.worker_setup import Briefing, build_cast
from arena.runner.context import Cast
from arena.runner.executor import Stage, together
from tasks.errors import InputError

_SECONDS_BETWEEN_LOOKS = 2.0

_outposts: dict[str, "_Outpost"] = {}
"""By the id of the driver's client."""
_users_folders: set[Path] = set()
"""Those that any run has put on the path."""
_importing = asyncio.Lock()


async def perform(worker: Any, name: str, driver: str, *arguments: Any) -> Any:
    """Runs a method of this driver's outpost. A user's mistake comes back as text."""
    if driver not in _outposts:
        _outposts[driver] = _Outpost(worker, driver)
    outpost = _outposts[driver]
    job = asyncio.create_task(getattr(outpost, name)(*arguments))
    try:
        await asyncio.wait([job, outpost.life], return_when=asyncio.FIRST_COMPLETED)
        if not job.done():
            raise OSError(f"The worker {worker.address} lost its line to the run")
        return job.result()
    except InputError as mistake:
        return f"On the worker {worker.address}: {Redactor().error(str(mistake))}"
    finally:
        job.cancel()


class _Outpost:
    """It lasts as long as the driver's connection to the scheduler does."""

    def __init__(self, worker: Any, driver: str) -> None:
        self._worker = worker
        self._driver = driver
        self._mailbox = f"{driver}-{uuid.uuid4().hex}"
        self._loop = asyncio.get_running_loop()
        self._line: asyncio.Future[Line] = self._loop.create_future()
        self._cast: Cast | None = None
        self._versions: dict[str, str | None] = {}
        self._loading = asyncio.Lock()
        self._held = AsyncExitStack()
        self.modules: dict[str, str] = {}
        """The user's, with their fingerprints."""
        self.life = asyncio.create_task(self._live())

    async def _live(self) -> None:
        try:
            with suppress(OSError):
                async with self._held:
                    await self._keep_in_touch()
        finally:
            del _outposts[self._driver]

    async def _keep_in_touch(self) -> None:
        worker = self._worker
        client = await self._held.enter_async_context(
            Client(
                worker.scheduler.address,
                security=worker.security,
                asynchronous=True,
                set_as_default=False,
            )
        )
        to_driver, inbox = Mailbox(client, self._driver), Mailbox(client, self._mailbox)
        self._held.push_async_callback(inbox.close)
        self._held.push_async_callback(to_driver.close)
        self._line.set_result(line := Line(to_driver))
        receiving = inbox.keep_receiving(line.receive, from_many=False)
        await together([to_driver.keep_sending(), receiving, self._watch_driver(client)])

    async def _watch_driver(self, client: Any) -> None:
        driver = self._driver
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if await client.run_on_scheduler(
                lambda dask_scheduler: driver not in dask_scheduler.clients
            ):
                raise ConnectionError

    async def get_ready(self, briefing: bytes | None = None) -> dict[str, str | None]:
        """Gives the version of each agent that was named by a spec."""
        line = await asyncio.shield(self._line)
        async with self._loading:
            if self._cast is None:
                briefing = briefing or await line.ask("", "briefing", self._mailbox)
                await self._load(pickle.loads(briefing), line)
        return self._versions

    async def _load(self, briefing: Briefing, line: Line) -> None:
        redactor = Redactor(agent.key_env for agent in briefing.agents.values() if agent.key_env)

        def warn(text: str) -> None:
            said = shorten(redactor.error(text), 800)
            self._loop.call_soon_threadsafe(line.tell, "", "warn", said)

        async with _importing:
            await self._claim(briefing.parcel.modules())
            places = self._held.enter_context(_unpacked(briefing, self._worker.local_directory))
            cast = await asyncio.to_thread(build_cast, briefing, places, redactor, warn)
        self._cast = cast
        self._held.push_async_callback(cast.close)
        self._versions = {
            label: cast.entrants[label].record.version
            for label, agent in briefing.agents.items()
            if isinstance(agent.spec, str)
        }

    async def fingerprints(self) -> dict[str, Parts]:
        """Of the user's agents that were named by a spec. The driver holds the others."""
        found = self._cast.fingerprints() if self._cast else {}
        return {label: parts for label, parts in found.items() if label in self._versions}

    async def hash_inputs(self, names: list[str]) -> dict[str, str]:
        return await asyncio.to_thread(hash_inputs, names)

    async def _claim(self, modules: dict[str, str]) -> None:
        """A process has one module of a name, so two runs cannot each have their own."""
        for other in list(_outposts.values()):
            if clashing := [n for n, own in modules.items() if other.modules.get(n, own) != own]:
                # Its driver may have just left.
                await asyncio.wait([other.life], timeout=3 * _SECONDS_BETWEEN_LOOKS)
                if not other.life.done():
                    raise InputError(
                        f"Another run on this cluster has its own module {clashing[0]}, which "
                        "differs from yours. Wait for it to end, or rename your file."
                    )
        self.modules = modules

    async def run_batch(self, key: str, task_name: str, width: int) -> None:
        versions, shift = await self.get_ready(), uuid.uuid4().hex
        cast, line = self._cast, self._line.result()
        assert cast is not None
        work = await line.ask(shift, "begin", key, self._worker.address, self._mailbox, versions)
        if work:
            ledger = RemoteLedger(line, shift, work)
            seats = {each: RemoteSeat(line, shift, each, cast.redactor) for each in cast.entrants}
            (task,) = (each for each in cast.tasks if each.name == task_name)
            episodes = (each.episode for each in work)
            ended = partial(line.tell, shift, "ended")
            await Stage(cast, ledger, seats).play(task, episodes, width, ended)
            # The batch's result takes another way to the driver, and must not overtake these.
            await ledger.committed()


@contextmanager
def _unpacked(briefing: Briefing, scratch: str) -> Iterator[dict[str, Path]]:
    """A worker outlasts a run, so no other run's version of a file may stay in use."""
    with TemporaryDirectory(dir=scratch) as folder:
        places = briefing.parcel.unpack(Path(folder))
        forget_modules(_users_folders)
        added = [str(place) for place in places.values()]
        _users_folders.update(place for place in places.values() if str(place) not in sys.path)
        sys.path[:0] = added
        try:
            yield places
        finally:
            for entry in added:
                sys.path.remove(entry)
