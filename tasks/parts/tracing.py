"""How a task's episodes are to be read, and which of them stand behind each score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from graphs.records import Transition
from scoring.traces import (
    COMMON_EVENTS,
    Answer,
    Event,
    Fork,
    Occurrence,
    Support,
    answers_in,
    occurrences,
)


@dataclass(frozen=True, kw_only=True)
class Tracing:
    answers: Callable[[Sequence[Transition]], Sequence[Answer]] = answers_in
    """Takes one episode, which may be unfinished. The common events follow from these."""
    events: Sequence[Event] = ()
    """Its own."""
    supports: Callable[[Sequence[Transition], str], Mapping[str, Support]] = lambda _, agent: {}
    """By metric. Takes what `score` takes, and the agent, which may be a member of the group."""
    forks: Mapping[str, Fork] = field(default_factory=dict)
    """By node, where its conversation forks."""

    @property
    def all_events(self) -> tuple[Event, ...]:
        return *COMMON_EVENTS, *self.events

    def read(self, episode: Sequence[Transition]) -> tuple[Sequence[Answer], list[Occurrence]]:
        answers = self.answers(episode)
        return answers, list(occurrences(episode, answers, self.all_events))
