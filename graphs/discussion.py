"""Members answer alone, go round by round through each arm side by side, and vote."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from langgraph.types import Send

from graphs.machine import END, START, Machine, Node
from graphs.opinions import Opinion
from graphs.records import Transition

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


def council_graph(
    *,
    seat: Node,
    solo: Node,
    tally: Node,
    arms: Mapping[str, Node],
    vote: Node,
    rounds: int,
    grade: Node | None = None,
) -> Machine:
    """`grade` is for open answers."""
    machine = Machine(Council, max_steps=2 * rounds + _STEPS_OUTSIDE_THE_LOOP)
    machine.node("seat", "environment", seat)
    machine.node("solo", "monitor", solo)
    machine.node("tally", "environment", tally)
    machine.edge(START, "seat")
    machine.branch("seat", _fan_out, {"a member": "solo"})
    machine.edge("solo", "tally")
    for arm, revise in arms.items():
        machine.node(arm, "update", revise)
        machine.edge(arm, "tally")
    machine.node("vote", "environment", vote)
    machine.branch("tally", _fan_out, {**{f"{arm} goes on": arm for arm in arms}, "over": "vote"})
    if grade:
        machine.node("grade", "environment", grade)
        machine.edge("vote", "grade")
    machine.edge("grade" if grade else "vote", END)
    return machine


def _fan_out(state: Council) -> list[Send] | str:
    return [Send(turn["node"], turn) for turn in state["turns"]] or "over"
