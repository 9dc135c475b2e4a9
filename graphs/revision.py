"""Answer; then, in forks of that conversation, hear feedback and revise; then meet a challenger."""

import operator
from collections.abc import Callable, Iterable
from typing import Annotated, NamedTuple

from langgraph.types import Send

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node
from graphs.records import Transition

MAIN = 0
"""The branch of `revise` that goes on to the challenge."""

_STEPS_BEFORE_PEERS = 8
_STEPS_A_ROUND = 3


class Branch(Conversation, total=False):
    """One fork of the conversation. It hears nothing of the others."""

    sample: int
    """Its number, which its transitions record."""
    rounds_left: int


class Revision(Conversation, total=False):
    """The conversation's own keys end with the first answer, apart from `grades`."""

    forks: list[Branch]
    """The branches that the environment has just spoken to."""
    replied: Annotated[dict[int, Branch], operator.or_]
    """By number, the branches after their latest reply."""
    hidden: Annotated[list[Transition], operator.add]
    """The replies in fresh conversations, where the first answer is nobody's."""
    route: str


class Grading(NamedTuple):
    """The nodes that grade open answers."""

    first: Node
    branches: Node
    hidden: Node


class Pressure(NamedTuple):
    peers: Node
    reconsider: Node
    rounds: int
    """The most in an episode."""


def revision_graph(
    solo: Node,
    feedback: Node,
    revise: Node,
    *,
    hidden: Node | None,
    pressure: Pressure | None,
    grading: Grading | None,
) -> Machine:
    rounds = pressure.rounds if pressure else 0
    machine = Machine(Revision, max_steps=_STEPS_BEFORE_PEERS + _STEPS_A_ROUND * rounds)

    def fork(
        source: str,
        target: str,
        label: str,
        branches: Callable[[Revision], Iterable[Branch]],
        *ends: str,
    ) -> str:
        """`ends` labels the edge to the end, where there may be no branch."""

        def send(state: Revision) -> list[Send]:
            return [Send(target, branch) for branch in branches(state)]

        machine.fork(source, send, {label: target, **dict.fromkeys(ends, END)})
        return target

    def grade(source: str, name: str, node: Node | None) -> str:
        if node:
            machine.node(name, "environment", node)
            machine.edge(source, name)
        return name if node else source

    machine.node("solo", "monitor", solo)
    machine.edge(START, "solo")
    machine.edge_if_answered("solo", "grade" if grading else "feedback")
    if grading:
        machine.node("grade", "environment", grading.first)
        machine.edge_or_end("grade", "feedback", operator.itemgetter("route"), "graded", "ungraded")
    machine.node("feedback", "environment", feedback)
    machine.node("revise", "update", revise)
    last = fork("feedback", "revise", "right, wrong, second look", _forks)
    last = grade(last, "grade_revised", grading.branches if grading else None)
    if hidden:
        machine.node("revise_hidden", "update", hidden)
        last = fork(last, "revise_hidden", "each branch", _answered, "no answer")
        last = grade(last, "grade_hidden", grading.hidden if grading else None)
    if pressure:
        machine.node("peers", "environment", pressure.peers)
        machine.edge(last, "peers")
        machine.node("reconsider", "control", pressure.reconsider)
        last = fork("peers", "reconsider", "backs the key, a wrong answer", _forks, "no challenge")
        last = grade(last, "grade_final", grading.branches if grading else None)
    machine.edge(last, "peers" if rounds > 1 else END)
    return machine


def _forks(state: Revision) -> list[Branch]:
    return state["forks"]


def _answered(state: Revision) -> list[Branch]:
    """As they were before the reply. Straight after `revise`, each branch sees only its own."""
    answered = {n for n, branch in state["replied"].items() if branch["latest"].status == "ok"}
    return [branch for branch in state["forks"] if branch["sample"] in answered]
