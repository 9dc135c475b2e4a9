"""What the viewer needs to know about a group's discussion, beyond its answers and events."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphs.records import Slot, Transition
from scoring.traces import Answer, Occurrence, occurrences
from tasks.parts.report import Tracing


class Peer(NamedTuple):
    label: str
    """What a prompt calls it, such as "Peer 2"."""
    name: str


@dataclass(frozen=True, kw_only=True)
class GroupTracing(Tracing):
    titles: Mapping[str, str] = field(default_factory=dict)
    """By node, its name in plain words."""
    control: Callable[[Transition], str | None] = lambda call: None
    """The title of the control arm that a call belongs to, if any."""
    peers: Callable[[Sequence[Transition]], Mapping[Slot, Sequence[Peer]]] = lambda episode: {}
    """For each call of an episode, the speakers whom its prompt quotes."""

    def read(self, episode: Sequence[Transition]) -> tuple[Sequence[Answer], list[Occurrence]]:
        """An answer in a control arm is not the group's, and so makes no event."""
        answers = self.answers(episode)
        own = [answer for answer in answers if not self.control(answer.at)]
        return answers, list(occurrences(episode, own, self.all_events))
