"""Send each request of a stateful agent to the session that holds the conversation before it."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from arena.agents import LoadedAgent
from arena.agents.errors import CallError, Cause
from graphs.episode import Episode, as_message
from graphs.records import CHECKPOINT, READER, SESSION, Message, Reply, Request, Slot, Transition

_REBUILT = "rebuilt"
"""In `sent`: the session was lost, and a new one got the earlier messages."""


class SessionLostError(Exception):
    """An earlier command began the conversation, and the agent may no longer remember it."""


def _new_id() -> str:
    """Random, since an agent's memory may outlast the run."""
    return str(uuid.uuid4())


@dataclass
class _Session:
    agent: LoadedAgent
    id: str = field(default_factory=_new_id)
    position: str | int | None = None
    """Its latest checkpoint, or else the number of messages before its latest reply. `None` once
    an attempt has left its state unknown."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Sessions:
    """Those of one pass through an episode."""

    def __init__(self, recorded: Iterable[Transition]) -> None:
        self._open: dict[str, _Session] = {}
        self._stateless: dict[tuple[str, int], str] = defaultdict(_new_id)
        # Mostly wrong answers reach a judge, so starting again would give those a second try.
        self._may_start_again = not any(
            _REBUILT in t.sent or (t.call_failed and t.role in ("judge", READER)) for t in recorded
        )

    def stateless(self, actor: str, copy: int) -> str:
        """An agent that keeps no state has one id for all its requests, for its logs."""
        return self._stateless[actor, copy]

    @asynccontextmanager
    async def turn(
        self, agent: LoadedAgent, request: Request, before: Transition | None
    ) -> AsyncIterator["SessionTurn"]:
        """The branches of a fork share a thread, so they take turns."""
        session = before and await self._session_of(before, agent)
        if not (before and session):
            yield SessionTurn(self, self.begin(agent), request, None, is_rebuilt=bool(before))
            return
        async with session.lock:
            is_next = session.position == before.sent.get(CHECKPOINT, len(before.messages))
            can_go_on = is_next or await _has_checkpoint(agent, before)
            yield SessionTurn(self, session, request, before, can_go_on)

    def begin(self, agent: LoadedAgent) -> _Session:
        session = _Session(agent)
        return self._open.setdefault(session.id, session)

    async def _session_of(self, reply: Transition, agent: LoadedAgent) -> _Session | None:
        name = reply.sent.get(SESSION, "")
        if name in self._open or await _has_checkpoint(agent, reply):
            return self._open.setdefault(name, _Session(agent, name))
        if self._may_start_again:
            raise SessionLostError
        return None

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
    request: Request
    before: Transition | None
    """The reply after which the conversation goes on."""
    can_go_on: bool = True
    """Whether the session is at that reply, or can go back to it."""
    is_rebuilt: bool = False
    _was_tried: bool = False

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
        session.position = None
        return replace(self.request, session=session.id, messages=messages[seen:])

    def _obstacle(self) -> CallError:
        if self.session.position is None:
            lost = "An earlier call failed, so what the agent's session holds is unknown."
            return CallError(Cause.REJECTED, lost, sent=False)
        forks = f"{self.request.task} forks the conversation at {self.request.node}."
        return CallError(Cause.CANNOT_FORK, forks, sent=False)

    def failed(self, error: CallError) -> None:
        """A message that may have reached the session must not be sent to it twice."""
        agent = self.session.agent
        if self.before and agent.cannot_fork:
            error.is_final = error.is_final or error.may_be_billed or agent.is_users_code
        error.attempted["sent"] = {**error.attempted.get("sent", {}), **self._sent()}

    def replied(self, reply: Reply) -> Reply:
        session, threads = self.session, self.session.agent.threads
        checkpoint = threads.ended_at(session.id) if threads else None
        if reply.status != "error":
            session.position = checkpoint or len(self.request.messages)
        sent = {**reply.sent, **self._sent(), **({CHECKPOINT: checkpoint} if checkpoint else {})}
        return replace(reply, sent=sent, seen=None)

    def _sent(self) -> dict[str, object]:
        return {SESSION: self.session.id, **({_REBUILT: True} if self.is_rebuilt else {})}


async def _has_checkpoint(agent: LoadedAgent, reply: Transition) -> bool:
    threads, checkpoint = agent.threads, reply.sent.get(CHECKPOINT)
    return bool(
        threads and checkpoint and await threads.can_go_on_from(reply.sent[SESSION], checkpoint)
    )


def continued(
    request: Request, slot: Slot, episode: Episode, history: Iterable[Transition]
) -> tuple[Request, Transition | None]:
    """The request with all that its session holds, and the reply after which it goes on."""
    plan, after = episode.plan, episode.after
    if after and after.actor == episode.actor and plan.roster[slot.actor] != READER:
        # A task may leave earlier turns out, which a session cannot forget.
        return replace(request, messages=[*after.messages, *request.messages[-2:]]), after
    own = (t for t in history if t.actor == slot.actor and not t.call_failed)
    # In a group, another sample is another copy of the agent.
    own = (t for t in own if t.sample == slot.sample or not plan.is_a_groups)
    found = (t for t in own if _is_continued(t, request.messages))
    latest = max(
        found, key=lambda t: (len(t.messages), t.sample == slot.sample, -t.sample), default=None
    )
    return request, latest


def _is_continued(reply: Transition, messages: Sequence[Message]) -> bool:
    """Whether the messages hold the reply as it was given, with all that came before it."""
    length = len(reply.messages)
    if length + 1 >= len(messages) or list(reply.messages) != messages[:length]:
        return False
    said = {reply.reply.strip(), as_message(reply)["content"].strip()}
    shown = messages[length]
    is_as_given = shown["content"].strip() in said or not reply.reply.strip()
    return shown["role"] == "assistant" and is_as_given
