"""The driver's side of one worker's turn at a batch: it does what the worker's letters ask."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from arena.agents.failures import CallError, Cause
from arena.runner.agent_limits import Seat, SeatedCall
from arena.runner.caller import HaltedError
from arena.runner.cluster.rpc_client import Assignment
from arena.runner.executor import Ended
from arena.store.accounts import Tokens
from arena.store.reading import State, StoredEpisode
from arena.store.writing import RunWriter
from graphs.records import Reply


@dataclass
class Batch:
    unended: dict[str, StoredEpisode]
    ended: Ended
    shift: "Shift | None" = None
    """The only one whose letters count."""


@dataclass
class Shift:
    name: str
    batch: Batch
    worker: str
    mailbox: str
    store: RunWriter
    seats: dict[str, Seat]
    waits: set["asyncio.Task[Any]"] = field(default_factory=set)
    _calls: dict[int, SeatedCall] = field(default_factory=dict)
    _permits: dict[int, "asyncio.Task[Any]"] = field(default_factory=dict)

    async def assignments(self) -> list[Assignment]:
        """An earlier shift may have got part of the way, so the records are read afresh."""
        store = self.store
        await store.committed()
        return [
            Assignment(stored, store.recorded(name), store.set_aside(name))
            for name in self.batch.unended
            for stored in store.episodes(prefix=name)
        ]

    def add(self, packed: Any) -> None:
        self.store.add_packed(packed)

    def supersede(self, *arguments: Any) -> None:
        self.store.supersede(*arguments)

    def set_state(self, *arguments: Any) -> None:
        self.store.set_state(*arguments)

    async def committed(self) -> None:
        await self.store.committed()

    def ended(self, episode: str, state: State) -> None:
        del self.batch.unended[episode]
        self.batch.ended(episode, state)

    def begin_call(self, number: int, label: str, bound: Tokens, in_group: bool) -> None:
        self._calls[number] = self.seats[label].begin(bound, in_group)

    async def permit(self, number: int) -> bool:
        if number not in self._calls:
            return False
        self._permits[number] = asyncio.current_task()  # type: ignore[assignment]
        try:
            await self._calls[number].permit()
        except HaltedError:
            return False
        finally:
            del self._permits[number]
        return True

    async def permit_inner(self, number: int, name: str, bound: Tokens, can_wait: bool) -> bool:
        if number not in self._calls:
            return False
        try:
            await self._calls[number].permit_inner(name, bound, can_wait)
        except HaltedError:
            return False
        return True

    def inner_ended(self, number: int, name: str, usage: dict[str, float]) -> None:
        self._calls[number].inner_ended(name, usage)

    def note_inputs(self, number: int, hashes: dict[str, str | None]) -> None:
        self._calls[number].note_inputs(hashes)

    def note_unseen_turns(self, number: int) -> None:
        self._calls[number].note_unseen_turns()

    def replied(self, number: int, reply: Reply) -> None:
        self._calls[number].replied(reply)

    async def failed(
        self, number: int, cause: Cause, message: str, wait: float | None, sent: bool
    ) -> Reply | None:
        call = self._calls.get(number)
        return await call.failed(CallError(cause, message, wait=wait, sent=sent)) if call else None

    def close_call(self, number: int) -> None:
        if number in self._permits:
            self._permits[number].cancel()
        self._calls.pop(number).close()

    def abandon(self) -> None:
        """Its calls in flight give up their places, and stay in the accounts at their worst."""
        for wait in self.waits:
            wait.cancel()
        for number in list(self._calls):
            self.close_call(number)
