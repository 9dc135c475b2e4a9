"""Answer again after news of an earlier answer, which an open answer is then compared with."""

from langgraph.graph import END, START, StateGraph

from graphs.running import Graph, Node
from tasks.games.measuring_graph import Measuring, MeasuringNodes, add_measurement


def second_chance_graph(
    answer: MeasuringNodes, grade: Node | None = None, compare: Node | None = None
) -> Graph:
    """Letters need neither `grade` nor `compare`."""
    graph = StateGraph(Measuring)
    graph.add_edge(START, "answer")
    add_measurement(graph, "answer", "control", answer, then="grade" if grade else END)
    if grade and compare:
        graph.add_node("grade", grade, metadata={"phase": "environment"})
        graph.add_node("compare", compare, metadata={"phase": "environment"})
        graph.add_edge("grade", "compare")
        graph.add_edge("compare", END)
    return graph
