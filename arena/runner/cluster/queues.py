"""Ordered messages between the driver and a worker, through queues on the scheduler.

Neither has to reach the other directly, and no port is opened for them.
"""

import asyncio
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Never

from distributed import Queue


class Letter(NamedTuple):
    """From a worker: a call to a method of the driver's side of a shift."""

    shift: str
    method: str
    arguments: tuple[Any, ...]
    ticket: int | None
    """Under which it waits for the answer, if it does."""


class Answer(NamedTuple):
    ticket: int
    value: Any
    stopped: tuple[str, ...]
    """The agents that get no more requests."""


class Mailbox:
    """One side sends to it, and the other receives."""

    def __init__(self, client: Any, name: str) -> None:
        self._queue = Queue(name, client)
        self._unsent: list[bytes] = []
        self._has_unsent = asyncio.Event()

    def send(self, message: Letter | Answer) -> None:
        self._unsent.append(pickle.dumps(message))
        self._has_unsent.set()

    async def keep_sending(self) -> Never:
        """What gathers while one delivery is under way goes in the next."""
        await self._queue
        while True:
            await self._has_unsent.wait()
            self._has_unsent.clear()
            messages, self._unsent = self._unsent, []
            await self._queue.put(pickle.dumps(messages))

    async def keep_receiving(self, handle: Callable[[Any], None], *, from_many: bool) -> Never:
        await self._queue
        while True:
            deliveries = [await self._queue.get()]
            deliveries += await self._queue.get(batch=True) if from_many else []
            for delivery in deliveries:
                for message in pickle.loads(delivery):
                    handle(pickle.loads(message))

    async def close(self) -> None:
        """An empty delivery ends any wait for one that the scheduler still keeps."""
        with suppress(Exception):
            await asyncio.wait_for(self._queue.put(pickle.dumps([])), 2)
            if not self._queue.client.scheduler_comm.closed():
                self._queue.close()
                # That is sent in the loop's next turn, by when the client could have closed.
                await asyncio.sleep(0)
