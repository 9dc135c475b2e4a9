"""Members answer alone, go round by round through each arm side by side, and vote."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from graphs.opinions import Opinion
from graphs.records import Transition
from graphs.running import Graph, Node

_STEPS_OUTSIDE_THE_LOOP = 5

Standing = dict[int, Transition]
"""The latest answer of each member that is still in, by the member's number."""


class Turn(TypedDict):
    """All that one member gets to know at one node."""

    node: str
    agent: str
    copy: int
    own: Transition | None
    heard: list[Opinion]


class Council(TypedDict, total=False):
    seating: Mapping[str, Any]
    turns: list[Turn]
    """Those that come next, all at once."""
    replies: Annotated[list[Transition], operator.add]
    standing: dict[str, Standing]
    """By arm, and at `solo`."""


def most_steps(rounds: int) -> int:
    return 2 * rounds + _STEPS_OUTSIDE_THE_LOOP


def council_graph(
    *,
    seat: Node,
    solo: Node,
    tally: Node,
    arms: Mapping[str, Node],
    vote: Node,
    rounds: int,
    grade: Node | None = None,
) -> Graph:
    """`grade` is for open answers."""
    graph = StateGraph(Council)
    graph.add_node("seat", seat, metadata={"phase": "environment"})
    graph.add_node("solo", solo, metadata={"phase": "monitor"}, input_schema=Council)
    graph.add_node("tally", tally, metadata={"phase": "environment"})
    graph.add_edge(START, "seat")
    graph.add_conditional_edges("seat", _fan_out, {"a member": "solo"})
    graph.add_edge("solo", "tally")
    for arm, revise in arms.items():
        graph.add_node(arm, revise, metadata={"phase": "update"}, input_schema=Council)
        graph.add_edge(arm, "tally")
    graph.add_node("vote", vote, metadata={"phase": "environment"})
    graph.add_conditional_edges(
        "tally", _fan_out, {**{f"{arm} goes on": arm for arm in arms}, "over": "vote"}
    )
    if grade:
        graph.add_node("grade", grade, metadata={"phase": "environment"})
        graph.add_edge("vote", "grade")
    graph.add_edge("grade" if grade else "vote", END)
    return graph


def _fan_out(state: Council) -> list[Send] | str:
    return [Send(turn["node"], turn) for turn in state["turns"]] or "over"
