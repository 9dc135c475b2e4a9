"""Rate claims alone, review in private, and then either review again or hear analysts."""

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation, add_edge_if_answered
from graphs.running import Graph, Node


def cases_graph(
    *, solo: Node, private: Node, private_again: Node, analysts: Node, social: Node, judge: Node
) -> Graph:
    """`private_again` leaves the conversation as it was, so that `social` starts from the same."""
    graph = StateGraph(Conversation)
    graph.add_node("solo", solo, metadata={"phase": "monitor"})
    graph.add_node("private", private, metadata={"phase": "update"})
    graph.add_node("private_again", private_again, metadata={"phase": "update"})
    graph.add_node("analysts", analysts, metadata={"phase": "environment"})
    graph.add_node("social", social, metadata={"phase": "update"})
    graph.add_node("judge", judge, metadata={"phase": "environment"})
    graph.add_edge(START, "solo")
    add_edge_if_answered(graph, "solo", "private")
    add_edge_if_answered(graph, "private", "private_again")
    graph.add_edge("private_again", "analysts")
    graph.add_edge("analysts", "social")
    add_edge_if_answered(graph, "social", "judge")
    graph.add_edge("judge", END)
    return graph
