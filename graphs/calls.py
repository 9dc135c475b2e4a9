"""One request to one agent: replay its recorded reply, or else make the call and record it.

A reply that the parser cannot read then goes to the run's reader, in a call of its own.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, Protocol

from graphs.parsing import is_refusal, visible_text
from graphs.reader import as_read, parse_reading, reader_request
from graphs.records import (
    INNER,
    PENDING,
    READER,
    READING_OF,
    Reply,
    Request,
    Role,
    Slot,
    Status,
    Transition,
)
from graphs.seeding import digest

if TYPE_CHECKING:
    from graphs.episode import Episode

Capability = Literal["log_probabilities", "sampling", "free_text", "hidden_states"]

_READER_FAILED = {
    "error": "The reader's call failed. The same command tries it again.",
    "unreadable": "The reader's own reply is not the JSON asked for, or has an invalid answer.",
    "truncated": "The reader's own reply was cut off. Raise its max_tokens.",
    "refused": "The reader refused to read this reply.",
}


class Agent(Protocol):
    capabilities: frozenset[Capability]

    def start(self) -> None:
        """Find keys and load weights, before the first request."""

    async def reply(self, request: Request) -> Reply:
        """Make one attempt at an answer."""

    async def close(self) -> None:
        """Release connections and memory."""


Parser = Callable[[Reply], tuple[Status, dict[str, Any]]]
"""Gives a reply's status, and the fields that it holds."""


class Journal(Protocol):
    """One episode's stored transitions, and the way to its agents. The runner supplies it."""

    def recall(
        self,
        slot: Slot,
        request_hash: str,
        episode: "Episode",
        *,
        alone: bool = False,
        retry: bool = True,
    ) -> Transition | None:
        """The transition recorded for this very request, if there is one, at the episode's step.

        One for another request is set aside, with all later ones unless it goes `alone`.
        With `retry`, a failed call counts as none.
        """

    def peek(self, slot: Slot) -> Transition | None:
        """What an earlier pass recorded in a slot that this one has not come to."""

    def add(self, transition: Transition, request_hash: str) -> None:
        """Record a transition. It replaces one in its slot, which must be committed by now."""

    async def committed(self) -> None:
        """Wait until all that was added is durable."""

    async def idle(self) -> None:
        """Wait until no call of the episode is in flight."""

    async def call(self, slot: Slot, request: Request, episode: "Episode") -> Reply:
        """Get a new reply. Only a simulated agent gets the episode, which holds the key."""


@dataclass(frozen=True)
class Call:
    """A wrapper may change it, or make others first."""

    episode: "Episode"
    slot: Slot
    role: Role
    request: Request
    read: Parser
    retry: bool
    earlier: Sequence[str] | None = None
    """The open answers so far, for the reader. `None` where no reader may take the reply."""
    text_of: Callable[[Transition], str] = attrgetter("reply")
    """Gives the agent's own words, where a wrapper adds to them."""

    async def make(
        self,
        *,
        instead: Reply | None = None,
        amend: Callable[[Transition], Transition] | None = None,
    ) -> Transition:
        """With a reply `instead`, nobody is called. `amend` is applied again after the reader."""
        episode, slot = self.episode, self.slot
        journal, request_hash = episode.execution.journal, _hash(self.request)
        last = journal.peek(slot)
        # Nothing rests on a failed call, whose request a wrapper may word otherwise this time.
        alone = bool(last and last.call_failed and slot.actor in episode.execution.wrappers)
        retry = self.retry and not (last and last.read_by)
        transition = journal.recall(
            slot, request_hash, episode, alone=alone or self.role == READER, retry=retry
        )
        if transition is None:
            transition = await self._new_transition(instead)
            transition = amend(transition) if amend else transition
            if self._needs_reader(transition):
                transition = replace(transition, read_by=PENDING)
            journal.add(transition, request_hash)
        elif not (transition.read_by or self._needs_reader(transition)):
            return transition
        await journal.committed()

        if transition.read_by or self._needs_reader(transition):
            read = await self._through_reader(replace(transition, reply=self.text_of(transition)))
            read = amend(read) if amend and read.read_by else read
            if read != transition:
                journal.add(transition := read, request_hash)
                await journal.committed()
        return transition

    async def _new_transition(self, instead: Reply | None) -> Transition:
        episode, slot, request = self.episode, self.slot, self.request
        now, started = time.time(), time.perf_counter()
        reply = instead or await episode.execution.journal.call(slot, request, episode)
        seconds = None if instead else round(time.perf_counter() - started, 4)
        return episode.new_transition(
            slot,
            self.role,
            **self._outcome(*self.read(reply)),
            messages=reply.seen or request.messages,
            facts=request.facts,
            reply=reply.text,
            reasoning=reply.reasoning,
            distribution=reply.distribution,
            likelihoods=reply.likelihoods,
            error=reply.error,
            model=reply.model,
            sent=reply.sent,
            usage=reply.usage,
            started=None if instead else round(now, 4),
            seconds=seconds,
            finish=reply.finish,
            omitted=reply.omitted,
            retries=reply.retries,
            steps=reply.steps,
        )

    def _outcome(self, status: Status, reading: dict[str, Any]) -> dict[str, Any]:
        # What the reader finds is the agent's answer, and must not count a second time.
        item, given = self.episode.item, reading if status == "ok" and self.role != READER else {}
        is_keyed = "answer" in given and item.answer_index is not None
        return {
            "status": status,
            "reading": reading,
            "answer": given.get("answer"),
            "confidence": given.get("confidence"),
            "correct": given["answer"] == item.key if is_keyed else None,
        }

    def _needs_reader(self, reply: Transition) -> bool:
        if reply.status not in ("unreadable", "refused") or self.earlier is None:
            return False
        # The parser knows a refusal by its words, which an answer may follow. A provider's stands.
        is_in_doubt = reply.status == "unreadable" or (is_refusal(reply.reply) and not reply.error)
        return self.role != INNER and is_in_doubt and bool(visible_text(reply.reply).strip())

    async def _through_reader(self, reply: Transition) -> Transition:
        """The agent's transition, with what the reader finds in it."""
        plan, own, earlier = self.episode.plan, self.slot, self.earlier
        if plan.reader is None or earlier is None:
            outcome = self._outcome(*self.read(Reply(text=reply.reply)))
            return replace(reply, **outcome, error=None, read_by=None)
        sample = own.sample * len(plan.agents) + plan.agents.index(own.actor)
        request = reader_request(self.request, reply.reply, earlier)
        read = partial(parse_reading, asked=self.request, reply=reply.reply, earlier=earlier)
        slot = Slot(f"{own.node}/{READER}", own.visit, plan.reader, sample)
        call = Call(self.episode, slot, READER, request, read, self.retry)
        reading = await call.make(amend=lambda t: replace(t, facts={READING_OF: list(own)}))
        if reading.status == "ok":
            outcome, error = self._outcome(*as_read(reading.reading, self.request)), None
        else:
            # The reader's failure is not the agent's doing, so the reply is left unscored.
            outcome, error = self._outcome("error", {}), _READER_FAILED[reading.status]
        return replace(reply, **outcome, error=error, read_by=plan.reader)


Middleware = Callable[[Call], Awaitable[Transition]]
"""Stands between an actor and the graph."""


def _hash(request: Request) -> str:
    # Only what is set counts, so that a new optional attribute leaves stored hashes valid.
    sampling = {name: value for name, value in vars(request.sampling).items() if value is not None}
    asked = {**vars(request), "fields": list(request.fields), "sampling": sampling}
    del asked["sampling_seed"]
    return digest({name: value for name, value in asked.items() if value})
