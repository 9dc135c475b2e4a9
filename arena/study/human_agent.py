"""A person as an agent: replay an episode's record, and stop at the first request without one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from arena.runner.journal import EpisodeJournal
from arena.store.reading import StoredEpisode
from arena.store.writing import RunWriter
from arena.study.forms import Turn, as_turn
from graphs.agent import Capability
from graphs.episode import Episode
from graphs.records import Reply, Request, Slot, Transition
from tasks.task import Task


class AwaitedError(Exception):
    """The episode goes on once a person has answered."""

    def __init__(self, request: Request) -> None:
        self.request = request


class Participants:
    capabilities: frozenset[Capability] = frozenset({"free_text"})

    def start(self) -> None:
        pass

    async def reply(self, request: Request) -> Reply:
        raise AwaitedError(request)

    async def close(self) -> None:
        pass


class Answer(NamedTuple):
    slot: Slot
    reply: Reply
    seconds: float | None


@dataclass(frozen=True)
class Pause:
    """Where an episode waits."""

    slot: Slot
    request: Request
    earlier: list[Turn]


class SittingJournal(EpisodeJournal):
    def __init__(
        self, episode: StoredEpisode, task: Task, store: RunWriter, answer: Answer | None
    ) -> None:
        super().__init__(episode, task, {}, store, {})
        self.pause: Pause | None = None
        self._answer = answer

    async def call(self, slot: Slot, request: Request, episode: Episode) -> Reply:
        if self._answer and self._answer.slot == slot:
            return self._answer.reply
        self.pause = Pause(slot, request, [as_turn(t) for t in self._history if t.is_by_an_agent])
        return await Participants().reply(request)

    def add(self, transition: Transition, request_hash: str) -> None:
        if self._answer and self._answer.slot == transition.slot:
            transition = replace(transition, seconds=self._answer.seconds)
        super().add(transition, request_hash)
