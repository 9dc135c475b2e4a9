"""A worker's line to the driver, and the store and the seats as they look through it."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from arena.agents.failures import CallError
from arena.redaction import Redactor
from arena.runner.caller import HaltedError
from arena.runner.cluster.queues import Answer, Letter, Mailbox
from arena.store.accounts import Tokens
from arena.store.reading import State, StoredEpisode
from arena.store.schema import pack_transition
from graphs.records import Reply, Slot, Transition

Records = list[tuple[str, Transition]]


@dataclass(frozen=True)
class Assignment:
    """An episode, with its record as it stood when the shift began."""

    episode: StoredEpisode
    recorded: Records
    set_aside: Records


class Line:
    def __init__(self, to_driver: Mailbox) -> None:
        self.stopped: tuple[str, ...] = ()
        self.numbers = count()
        self._to_driver = to_driver
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    def tell(self, shift: str, method: str, *arguments: Any) -> None:
        self._to_driver.send(Letter(shift, method, arguments, None))

    async def ask(self, shift: str, method: str, *arguments: Any) -> Any:
        ticket = next(self.numbers)
        self._waiting[ticket] = asyncio.get_running_loop().create_future()
        try:
            self._to_driver.send(Letter(shift, method, arguments, ticket))
            return await self._waiting[ticket]
        finally:
            del self._waiting[ticket]

    def receive(self, answer: Answer) -> None:
        self.stopped = answer.stopped
        if (waiting := self._waiting.get(answer.ticket)) and not waiting.done():
            waiting.set_result(answer.value)


class RemoteLedger:
    def __init__(self, line: Line, shift: str, assignments: Iterable[Assignment]) -> None:
        self._line = line
        self._shift = shift
        self._assignments = {each.episode.id: each for each in assignments}

    def recorded(self, episode: str) -> Records:
        return self._assignments[episode].recorded

    def set_aside(self, episode: str) -> Records:
        return self._assignments[episode].set_aside

    def add(self, transition: Transition, request_hash: str) -> None:
        self._line.tell(self._shift, "add", pack_transition(transition, request_hash))

    def supersede(self, episode: str, slots: Iterable[Slot]) -> None:
        self._line.tell(self._shift, "supersede", episode, list(slots))

    def set_state(self, episode: str, state: State, fault: str | None = None) -> None:
        self._line.tell(self._shift, "set_state", episode, state, fault)

    async def committed(self) -> None:
        await self._line.ask(self._shift, "committed")


@dataclass(frozen=True)
class RemoteSeat:
    line: Line
    shift: str
    label: str
    redactor: Redactor

    @property
    def stopped(self) -> bool:
        return self.label in self.line.stopped

    def begin(self, bound: Tokens, in_group: bool) -> "_RemoteCall":
        call = _RemoteCall(self, next(self.line.numbers))
        self.line.tell(self.shift, "begin_call", call.number, self.label, bound, in_group)
        return call


@dataclass(frozen=True)
class _RemoteCall:
    seat: RemoteSeat
    number: int

    async def permit(self) -> None:
        if not await self.seat.line.ask(self.seat.shift, "permit", self.number):
            raise HaltedError

    async def permit_inner(self, name: str, bound: Tokens, can_wait: bool) -> None:
        details = self.number, name, bound, can_wait
        if not await self.seat.line.ask(self.seat.shift, "permit_inner", *details):
            raise HaltedError

    def inner_ended(self, name: str, usage: Mapping[str, float]) -> None:
        self.seat.line.tell(self.seat.shift, "inner_ended", self.number, name, usage)

    def note_inputs(self, hashes: Mapping[str, str | None]) -> None:
        self.seat.line.tell(self.seat.shift, "note_inputs", self.number, hashes)

    def note_unseen_turns(self) -> None:
        self.seat.line.tell(self.seat.shift, "note_unseen_turns", self.number)

    def replied(self, reply: Reply) -> None:
        outcome = Reply(status=reply.status, error=reply.error, usage=reply.usage)
        self.seat.line.tell(self.seat.shift, "replied", self.number, outcome)

    async def failed(self, error: CallError) -> Reply | None:
        # Only this machine knows the key that the message may quote.
        details = error.cause, self.seat.redactor.error(str(error)), error.wait, error.sent
        given_up: Reply | None = await self.seat.line.ask(
            self.seat.shift, "failed", self.number, *details
        )
        return given_up

    def close(self) -> None:
        self.seat.line.tell(self.seat.shift, "close_call", self.number)
