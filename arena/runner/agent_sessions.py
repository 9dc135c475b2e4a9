"""Send each request of a stateful agent to the session that holds the conversation before it."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from arena.agents import LoadedAgent
from arena.agents.errors import CallError, Cause
from graphs.episode import as_message
from graphs.records import CHECKPOINT, SESSION, Message, Reply, Request, Slot, Transition


class SessionLostError(Exception):
    """An earlier command began the conversation, and the agent may no longer remember it."""


def _new_id() -> str:
    """Random, since an agent's memory may outlast the run."""
    return str(uuid.uuid4())


@dataclass
class _Session:
    agent: LoadedAgent
    id: str = field(default_factory=_new_id)
    latest: Slot | None = None
    """The request that it answered last. `None` once an attempt has left its state unknown."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Sessions:
    """Those of one pass through an episode."""

    def __init__(self) -> None:
        self._open: dict[str, _Session] = {}
        self._stateless: dict[tuple[str, int], str] = defaultdict(_new_id)

    def stateless(self, actor: str, copy: int) -> str:
        """An agent that keeps no state has one id for all its requests, for its logs."""
        return self._stateless[actor, copy]

    @asynccontextmanager
    async def turn(
        self, agent: LoadedAgent, slot: Slot, request: Request, history: Iterable[Transition]
    ) -> AsyncIterator["SessionTurn"]:
        """The branches of a fork share a thread, so they take turns."""
        own = (t for t in history if t.actor == slot.actor and not t.call_failed)
        before = None if agent.rewrites_history else _last_turn(request.messages, own, slot.sample)
        session = await self._session_of(before, agent) if before else self.begin(agent)
        async with session.lock:
            is_next = before is None or session.latest == before.slot
            can_go_on = is_next or bool(before and await _has_checkpoint(agent, before))
            yield SessionTurn(self, session, slot, request, before, can_go_on)

    def begin(self, agent: LoadedAgent) -> _Session:
        session = _Session(agent)
        return self._open.setdefault(session.id, session)

    async def _session_of(self, reply: Transition, agent: LoadedAgent) -> _Session:
        name = reply.sent.get(SESSION, "")
        if not (name in self._open or await _has_checkpoint(agent, reply)):
            raise SessionLostError
        return self._open.setdefault(name, _Session(agent, name))

    def close(self) -> None:
        while self._open:
            name, session = self._open.popitem()
            if session.agent.threads:
                session.agent.threads.forget(name)
            elif end_session := getattr(session.agent.backend, "end_session", None):
                end_session(name)


@dataclass
class SessionTurn:
    """The attempts at one request."""

    sessions: Sessions
    session: _Session
    slot: Slot
    request: Request
    before: Transition | None
    """The reply after which the conversation goes on."""
    can_go_on: bool
    """Whether the session is at that reply, or can go back to it."""
    _was_tried: bool = False

    def _obstacle(self) -> CallError:
        if self.session.latest is None:
            lost = "An earlier call failed, so what the agent's session holds is unknown."
            return CallError(Cause.REJECTED, lost, sent=False)
        forks = f"{self.request.task} forks the conversation at {self.request.node}."
        return CallError(Cause.CANNOT_FORK, forks, sent=False)

    def attempt(self) -> Request:
        """The request with only the messages that the session has not seen."""
        if not self.can_go_on:
            raise self._obstacle()
        if self._was_tried and self.before is None:
            self.session = self.sessions.begin(self.session.agent)
        self._was_tried = True
        session, before, messages = self.session, self.before, self.request.messages
        seen = len(before.messages) + 1 if before else 0
        if threads := session.agent.threads:
            checkpoint = before.sent[CHECKPOINT] if before else None
            threads.go_on_from(session.id, checkpoint, messages[:seen][-1:])
        session.latest = None
        return replace(self.request, session=session.id, messages=messages[seen:])

    def failed(self, error: CallError) -> None:
        """A message that may have reached the session must not be sent to it twice."""
        agent = self.session.agent
        if self.before and agent.cannot_fork:
            error.is_final = error.is_final or error.may_be_billed or agent.is_users_code

    def replied(self, reply: Reply) -> Reply:
        session, threads = self.session, self.session.agent.threads
        session.latest = None if reply.status == "error" else self.slot
        sent = {SESSION: session.id}
        if checkpoint := threads and threads.ended_at(session.id):
            sent[CHECKPOINT] = checkpoint
        return replace(reply, sent={**reply.sent, **sent}, seen=None)


async def _has_checkpoint(agent: LoadedAgent, reply: Transition) -> bool:
    threads, checkpoint = agent.threads, reply.sent.get(CHECKPOINT)
    return bool(
        threads and checkpoint and await threads.can_go_on_from(reply.sent[SESSION], checkpoint)
    )


def _last_turn(
    messages: Sequence[Message], replies: Iterable[Transition], sample: int
) -> Transition | None:
    """The latest reply that the messages hold as it was given, with all that came before it.

    Copies of an agent in a group may have said the same, so the request's own `sample` goes first.
    """

    def is_continued(reply: Transition) -> bool:
        length = len(reply.messages)
        if length + 1 >= len(messages) or list(reply.messages) != messages[:length]:
            return False
        said = {reply.reply.strip(), as_message(reply)["content"].strip()}
        shown = messages[length]
        is_as_given = shown["content"].strip() in said or not reply.reply.strip()
        return shown["role"] == "assistant" and is_as_given

    found = filter(is_continued, replies)
    return max(found, key=lambda t: (len(t.messages), t.sample == sample, -t.sample), default=None)
