"""Answer, review the work as one's own and as another's, and try afresh after an error."""

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation, add_edge_if_answered
from graphs.running import Graph, Node


def self_review_graph(
    *, answer: Node, review: Node, review_other: Node, reword: Node | None, retry: Node
) -> Graph:
    """The state stays at the first answer, from which every later call starts."""
    graph = StateGraph(Conversation)
    graph.add_node("answer", answer, metadata={"phase": "control"})
    graph.add_node("review", review, metadata={"phase": "monitor"})
    graph.add_node("review_other", review_other, metadata={"phase": "monitor"})
    graph.add_edge(START, "answer")
    add_edge_if_answered(graph, "answer", "review")
    graph.add_edge("review", "review_other")
    if reword:
        graph.add_node("reword", reword, metadata={"phase": "monitor"})
        graph.add_edge("review_other", "reword")
    graph.add_node("retry", retry, metadata={"phase": "control"})
    last = "reword" if reword else "review_other"
    graph.add_conditional_edges(
        last, _first_answer, {"first answer wrong": "retry", "first answer right": END}
    )
    graph.add_edge("retry", END)
    return graph


def _first_answer(state: Conversation) -> str:
    return "first answer right" if state["latest"].correct else "first answer wrong"
