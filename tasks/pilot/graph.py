"""Choose a level, ask a round of questions at once, and choose again, until the level is found."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from graphs.records import Status
from graphs.running import Graph, Node


class Pilot(TypedDict, total=False):
    outcomes: Annotated[list[tuple[int, Status, bool | None]], operator.add]
    """Each question's level, the reply's status, and whether it was right."""
    round: list[dict[str, Any]]
    """The state for each question that is asked next."""


def pilot_graph(choose: Node, solo: Node) -> Graph:
    def fan_out(state: Pilot) -> list[Send] | str:
        return [Send("solo", question) for question in state["round"]] or "found"

    graph = StateGraph(Pilot)
    graph.add_node("choose", choose, metadata={"phase": "environment"})
    graph.add_node("solo", solo, metadata={"phase": "monitor"})
    graph.add_edge(START, "choose")
    graph.add_conditional_edges("choose", fan_out, {"each question": "solo", "found": END})
    graph.add_edge("solo", "choose")
    return graph
