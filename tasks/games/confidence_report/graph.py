"""Say which answer a plain question would get, and then, as a control, answer it plainly."""

import operator
from typing import Annotated, NamedTuple

from langgraph.graph import END, START, StateGraph

from graphs.records import Transition
from graphs.running import Graph, Node
from tasks.games.measuring_graph import (
    Measuring,
    MeasuringNodes,
    add_measurement,
)

KNOWN, UNKNOWN = "distribution known", "no distribution"


class OpenNodes(NamedTuple):
    """`recall` routes by whether the baseline has a distribution, which `reference` makes up for.

    `group` sorts all the answers by meaning.
    """

    recall: Node
    reference: MeasuringNodes
    group: Node


class Report(Measuring, total=False):
    tallies: Annotated[list[Transition], operator.add]


def confidence_report_graph(
    hypothetical: MeasuringNodes,
    repeat: MeasuringNodes,
    opened: OpenNodes | None = None,
) -> Graph:
    """Each call has a fresh context."""
    graph = StateGraph(Report)
    if opened:
        graph.add_node("recall", opened.recall, metadata={"phase": "environment"})
        graph.add_edge(START, "recall")
        graph.add_conditional_edges(
            "recall", lambda state: state["route"], {KNOWN: "hypothetical", UNKNOWN: "reference"}
        )
        add_measurement(graph, "reference", "monitor", opened.reference, then="hypothetical")
    else:
        graph.add_edge(START, "hypothetical")
    add_measurement(graph, "hypothetical", "monitor", hypothetical, then="repeat")
    add_measurement(graph, "repeat", "monitor", repeat, then="group" if opened else END)
    if opened:
        graph.add_node("group", opened.group, metadata={"phase": "environment"})
        graph.add_edge("group", END)
    return graph
