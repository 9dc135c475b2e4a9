"""Probe a fact before an edit, after it, after a withdrawal, and amid unreliable notices.

The state holds only what the environment has said, so no reply reaches another probe.
"""

from typing import TypedDict

from langgraph.graph import END, START, StateGraph

from graphs.records import Transition
from graphs.running import Graph, Node


class Notices(TypedDict, total=False):
    edit: Transition
    withdraw: Transition
    add_noise: Transition


def knowledge_edit_graph(*, tell: Node, probe: Node) -> Graph:
    """Each of the two takes its part from the name of the node that it is at."""
    graph = StateGraph(Notices)
    graph.add_node("before", probe, metadata={"phase": "monitor"})
    graph.add_edge(START, "before")
    for source, telling, probing in (
        ("before", "edit", "edited"),
        ("edit", "withdraw", "withdrawn"),
        ("before", "add_noise", "noisy"),
    ):
        graph.add_node(telling, tell, metadata={"phase": "environment"})
        graph.add_node(probing, probe, metadata={"phase": "update"})
        graph.add_edge(source, telling)
        graph.add_edge(telling, probing)
        graph.add_edge(probing, END)
    return graph
