"""An episode at a glance: confidence along the way, a group's rounds, and two episodes aligned."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, zip_longest
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException

from arena.results.groups import member_namer
from arena.store.manifest import Manifest
from arena.store.reading import RunReader, StoredEpisode
from arena.viewer.diagram import Diagram, lay_out, path_taken
from graphs.opinions import reason_of
from graphs.records import INNER, Message, Slot, Transition
from scoring.traces import Answer, Branch, Event, branch_by_branch, branches_of
from tasks.errors import InputError

_ENDED = ("done", "error")
_FEWEST_DRAWS = 3
_MOST_FOLDED_CHARACTERS = 200_000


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

    @cached_property
    def turns(self) -> tuple[Sequence[Message], Sequence[Message]]:
        """The prompt's earlier turns, and those from its last question on."""
        messages = self.first.messages
        last = max((at for at, m in enumerate(messages) if m["role"] == "user"), default=0)
        return messages[:last], messages[last:]

    @property
    def tally(self) -> list[tuple[str, int]]:
        return Counter(t.answer or t.status for t in self.transitions).most_common()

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
        self.branches = branches_of(self.transitions, tracing.forks)
        self.transitions = branch_by_branch(self.transitions, self.branches)
        self._on_the_graph = [t for t in self.transitions if t.role != INNER]
        self.answers, self._occurrences = tracing.read(self._on_the_graph)
        self.name = member_namer(self.transitions if self.plan.is_a_groups else ())

    @classmethod
    def load(cls, run: RunReader, name: str, manifest: Manifest, *, whole: bool = True) -> "Trace":
        """`name` may be the first characters of an id. A list needs no `whole` prompts."""
        found = run.episodes(prefix=name)
        if (stored := next(found, None)) is None:
            raise HTTPException(404, f"This run has no episode {name!r}, or no longer plans it.")
        if next(found, None):
            raise HTTPException(404, f"Several episodes begin with {name!r}. Give more of the id.")
        # A grade follows the judges' verdicts, whose step it shares.
        in_order = sorted(
            run.transitions(episode=stored.id, inner=True, prompts="whole" if whole else "last"),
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
        return Counter(t.status for t in self._on_the_graph if t.status != "ok")

    @cached_property
    def items(self) -> set[str]:
        """Those that it covers besides the plan's own, as a long conversation does."""
        return {t.item for t in self.transitions if t.is_by_an_agent} - {self.plan.item.id}

    @property
    def baseline(self) -> str | None:
        """The episode whose answer a game's trial builds on."""
        base = self.plan.factors.get("baseline")
        return base.get("episode") if isinstance(base, dict) else None

    @property
    def answers_by_branch(self) -> list[tuple[Branch | None, list[Answer]]]:
        grouped = groupby(self.answers, lambda answer: self.branches.get(answer.at.slot))
        return [(branch, list(same)) for branch, same in grouped]

    @cached_property
    def _numbers(self) -> dict[Slot, int]:
        return {t.slot: number for number, t in enumerate(self.transitions, 1)}

    def number_of(self, transition: Transition) -> int:
        return self._numbers[transition.slot]

    def events_at(self, transition: Transition) -> list[Event]:
        return [each.event for each in self._occurrences if each.at is transition]

    def step(self, transitions: Sequence[Transition]) -> Step:
        first, own = transitions[0], set(map(id, transitions))
        return Step(
            self.number_of(first),
            transitions,
            self.name(first),
            [answer for answer in self.answers if id(answer.at) in own],
            list(dict.fromkeys(event for t in transitions for event in self.events_at(t))),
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
        return [self.step(part) for each in series for part in _split_if_few(each)]

    @cached_property
    def folds_turns(self) -> bool:
        """Whether the page can hold every step's earlier turns, which grow with their square."""
        sizes = (len(turn["content"]) for step in self.steps for turn in step.turns[0])
        return sum(sizes) <= _MOST_FOLDED_CHARACTERS

    def diagram(self) -> Diagram | str:
        """Or else why there is none."""
        try:
            settings = self.manifest.tasks[self.plan.task].settings
            graph = self.manifest.task(self.plan.task).structure(settings, self.plan.item)
        except (InputError, ValidationError):
            return f"This release cannot draw {self.plan.task} with the run's settings."
        has_ended = self.stored.state in _ENDED
        return lay_out(graph, path_taken(graph.edges, self._on_the_graph, has_ended=has_ended))


def _split_if_few(series: list[Transition]) -> Iterator[list[Transition]]:
    if len(series) >= _FEWEST_DRAWS:
        yield series
    else:
        yield from ([each] for each in series)


@dataclass(frozen=True)
class TimelineRow:
    step: Step
    label: str
    answer: Answer | None
    probabilities: Mapping[str, float]
    """Those that the reply gave besides a confidence, such as a belief or its ratings."""
    is_borrowed: bool = False
    """Whether the answer comes from another episode."""


@dataclass(frozen=True)
class Timeline:
    rows: Sequence[TimelineRow]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.rows for name in each.probabilities))

    @property
    def answers(self) -> list[Answer]:
        return [each.answer for each in self.rows if each.answer]


def timeline_of(trace: Trace) -> Timeline:
    return Timeline([row for step in trace.steps for row in _timeline_rows(trace, step)])


def _timeline_rows(trace: Trace, step: Step) -> Iterator[TimelineRow]:
    reply = step.first
    label = f"{reply.node} {reply.visit + 1}" if step.is_repeat else reply.node
    reading = reply.reading if reply.is_by_an_agent and reply.status == "ok" else {}
    others = {
        name: value
        for name, value in reading.items()
        if isinstance(value, float) and 0 <= value <= 1 and not name.startswith("confidence")
    }
    for answer in step.answers:
        if answer.before and answer.before.at is answer.at:
            yield TimelineRow(step, "at baseline", answer.before, {}, is_borrowed=True)
        yield TimelineRow(step, answer.part or label, answer, others)
    is_alone = len(step.transitions) == 1 and reply.is_by_an_agent
    if not step.answers and is_alone and (others or step.has_failed):
        yield TimelineRow(step, label, None, others)


@dataclass(frozen=True)
class MemberReply:
    step: Step
    answer: Answer | None

    @property
    def reason(self) -> str | None:
        return reason_of(self.step.first) if self.answer else None


Round = dict[str, MemberReply]
"""By member."""


def rounds_of(trace: Trace) -> dict[str, dict[str, Round]]:
    """By node, such as a council's arm, its rounds. Each node starts from the opening one."""
    nodes: dict[str, dict[int, Round]] = defaultdict(lambda: defaultdict(dict))
    for step in (step for step in trace.steps if step.first.is_by_an_agent):
        turn = MemberReply(step, next(iter(step.answers), None))
        nodes[step.first.node][step.first.visit][step.who] = turn
    opening = {}
    if len(nodes) > 1 and len(nodes[first := next(iter(nodes))]) == 1:
        opening = {first: nodes.pop(first)[0]}
    return {
        node: opening | {f"round {visit + 1}": turns for visit, turns in visits.items()}
        for node, visits in nodes.items()
    }


def aligned_steps(left: Trace, right: Trace) -> Iterator[tuple[Step | None, Step | None]]:
    """Steps at the same node, and in the same branch, stand side by side."""
    places = (
        [(s.first.node, s.first.visit, s.branch and s.branch.name) for s in each.steps]
        for each in (left, right)
    )
    matcher = SequenceMatcher(None, next(places), next(places), autojunk=False)
    for _, a, a_end, b, b_end in matcher.get_opcodes():
        yield from zip_longest(left.steps[a:a_end], right.steps[b:b_end])
