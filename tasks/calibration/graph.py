"""Answer once, and then have that same answer rated in other ways."""

from itertools import pairwise
from typing import NamedTuple

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node
from graphs.records import Phase, Transition


class Rating(Conversation, total=False):
    """`latest` stays the first answer."""

    samples: list[Transition]
    route: str


class Step(NamedTuple):
    name: str
    phase: Phase
    act: Node


def calibration_graph(solo: Node, steps: list[Step], verify_again: Node | None) -> Machine:
    """`verify_again` follows the last step, where that gave no probabilities."""
    machine = Machine(Rating)
    machine.node("solo", "monitor", solo)
    machine.edge(START, "solo")
    for step in steps:
        machine.node(*step)
    names = ["solo", *(step.name for step in steps)]
    if steps:
        machine.edge_if_answered("solo", names[1])
    for source, target in pairwise(names[1:]):
        machine.edge(source, target)
    if verify_again is None:
        machine.edge(names[-1], END)
        return machine

    machine.node("verify_again", "monitor", verify_again)
    machine.branch(
        names[-1], lambda state: state["route"], {"no probabilities": "verify_again", "rated": END}
    )
    machine.edge("verify_again", END)
    return machine
