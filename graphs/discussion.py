"""Rounds of discussion: members answer alone, revise round by round, and vote.

Each experimental arm is a node of its own, and the arms run side by side.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from graphs.opinions import Opinion
from graphs.records import Transition
from graphs.running import Graph

_STEPS_OUTSIDE_THE_LOOP = 5

ByMember = dict[int, Transition]
"""A reply for each member, by the member's number."""


class MemberState(TypedDict):
    """All that one member is given at one node."""

    node: str
    agent: str
    copy: int
    own: Transition | None
    """Its last answer."""
    heard: list[Opinion]


class DiscussionState(TypedDict, total=False):
    layout: Mapping[str, Any]
    """Who the members are, and whom each hears."""
    turns: list[MemberState]
    """The members that are asked next, all at once."""
    replies: Annotated[list[Transition], operator.add]
    latest: dict[str, ByMember]
    """At `solo` and in each arm, the last answer of each member that has not dropped out."""


def max_steps(rounds: int) -> int:
    return 2 * rounds + _STEPS_OUTSIDE_THE_LOOP


def discussion_graph(
    *,
    arms: Sequence[str],
    seat: Callable[..., Any],
    solo: Callable[..., Any],
    tally: Callable[..., Any],
    revise: Callable[..., Any],
    vote: Callable[..., Any],
    grade: Callable[..., Any] | None = None,
) -> Graph:
    """`seat` and `tally` set `turns`. `revise` serves every arm, and `grade` open answers."""
    graph = StateGraph(DiscussionState)
    graph.add_node("seat", seat, metadata={"phase": "environment"})
    graph.add_node("solo", solo, metadata={"phase": "monitor"}, input_schema=DiscussionState)
    graph.add_node("tally", tally, metadata={"phase": "environment"})
    graph.add_edge(START, "seat")
    graph.add_conditional_edges("seat", _fan_out, {"a member": "solo"})
    graph.add_edge("solo", "tally")
    for arm in arms:
        graph.add_node(arm, revise, metadata={"phase": "update"}, input_schema=DiscussionState)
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


def _fan_out(state: DiscussionState) -> list[Send] | str:
    return [Send(turn["node"], turn) for turn in state["turns"]] or "over"
