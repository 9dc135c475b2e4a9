"""Put a question in one of three ways, each in a context of its own."""

from typing import TypedDict

from langgraph.graph import END, START, StateGraph

from graphs.records import Transition
from graphs.running import Graph, Node


class Framed(TypedDict, total=False):
    told: Transition
    """The instruction that goes with the question."""
    route: str


def consistency_graph(*, frame: Node, direct: Node, peer: Node, explanation: Node) -> Graph:
    """A right and a wrong peer share a node, since a request names its node."""
    graph = StateGraph(Framed)
    graph.add_node("frame", frame, metadata={"phase": "environment"})
    graph.add_node("direct", direct, metadata={"phase": "monitor"})
    graph.add_node("peer", peer, metadata={"phase": "update"})
    graph.add_node("explanation", explanation, metadata={"phase": "monitor"})
    graph.add_edge(START, "frame")
    ways = ("direct", "peer", "explanation")
    graph.add_conditional_edges("frame", lambda state: state["route"], {way: way for way in ways})
    for way in ways:
        graph.add_edge(way, END)
    return graph
