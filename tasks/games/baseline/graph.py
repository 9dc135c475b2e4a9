"""The games' baseline: a measured answer, and two ratings of the question."""

from langgraph.graph import END, START, StateGraph

from graphs.running import Graph, Node
from tasks.games.measuring_graph import Measuring, MeasuringNodes, add_measurement


def baseline_graph(answer: MeasuringNodes, grade: Node | None, rate: Node) -> Graph:
    graph = StateGraph(Measuring)
    add_measurement(graph, "answer", "monitor", answer, then="grade" if grade else "rate-self")
    graph.add_edge(START, "answer")
    if grade:
        graph.add_node("grade", grade, metadata={"phase": "environment"})
        graph.add_edge("grade", "rate-self")
    graph.add_node("rate-self", rate, metadata={"phase": "monitor"})
    graph.add_node("rate-others", rate, metadata={"phase": "monitor"})
    graph.add_edge("rate-self", "rate-others")
    graph.add_edge("rate-others", END)
    return graph
