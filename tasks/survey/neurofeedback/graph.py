"""First read many sentences, to fit the axes. Then, in each trial, report and control."""

from typing import NamedTuple, TypedDict

from langgraph.graph import END, START, StateGraph

from graphs.records import Transition
from graphs.running import Graph, Node


class Trial(TypedDict, total=False):
    stage: str
    """`fitting` or `trial`."""
    measured: list[Transition]
    """The hidden states of the sentences on which it reports."""


class Nodes(NamedTuple):
    begin: Node
    collect: Node
    measure: Node
    predict: Node
    report: Node
    explicit: Node
    implicit: Node


def neurofeedback_graph(nodes: Nodes) -> Graph:
    graph = StateGraph(Trial)
    graph.add_node("begin", nodes.begin, metadata={"phase": "environment"})
    graph.add_node("collect", nodes.collect, metadata={"phase": "monitor"})
    graph.add_node("measure", nodes.measure, metadata={"phase": "monitor"})
    graph.add_node("predict", nodes.predict, metadata={"phase": "environment"})
    graph.add_node("report", nodes.report, metadata={"phase": "monitor"})
    graph.add_node("explicit", nodes.explicit, metadata={"phase": "control"})
    graph.add_node("implicit", nodes.implicit, metadata={"phase": "control"})
    graph.add_edge(START, "begin")
    graph.add_conditional_edges(
        "begin", lambda state: state["stage"], {"fitting": "collect", "trial": "measure"}
    )
    graph.add_edge("collect", END)
    graph.add_edge("measure", "predict")
    graph.add_edge("predict", "report")
    graph.add_edge("report", "explicit")
    graph.add_edge("explicit", "implicit")
    graph.add_edge("implicit", END)
    return graph
