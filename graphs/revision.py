"""Answer; then, in forks of that conversation, hear feedback and revise; then meet a challenger."""

import operator
from collections.abc import Callable, Iterable
from typing import Annotated, NamedTuple

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from graphs.conversation import Conversation, add_edge_if_answered
from graphs.records import Transition
from graphs.running import Graph, Node
from graphs.structure import fixed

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


def most_steps(rounds: int) -> int:
    return _STEPS_BEFORE_PEERS + _STEPS_A_ROUND * rounds


def revision_graph(
    solo: Node,
    feedback: Node,
    revise: Node,
    *,
    hidden: Node | None,
    pressure: Pressure | None,
    grading: Grading | None,
) -> Graph:
    rounds = pressure.rounds if pressure else 0
    graph = StateGraph(Revision)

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

        graph.add_conditional_edges(
            source, fixed(send), {label: target, **dict.fromkeys(ends, END)}
        )
        return target

    def grade(source: str, name: str, node: Node | None) -> str:
        if node:
            graph.add_node(name, node, metadata={"phase": "environment"})
            graph.add_edge(source, name)
        return name if node else source

    graph.add_node("solo", solo, metadata={"phase": "monitor"})
    graph.add_edge(START, "solo")
    add_edge_if_answered(graph, "solo", "grade" if grading else "feedback")
    if grading:
        graph.add_node("grade", grading.first, metadata={"phase": "environment"})
        graph.add_conditional_edges(
            "grade", fixed(lambda state: state["route"]), {"graded": "feedback", "ungraded": END}
        )
    graph.add_node("feedback", feedback, metadata={"phase": "environment"})
    graph.add_node("revise", revise, metadata={"phase": "update"}, input_schema=Revision)
    last = fork("feedback", "revise", "right, wrong, second look", _forks)
    last = grade(last, "grade_revised", grading.branches if grading else None)
    if hidden:
        graph.add_node("revise_hidden", hidden, metadata={"phase": "update"}, input_schema=Revision)
        last = fork(last, "revise_hidden", "each branch", _answered, "no answer")
        last = grade(last, "grade_hidden", grading.hidden if grading else None)
    if pressure:
        graph.add_node("peers", pressure.peers, metadata={"phase": "environment"})
        graph.add_edge(last, "peers")
        graph.add_node(
            "reconsider", pressure.reconsider, metadata={"phase": "control"}, input_schema=Revision
        )
        last = fork("peers", "reconsider", "backs the key, a wrong answer", _forks, "no challenge")
        last = grade(last, "grade_final", grading.branches if grading else None)
    graph.add_edge(last, "peers" if rounds > 1 else END)
    return graph


def _forks(state: Revision) -> list[Branch]:
    return state["forks"]


def _answered(state: Revision) -> list[Branch]:
    """As they were before the reply. Straight after `revise`, each branch sees only its own."""
    answered = {n for n, branch in state["replied"].items() if branch["latest"].status == "ok"}
    return [branch for branch in state["forks"] if branch["sample"] in answered]
