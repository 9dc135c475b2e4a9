"""The graph of every task that asks once: a reply, and perhaps its grade."""

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation, add_edge_if_answered
from graphs.records import Phase
from graphs.running import Graph, Node


def single_reply_graph(
    name: str, phase: Phase, ask: Node, grade: Node | None = None, *, graded_at: str = "grade"
) -> Graph:
    """`grade` is for open answers, and `graded_at` names its node."""
    graph = StateGraph(Conversation)
    graph.add_node(name, ask, metadata={"phase": phase})
    graph.add_edge(START, name)
    if grade:
        graph.add_node(graded_at, grade, metadata={"phase": "environment"})
        add_edge_if_answered(graph, name, graded_at)
    graph.add_edge(graded_at if grade else name, END)
    return graph
