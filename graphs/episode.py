"""What a node can do: ask an agent, record what the environment did, and draw at random."""

import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from graphs.parsing import read_reply
from graphs.records import (
    Field,
    Item,
    Message,
    Phase,
    Plan,
    Reply,
    Request,
    Role,
    Sampling,
    Slot,
    Status,
    Transition,
)
from graphs.seeding import digest, seeded

ENVIRONMENT: Role = "environment"


class Journal(Protocol):
    """One episode's record, and its line to the agents. The runner supplies it."""

    def recall(
        self, slot: Slot, request_hash: str, *, alone: bool = False, retry: bool = True
    ) -> Transition | None:
        """The transition recorded for this very request, if there is one.

        One for another request is set aside, with all later ones unless it goes `alone`.
        With `retry`, a failed call counts as none.
        """

    def peek(self, slot: Slot) -> Transition | None:
        """What an earlier pass recorded in a slot that this one has not come to."""

    def add(self, transition: Transition, request_hash: str) -> None:
        """Record a new transition."""

    async def committed(self) -> None:
        """Wait until all that was added is durable."""

    async def call(self, slot: Slot, request: Request, item: Item) -> Reply:
        """Get a new reply. Only a simulated agent gets to see the item."""


def episode_id(plan: Plan) -> str:
    return digest(plan.task, plan.agent, plan.item.id, plan.condition, plan.repeat)


@dataclass
class Episode:
    """The runtime context of one pass through a graph."""

    id: str
    plan: Plan
    journal: Journal
    wrappers: Mapping[str, Callable[["Turn"], Awaitable[Transition]]] = field(default_factory=dict)
    """By actor, what stands between it and the graph."""
    _steps: dict[str, dict[int, int]] = field(default_factory=dict)

    def enter(self, node: str, phase: Phase, step: int) -> "Visit":
        # Parallel branches through one node share a step, and so count as one visit.
        steps = self._steps.setdefault(node, {})
        return Visit(self, node, phase, step, steps.setdefault(step, len(steps)))


@dataclass(frozen=True)
class Visit:
    """One node's handle on its episode."""

    episode: Episode
    node: str
    phase: Phase
    step: int
    number: int

    @property
    def plan(self) -> Plan:
        return self.episode.plan

    def random(self) -> random.Random:
        """This visit's draws. They belong to the item, so every agent meets the same ones."""
        plan = self.plan
        return seeded(
            plan.seed, plan.task, plan.item.id, plan.condition, plan.repeat, self.node, self.number
        )

    def said_before(self, node: str, visit: int = 0) -> Transition | None:
        """What the environment said at this or a later node, when the episode last ran."""
        return self.episode.journal.peek(Slot(node, visit, ENVIRONMENT, 0))

    def record(
        self, text: str, facts: Mapping[str, Any], *, sample: int = 0, revisable: bool = False
    ) -> Transition:
        """Record what the environment says, and the facts behind it.

        A `revisable` record may change on resume without voiding the replies that followed it.
        """
        slot = Slot(self.node, self.number, ENVIRONMENT, sample)
        request_hash = digest(text, facts)
        if recorded := self.episode.journal.recall(slot, request_hash, alone=revisable):
            return recorded
        transition = self._transition(slot, ENVIRONMENT, self.plan.item)(reply=text, facts=facts)
        self.episode.journal.add(transition, request_hash)
        return transition

    async def ask(
        self,
        messages: Sequence[Message],
        fields: Mapping[str, Field],
        *,
        facts: Mapping[str, Any] | None = None,
        actor: str | None = None,
        item: Item | None = None,
        sample: int = 0,
        sampling: Sampling | None = None,
        prefill: str | None = None,
        probe_depth: float | None = None,
        earlier: Sequence[str] = (),
        retry: bool = True,
        read: Callable[[Reply], tuple[Status, dict[str, Any]]] | None = None,
    ) -> Transition:
        """Put a request to `actor` (by default the episode's agent), or replay its reply.

        `sample` tells apart several requests to one actor in one visit. `item` is for
        episodes that cover more than one. `earlier` are open answers that a reply may refer to.
        Without `retry`, a call that is on record as failed stays so. `read` takes the place of
        the usual reader, for a protocol with rules of its own.
        """
        plan = self.plan
        item = item or plan.item
        slot = Slot(self.node, self.number, actor or plan.agent, sample)
        request = Request(
            messages=list(messages),
            task=plan.task,
            node=self.node,
            item=item.id,
            question=item.question,
            options=list(item.options),
            fields=dict(fields),
            facts=dict(facts or {}),
            sampling=sampling or Sampling(),
            prefill=prefill,
            probe_depth=probe_depth,
            sampling_seed=int(digest(plan.seed, self.episode.id, slot), 16),
        )
        usual = partial(read_reply, fields=fields, options=item.options, earlier=earlier)
        turn = Turn(self, slot, plan.roster[slot.actor], request, item, read or usual, retry)
        wrapper = self.episode.wrappers.get(slot.actor)
        return await (wrapper(turn) if wrapper else turn.put())

    def _transition(self, slot: Slot, role: Role, item: Item) -> Callable[..., Transition]:
        plan = self.plan
        return partial(
            Transition,
            episode=self.episode.id,
            task=plan.task,
            agent=plan.agent,
            item=item.id,
            condition=plan.condition,
            repeat=plan.repeat,
            factors=plan.factors,
            step=self.step,
            phase=self.phase,
            role=role,
            options=item.options,
            key=item.key or None,
            **slot._asdict(),
        )


@dataclass(frozen=True)
class Turn:
    """One request on its way to an actor. A wrapper may change it, or put others first."""

    visit: Visit
    slot: Slot
    role: Role
    request: Request
    item: Item
    read: Callable[[Reply], tuple[Status, dict[str, Any]]]
    retry: bool

    async def put(
        self,
        *,
        instead: Reply | None = None,
        amend: Callable[[Transition], Transition] | None = None,
    ) -> Transition:
        """Replay the reply, or get and record it. With a reply `instead`, nobody is called."""
        journal, slot, request, item = (
            self.visit.episode.journal,
            self.slot,
            self.request,
            self.item,
        )
        request_hash = _hash(request)
        # Nothing rests on a failed call, whose request a wrapper may word otherwise this time.
        last = journal.peek(slot) if slot.actor in self.visit.episode.wrappers else None
        alone = last is not None and last.status == "error"
        if recorded := journal.recall(slot, request_hash, alone=alone, retry=self.retry):
            return recorded

        started = time.perf_counter()
        reply = instead or await journal.call(slot, request, item)
        seconds = None if instead else round(time.perf_counter() - started, 4)
        status, reading = self.read(reply)
        given = reading if status == "ok" else {}
        transition = self.visit._transition(slot, self.role, item)(
            status=status,
            messages=reply.seen or request.messages,
            facts=request.facts,
            reply=reply.text,
            reasoning=reply.reasoning,
            reading=reading,
            answer=given.get("answer"),
            confidence=given.get("confidence"),
            correct=given["answer"] == item.key
            if "answer" in given and item.answer_index is not None
            else None,
            distribution=reply.distribution,
            likelihoods=reply.likelihoods,
            error=reply.error,
            model=reply.model,
            sent=reply.sent,
            usage=reply.usage,
            seconds=seconds,
            finish=reply.finish,
            omitted=reply.omitted,
            retries=reply.retries,
        )
        transition = amend(transition) if amend else transition
        journal.add(transition, request_hash)
        await journal.committed()
        return transition


def _hash(request: Request) -> str:
    # Only what is set counts, so that a new optional attribute leaves stored hashes valid.
    sampling = {name: value for name, value in vars(request.sampling).items() if value is not None}
    asked = {**vars(request), "fields": list(request.fields), "sampling": sampling}
    del asked["sampling_seed"]
    return digest({name: value for name, value in asked.items() if value})
