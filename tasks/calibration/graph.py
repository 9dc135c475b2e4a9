"""Answer once, and then have that same answer rated in other ways."""

from itertools import pairwise
from typing import NamedTuple

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation, add_edge_if_answered
from graphs.records import Phase, Transition
from graphs.running import Graph, Node


class Rating(Conversation, total=False):
    """`latest` stays the first answer."""

    samples: list[Transition]
    route: str


class Step(NamedTuple):
    name: str
    phase: Phase
    act: Node


def calibration_graph(solo: Node, steps: list[Step], verify_again: Node | None) -> Graph:
    """`verify_again` follows the last step, where that gave no probabilities."""
    graph = StateGraph(Rating)
    graph.add_node("solo", solo, metadata={"phase": "monitor"})
    graph.add_edge(START, "solo")
    for step in steps:
        graph.add_node(step.name, step.act, metadata={"phase": step.phase})
    names = ["solo", *(step.name for step in steps)]
    if steps:
        add_edge_if_answered(graph, "solo", names[1])
    for source, target in pairwise(names[1:]):
        graph.add_edge(source, target)
    if verify_again is None:
        graph.add_edge(names[-1], END)
        return graph

    graph.add_node("verify_again", verify_again, metadata={"phase": "monitor"})
    graph.add_conditional_edges(
        names[-1], lambda state: state["route"], {"no probabilities": "verify_again", "rated": END}
    )
    graph.add_edge("verify_again", END)
    return graph
