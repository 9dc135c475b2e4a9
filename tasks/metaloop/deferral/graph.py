"""Attempt a question or decline it, and then answer a declined one after all."""

from collections.abc import Hashable
from typing import TypedDict

from langgraph.graph import END, START, StateGraph

from graphs.records import Transition
from graphs.running import Graph, Node

FORCE, GRADE, DONE = "must answer", "open answer", "done"


class Decision(TypedDict, total=False):
    latest: Transition
    route: str


def deferral_graph(decide: Node, forced: Node, grade: Node | None) -> Graph:
    """`grade` is for open items. An episode has one answer at most, so both nodes share it."""
    graph = StateGraph(Decision)
    graph.add_node("decide", decide, metadata={"phase": "control"})
    graph.add_node("forced", forced, metadata={"phase": "monitor"})
    graph.add_edge(START, "decide")
    endings: dict[Hashable, str] = {DONE: END}
    if grade:
        endings[GRADE] = "grade"
        graph.add_node("grade", grade, metadata={"phase": "environment"})
        graph.add_conditional_edges("forced", _route, endings)
        graph.add_edge("grade", END)
    else:
        graph.add_edge("forced", END)
    graph.add_conditional_edges("decide", _route, {FORCE: "forced", **endings})
    return graph


def _route(state: Decision) -> str:
    return state["route"]
