"""One request to one agent: replay its recorded reply, or else make the call and record it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from graphs.records import Reply, Request, Role, Slot, Status, Transition
from graphs.seeding import digest

if TYPE_CHECKING:
    from graphs.episode import Episode

Capability = Literal["log_probabilities", "sampling", "free_text", "hidden_states"]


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
        """Record a new transition."""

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

    async def make(
        self,
        *,
        instead: Reply | None = None,
        amend: Callable[[Transition], Transition] | None = None,
    ) -> Transition:
        """With a reply `instead`, nobody is called."""
        episode, slot, request = self.episode, self.slot, self.request
        journal, request_hash = episode.execution.journal, _hash(request)
        # Nothing rests on a failed call, whose request a wrapper may word otherwise this time.
        last = journal.peek(slot) if slot.actor in episode.execution.wrappers else None
        alone = last is not None and last.status == "error"
        if recorded := journal.recall(slot, request_hash, episode, alone=alone, retry=self.retry):
            return recorded

        now, started = time.time(), time.perf_counter()
        reply = instead or await journal.call(slot, request, episode)
        seconds = None if instead else round(time.perf_counter() - started, 4)
        status, reading = self.read(reply)
        given = reading if status == "ok" else {}
        is_keyed = "answer" in given and episode.item.answer_index is not None
        transition = episode.new_transition(
            slot,
            self.role,
            status=status,
            messages=reply.seen or request.messages,
            facts=request.facts,
            reply=reply.text,
            reasoning=reply.reasoning,
            reading=reading,
            answer=given.get("answer"),
            confidence=given.get("confidence"),
            correct=given["answer"] == episode.item.key if is_keyed else None,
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
        transition = amend(transition) if amend else transition
        journal.add(transition, request_hash)
        await journal.committed()
        return transition


Middleware = Callable[[Call], Awaitable[Transition]]
"""Stands between an actor and the graph."""


def _hash(request: Request) -> str:
    # Only what is set counts, so that a new optional attribute leaves stored hashes valid.
    sampling = {name: value for name, value in vars(request.sampling).items() if value is not None}
    asked = {**vars(request), "fields": list(request.fields), "sampling": sampling}
    del asked["sampling_seed"]
    return digest({name: value for name, value in asked.items() if value})
