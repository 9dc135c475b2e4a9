"""An episode at a glance: confidence along the way, a group's rounds, and two episodes aligned."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from arena.viewer.episodes import Step, Trace
from graphs.opinions import reason_of
from scoring.traces import Answer


@dataclass(frozen=True)
class Stage:
    step: Step
    label: str
    answer: Answer | None
    probabilities: Mapping[str, float]
    """Those that the reply gave besides a confidence, such as a belief or its ratings."""
    is_borrowed: bool = False
    """Whether the answer comes from another episode."""


@dataclass(frozen=True)
class Course:
    stages: Sequence[Stage]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.stages for name in each.probabilities))

    @property
    def answers(self) -> list[Answer]:
        return [each.answer for each in self.stages if each.answer]


def course_of(trace: Trace) -> Course:
    return Course([stage for step in trace.steps for stage in _stages(trace, step)])


def _stages(trace: Trace, step: Step) -> Iterator[Stage]:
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
            yield Stage(step, "at baseline", answer.before, {}, is_borrowed=True)
        yield Stage(step, answer.part or label, answer, others)
    is_alone = len(step.transitions) == 1 and reply.is_by_an_agent
    if not step.answers and is_alone and (others or step.has_failed):
        yield Stage(step, label, None, others)


@dataclass(frozen=True)
class Turn:
    step: Step
    answer: Answer | None

    @property
    def reason(self) -> str | None:
        return reason_of(self.step.first) if self.answer else None


Round = dict[str, Turn]
"""By member."""


def rounds_of(trace: Trace) -> dict[str, dict[str, Round]]:
    """By node, such as a council's arm, its rounds. Each node starts from the opening one."""
    nodes: dict[str, dict[int, Round]] = defaultdict(lambda: defaultdict(dict))
    for step in (step for step in trace.steps if step.first.is_by_an_agent):
        turn = Turn(step, next(iter(step.answers), None))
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
