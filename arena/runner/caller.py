"""Call an agent where it lives, with leave from its seat. This is the one retry loop."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Protocol

from arena.agents import Entrant
from arena.agents.failures import CallError
from arena.agents.simulated import SimulatedAgent
from arena.redaction import Redactor
from arena.runner.budget import most_tokens
from arena.store.accounts import Account, Tokens
from graphs.episode import Episode
from graphs.records import Reply, Request
from tasks.task import Task


class HaltedError(Exception):
    """The call was not made, and its episode is left for a later command."""


class Call(Protocol):
    """The attempts at one request, as the run accounts for them."""

    async def permit(self) -> None:
        """Wait until the limits allow the next attempt, or raise `HaltedError`."""

    async def permit_inner(self, name: str, bound: Tokens, can_wait: bool) -> None:
        """The same for a model call within the attempt. Such calls are billed in its place."""

    def inner_ended(self, name: str, usage: Mapping[str, float]) -> None: ...

    def note_inputs(self, hashes: Mapping[str, str | None]) -> None:
        """What the agent has read, to be stored before its reply is."""

    def note_unseen_turns(self) -> None: ...

    def replied(self, reply: Reply) -> None: ...

    async def failed(self, error: CallError) -> Reply | None:
        """What to record in place of a reply, or `None` to try again."""

    def close(self) -> None:
        """An attempt that is still under way counts at its worst."""


class Authority(Protocol):
    """An agent's seat, or a worker's line to it."""

    @property
    def stopped(self) -> object:
        """True once the agent gets no more requests."""

    def begin(self, bound: Tokens, in_group: bool) -> Call: ...


@dataclass
class _InnerMeter:
    """For the model calls within one attempt of a user's agent."""

    call: Call
    entrant: Entrant
    is_open: bool = True
    """An agent that has run out of time may go on calling."""
    was_halted: bool = False

    async def permit(self, name: str, bound: Tokens, can_wait: bool) -> bool:
        try:
            if self.is_open:
                await self.call.permit_inner(name, bound, can_wait)
        except HaltedError:
            self.was_halted = True
        return self.is_open and not self.was_halted

    def ended(self, name: str, usage: Mapping[str, float]) -> None:
        if self.is_open:
            self.call.inner_ended(name, _priced(usage, self.entrant))

    def close(self) -> None:
        self.is_open = False


@dataclass
class Caller:
    entrant: Entrant
    seat: Authority
    redactor: Redactor
    _inputs_noted: int = 0

    async def call(self, request: Request, task: Task, episode: Episode) -> Reply:
        request = self.entrant.with_settings(request, task)
        retries: list[str] = []

        def cleaned(reply: Reply) -> Reply:
            return self.redactor.reply(reply, seen=reply.seen or request.messages, retries=retries)

        with closing(self.seat.begin(most_tokens(request), episode.plan.is_a_groups)) as call:
            while True:
                await call.permit()
                try:
                    reply = cleaned(await self._attempt(request, task, episode, call))
                except CallError as error:
                    if given_up := await call.failed(error):
                        return cleaned(replace(given_up, **error.attempted))
                    retries.append(str(error.cause))
                else:
                    call.replied(reply)
                    return reply

    async def _attempt(self, request: Request, task: Task, episode: Episode, call: Call) -> Reply:
        agent: Any = self.entrant.agent
        if isinstance(agent, SimulatedAgent):
            return agent.reply(request, task, episode)
        if self.entrant.is_users_code:
            with closing(_InnerMeter(call, self.entrant)) as meter:
                reply: Reply = await agent.reply(request, meter, self.entrant.recorder)
            self._note_inputs(call)
            if agent.later_turns.are_unseen:
                call.note_unseen_turns()
            if meter.was_halted:
                raise HaltedError
        else:
            reply = await agent.reply(request)
        return replace(reply, usage=_priced(reply.usage, self.entrant))

    def _note_inputs(self, call: Call) -> None:
        recorder = self.entrant.recorder
        if recorder and (new := recorder.log[self._inputs_noted :]):
            self._inputs_noted += len(new)
            call.note_inputs({name: recorder.hashes[name] for name in new})


def _priced(usage: Mapping[str, float], entrant: Entrant) -> Mapping[str, float]:
    """The user's price outranks the provider's figure, and that the list price."""
    price = entrant.price
    counted = "input_tokens" in usage and "output_tokens" in usage
    if counted and price and (entrant.options.price or "cost" not in usage):
        used = Tokens(usage["input_tokens"], usage["output_tokens"])
        return {**usage, "cost": Account(price=(price.input, price.output)).cost_of(used) or 0.0}
    return usage
