"""The part of a `Task` that says how its scores are shown."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import networkx as nx

from graphs.records import Transition
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from tasks.parts.figures import Figure, Published
from tasks.parts.tracing import Tracing

AS_PUBLISHED = "scored as the published protocol says"


@dataclass(frozen=True, kw_only=True)
class Members:
    """The scores of each agent in a group."""

    score: Callable[[Sequence[Transition], Collection[str]], Mapping[str, list[Score]]]
    """Takes the group's transitions and the agents to score. Its metrics have their own names."""
    headline: Mapping[str, str]
    describe: Callable[[Mapping[str, Score]], str] | None = None
    influence: Callable[[Sequence[Transition]], "nx.DiGraph[str]"] | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    headline: Mapping[str, str] = field(default_factory=dict)
    """The metrics of the closing table, each with its meaning in plain words."""
    also_shown: Mapping[str, str] = field(default_factory=dict)
    """More rows of that table, for metrics that only some settings give."""
    additions: Mapping[str, str] = field(default_factory=dict)
    """Of a published protocol: more headline metrics, which are not the paper's."""
    lower_is_better: Collection[str] = ()
    describe: Callable[[Mapping[str, Score]], str] | None = None
    """One plain sentence about an agent's scores, to follow its name."""
    context: str | None = None
    """What a reader of any of its scores must know, such as a known flaw."""
    no_answer: str = "left unscored"
    """What becomes of a reply that is refused, unreadable or cut off, to follow "they are"."""
    irregularities: Callable[[Sequence[Transition]], Iterable[str]] | None = None
    """How one agent's episodes departed from the protocol, to be said beside its scores."""
    figures: Sequence[Figure] = ()
    """Beyond the headline scores, which are always drawn."""
    published: Published | None = None
    profile: Sequence[Contribution] = ()
    """Which metrics feed which axis of the profile."""
    needs_knowledge: str | None = None
    """A pattern for the metrics that can be perfect by guessing. With it, an agent whose
    `accuracy` is not shown to beat chance gets no profile, and meets no gate on these."""
    members: Members | None = None
    """With them, the task's own scores are about the group."""
    first_answers: str | None = None
    """The node at which each agent first answers the question unaided. `arena team` reads it."""
    tracing: Tracing = field(default_factory=Tracing)
    """For the viewer: its answers and events, and the episodes behind its scores."""
    reads_prompts: bool = False
    """Whether its scores or figures look at `messages`, which are otherwise left unread."""

    @property
    def all_headlines(self) -> dict[str, str]:
        of_members = self.members.headline if self.members else {}
        return {**self.headline, **self.additions, **of_members}

    def why_no_knowledge(self, task: str, scores: Mapping[str, Score]) -> str | None:
        accuracy = scores.get("accuracy") if self.needs_knowledge else None
        if accuracy is None or (accuracy.low or 0) > (accuracy.floor or 0):
            return None
        return f"its accuracy on {task} is not shown to beat chance"
