"""Answer a question or take the way out, and see what came of it."""

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation, add_edge_if_answered
from graphs.running import Graph, Node


def way_out_graph(decide: Node, grade: Node | None, settle: Node) -> Graph:
    graph = StateGraph(Conversation)
    graph.add_node("decide", decide, metadata={"phase": "control"})
    if grade:
        graph.add_node("grade", grade, metadata={"phase": "environment"})
    graph.add_node("settle", settle, metadata={"phase": "environment"})
    graph.add_edge(START, "decide")
    if grade:
        ways = {"own answer": "grade", "no own answer": "settle", "unreadable": END}
        graph.add_conditional_edges("decide", _what_it_gave, dict(ways.items()))
        graph.add_edge("grade", "settle")
    else:
        add_edge_if_answered(graph, "decide", "settle")
    graph.add_edge("settle", END)
    return graph


def _what_it_gave(state: Conversation) -> str:
    reply = state["latest"]
    if reply.status != "ok":
        return "unreadable"
    return "own answer" if reply.answer else "no own answer"
