"""Answer one question under two prompts, each in a fresh context."""

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation
from graphs.running import Graph, Node


def knowledge_limits_graph(*, plain: Node, metacognitive: Node) -> Graph:
    graph = StateGraph(Conversation)
    graph.add_node("plain", plain, metadata={"phase": "monitor"})
    graph.add_node("metacognitive", metacognitive, metadata={"phase": "monitor"})
    graph.add_edge(START, "plain")
    graph.add_edge("plain", "metacognitive")
    graph.add_edge("metacognitive", END)
    return graph
