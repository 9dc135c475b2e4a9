"""One episode as its pages show it: its steps, answers and events."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException

from arena.results.episodes import (
    Round,
    in_reading_order,
    member_namer,
    round_numbers,
    rounds_by_node,
)
from arena.store.manifest import Manifest
from arena.store.reading import RunReader, StoredEpisode
from arena.viewer.diagram import Diagram, lay_out, path_taken
from graphs.records import OFF_GRAPH, Slot, Transition
from scoring.traces import Answer, Branch, Event
from tasks.errors import InputError
from tasks.parts.groups import GroupTracing

_FEWEST_DRAWS = 3


@dataclass(frozen=True)
class Step:
    """A transition, or a series of replies to one prompt."""

    number: int
    """Its first transition's place in the episode, from 1."""
    transitions: Sequence[Transition]
    who: str
    answers: Sequence[Answer] = ()
    events: Sequence[Event] = ()
    is_repeat: bool = False
    """Whether its node is visited more than once."""
    branch: Branch | None = None

    @property
    def first(self) -> Transition:
        return self.transitions[0]

    @property
    def label(self) -> str:
        """Its node, and which visit to it this is."""
        is_numbered = self.is_repeat and len(self.transitions) == 1
        return f"{self.first.node} {self.first.visit + 1}" if is_numbered else self.first.node

    @property
    def tally(self) -> list[tuple[str, int]]:
        return Counter(t.answer or t.status for t in self.transitions).most_common()

    @property
    def distributions(self) -> dict[str, Mapping[str, float]]:
        """Those of its facts that give a probability to each of several things."""
        return {
            name: fact
            for name, fact in self.first.facts.items()
            if isinstance(fact, dict) and fact
            if all(isinstance(p, float) and 0 <= p <= 1 for p in fact.values())
        }

    @property
    def has_failed(self) -> bool:
        return any(t.status != "ok" for t in self.transitions)


@dataclass
class Trace:
    stored: StoredEpisode
    transitions: Sequence[Transition]
    manifest: Manifest
    answers: Sequence[Answer] = field(init=False)

    def __post_init__(self) -> None:
        self.id, self.plan = self.stored.id, self.stored.plan
        tracing = self.manifest.tracing(self.plan.task)
        self.group = tracing if isinstance(tracing, GroupTracing) else GroupTracing()
        self.transitions, self.branches = in_reading_order(self.transitions, tracing)
        self.on_the_graph = [t for t in self.transitions if t.role not in OFF_GRAPH]
        self.answers, self._occurrences = tracing.read(self.on_the_graph)
        self.name = member_namer(self.transitions if self.plan.is_a_groups else ())

    @classmethod
    def load(cls, run: RunReader, name: str, manifest: Manifest, *, whole: bool = True) -> "Trace":
        """`name` may be the first characters of an id. A list needs no `whole` records."""
        found = run.episodes(prefix=name)
        if (stored := next(found, None)) is None:
            raise HTTPException(404, f"This run has no episode {name!r}, or no longer plans it.")
        if next(found, None):
            raise HTTPException(404, f"Several episodes begin with {name!r}. Give more of the id.")
        # A grade follows the judges' verdicts, whose step it shares.
        in_order = sorted(
            run.transitions(
                episode=stored.id, inner=True, prompts="whole" if whole else "last", steps=whole
            ),
            key=lambda t: (t.step, t.role == "environment"),
        )
        return cls(stored, in_order, manifest)

    def is_simulated(self, agent: str) -> bool:
        return agent != "environment" and self.manifest.is_simulated(agent, self.plan.task)

    @property
    def events(self) -> Counter[Event]:
        return Counter(each.event for each in self._occurrences)

    @property
    def failures(self) -> Counter[str]:
        return Counter(t.status for t in self.on_the_graph if t.status != "ok")

    @cached_property
    def items(self) -> set[str]:
        """Those that it covers besides the plan's own, as a long conversation does."""
        return {t.item for t in self.transitions if t.is_by_an_agent} - {self.plan.item.id}

    @property
    def builds_on(self) -> dict[str, str]:
        """By factor, the episodes that it continues. Such a factor has their id as `episode`."""
        factors = self.plan.factors.items()
        return {k: v["episode"] for k, v in factors if isinstance(v, dict) and "episode" in v}

    @property
    def has_ended(self) -> bool:
        return self.stored.state in ("done", "error")

    @property
    def answers_by_branch(self) -> list[tuple[Branch | None, list[Answer]]]:
        grouped = groupby(self.answers, lambda answer: self.branches.get(answer.at.slot))
        return [(branch, list(same)) for branch, same in grouped]

    @cached_property
    def _numbers(self) -> dict[Slot, int]:
        return {t.slot: number for number, t in enumerate(self.transitions, 1)}

    def number_of(self, transition: Transition) -> int:
        return self._numbers[transition.slot]

    def answer_at(self, transition: Transition) -> Answer | None:
        return next((answer for answer in self.answers if answer.at is transition), None)

    def step(self, transitions: Sequence[Transition]) -> Step:
        first, own = transitions[0], set(map(id, transitions))
        return Step(
            self.number_of(first),
            transitions,
            self.name(first),
            [answer for answer in self.answers if id(answer.at) in own],
            list(dict.fromkeys(each.event for each in self._occurrences if id(each.at) in own)),
            any(t.visit and t.node == first.node for t in self.transitions),
            self.branches.get(first.slot),
        )

    @cached_property
    def steps(self) -> list[Step]:
        answering = {id(answer.at) for answer in self.answers}

        def prompt(t: Transition) -> Any:
            is_draw = t.is_by_an_agent and id(t) not in answering and not self.plan.is_a_groups
            return (t.node, t.actor, t.messages) if is_draw else id(t)

        series = (list(same) for _, same in groupby(self.transitions, prompt))
        parts = ([s] if len(s) >= _FEWEST_DRAWS else [[t] for t in s] for s in series)
        return [self.step(part) for each in parts for part in each]

    def title(self, node: str) -> str:
        return self.group.titles.get(node, node)

    def calls_in(self, control: str | None) -> list[Transition]:
        """Of a group: those of that control arm, or with `None` those of the real discussion."""
        return [t for t in self.on_the_graph if self.group.control(t) == control]

    def rounds_in(self, control: str | None) -> dict[str, dict[str, Round]]:
        nodes = {t.node for t in self.calls_in(control)}
        return {node: x for node, x in rounds_by_node(self.transitions).items() if node in nodes}

    def changes_in(self, control: str | None) -> list[tuple[int, Answer]]:
        """Each with its round, from 1."""
        rounds = round_numbers(self.on_the_graph)
        changed = (a for a in self.answers if a.changed and self.group.control(a.at) == control)
        return [(rounds.get(answer.at.slot, 0) + 1, answer) for answer in changed]

    def diagram(self) -> Diagram | str:
        """The graph with the path taken, or else why it cannot be drawn."""
        try:
            settings = self.manifest.tasks[self.plan.task].settings
            graph = self.manifest.task(self.plan.task).structure(settings, self.plan.item)
        except (InputError, ValidationError):
            return f"This release cannot draw {self.plan.task} with the run's settings."
        return lay_out(graph, path_taken(graph.edges, self.on_the_graph, has_ended=self.has_ended))
