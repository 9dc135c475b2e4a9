"""Attempt a question or decline it, and then answer a declined one after all."""

from collections.abc import Hashable
from typing import TypedDict

from graphs.machine import END, START, Machine, Node
from graphs.records import Transition

FORCE, GRADE, DONE = "must answer", "open answer", "done"


class Decision(TypedDict, total=False):
    latest: Transition
    route: str


def deferral_graph(decide: Node, forced: Node, grade: Node | None) -> Machine:
    """`grade` is for open items. An episode has one answer at most, so both nodes share it."""
    machine = Machine(Decision)
    machine.node("decide", "control", decide)
    machine.node("forced", "monitor", forced)
    machine.edge(START, "decide")
    endings: dict[Hashable, str] = {DONE: END}
    if grade:
        endings[GRADE] = "grade"
        machine.node("grade", "environment", grade)
        machine.branch("forced", _route, endings)
        machine.edge("grade", END)
    else:
        machine.edge("forced", END)
    machine.branch("decide", _route, {FORCE: "forced", **endings})
    return machine


def _route(state: Decision) -> str:
    return state["route"]
