"""Resume by replay: serve an episode's recorded transitions, and commit its new ones."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Protocol

from arena.runner.caller import Caller, HaltedError
from arena.store.reading import State, StoredEpisode
from graphs.episode import Episode
from graphs.records import Reply, Request, Slot, Transition
from tasks.task import Task


class Ledger(Protocol):
    """What an episode needs of the store: the `RunWriter`, or a worker's line to it."""

    def recorded(self, episode: str) -> list[tuple[str, Transition]]: ...

    def set_aside(self, episode: str) -> list[tuple[str, Transition]]: ...

    def add(self, transition: Transition, request_hash: str) -> None: ...

    def supersede(self, episode: str, slots: Iterable[Slot]) -> None: ...

    def set_state(self, episode: str, state: State, fault: str | None = None) -> None: ...

    async def committed(self) -> None: ...


class EpisodeJournal:
    def __init__(
        self,
        episode: StoredEpisode,
        task: Task,
        most_calls: Mapping[str, int],
        store: Ledger,
        callers: Mapping[str, Caller],
    ) -> None:
        self._episode = episode.id
        self._is_open = episode.state == "pending"
        self._task = task
        self._store = store
        self._callers = callers
        self._unused = {t.slot: (request_hash, t) for request_hash, t in store.recorded(episode.id)}
        self._is_resumed = bool(self._unused)
        self._history: list[Transition] = []
        self._plan = episode.plan
        self._calls_left = Counter(most_calls)
        self._open_calls: set[asyncio.Future[None]] = set()
        self._uncommitted = False

    def peek(self, slot: Slot) -> Transition | None:
        return self._unused[slot][1] if slot in self._unused else None

    def recall(
        self, slot: Slot, request_hash: str, *, alone: bool = False, retry: bool = True
    ) -> Transition | None:
        if slot not in self._unused:
            return self._restore(slot, request_hash)
        recorded_hash, transition = self._unused[slot]
        if recorded_hash != request_hash:
            later = [t.slot for _, t in self._unused.values() if t.step > transition.step]
            self._supersede([slot] if alone else [slot, *later])
            return None
        if retry and transition.status == "error":
            # It stands until the new attempt has a result, so that an interruption loses nothing.
            return None
        del self._unused[slot]
        self._calls_left[slot.actor] -= 1
        self._history.append(transition)
        return transition

    def _restore(self, slot: Slot, request_hash: str) -> Transition | None:
        """Nobody is paid again for a reply that was set aside and fits once more: a judge that
        was left out for a while, or a branch or group's member that a retry did not affect."""
        role = self._plan.roster.get(slot.actor)
        if role != "judge" and not (role and self._is_resumed):
            return None
        if reply := self._set_aside.get((slot, request_hash)):
            self._calls_left[slot.actor] -= 1
            self.add(reply, request_hash)
        return reply

    @cached_property
    def _set_aside(self) -> dict[tuple[Slot, str], Transition]:
        replies = self._store.set_aside(self._episode)
        return {(t.slot, request_hash): t for request_hash, t in reversed(replies)}

    def add(self, transition: Transition, request_hash: str) -> None:
        if transition.slot in self._unused:
            self._supersede([transition.slot])
        self._reopen()
        self._store.add(transition, request_hash)
        self._history.append(transition)
        self._uncommitted = True

    async def committed(self) -> None:
        if self._uncommitted:
            self._uncommitted = False
            await self._store.committed()

    async def call(self, slot: Slot, request: Request, episode: Episode) -> Reply:
        actor = slot.actor
        self._calls_left[actor] -= 1
        if self._calls_left[actor] < 0:
            raise RuntimeError(
                f"{self._task.name} asks {actor} more often than a dry run would count. "
                "Declare the most that an episode needs, with limits=arena.Limits(calls=...)."
            )
        ended = asyncio.get_running_loop().create_future()
        self._open_calls.add(ended)
        try:
            try:
                # Replies given without a stopped member would have to be paid for again.
                if self._plan.is_a_groups and self._has_lost_a_seat():
                    raise HaltedError
                return await self._callers[actor].call(request, self._task, episode)
            finally:
                self._open_calls.remove(ended)
                ended.set_result(None)
        except HaltedError:
            # LangGraph would cancel the other branches, and lose replies that are paid for.
            while self._open_calls:
                await asyncio.wait(self._open_calls)
            raise

    def _has_lost_a_seat(self) -> bool:
        return any(self._callers[actor].seat.stopped for actor in self._plan.roster)

    def finish(self) -> State:
        """Close the episode, setting aside records that this pass did not come to."""
        if self._unused:
            self._supersede(list(self._unused))
        failed = any(t.status == "error" for t in self._history)
        stands = self._task.limits.no_retry_if
        state: State = "error" if failed and not (stands and stands(self._history)) else "done"
        self._store.set_state(self._episode, state)
        return state

    def _reopen(self) -> None:
        """An episode that had ended counts as it was, until something in it changes."""
        if not self._is_open:
            self._is_open = True
            self._store.set_state(self._episode, "pending")

    def _supersede(self, slots: Iterable[Slot]) -> None:
        self._reopen()
        voided = [self._unused.pop(slot) for slot in slots]
        self._set_aside.update({(t.slot, h): t for h, t in voided if t.status != "error"})
        self._store.supersede(self._episode, [t.slot for _, t in voided])
