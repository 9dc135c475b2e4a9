"""Measure an answer and how spread out it is: from log-probabilities, or else by resampling."""

from typing import NamedTuple

from graphs.conversation import Conversation
from graphs.machine import END, Machine, Node
from graphs.records import Phase, Transition

RESAMPLE, TALLY = "{}-resample", "{}-tally"


class Measuring(Conversation, total=False):
    """After a tally, `latest` is a reply with the measured answer, and `told` is the tally."""

    draws: list[Transition]
    route: str


class MeasuringNodes(NamedTuple):
    """`ask` and `draw` set the route."""

    ask: Node
    draw: Node
    tally: Node


def measuring_machine(measurements: int, max_draws: int, state: type = Measuring) -> Machine:
    """With room for every draw, and for a few other nodes."""
    return Machine(state, max_steps=measurements * (max_draws + 2) + 8)


def add_measurement(
    machine: Machine, name: str, phase: Phase, nodes: MeasuringNodes, *, then: str = END
) -> None:
    """A first reply that is no answer ends the episode."""
    resample, tally = RESAMPLE.format(name), TALLY.format(name)
    machine.node(name, phase, nodes.ask)
    machine.node(resample, phase, nodes.draw)
    machine.node(tally, "environment", nodes.tally)
    machine.branch(name, _route, {"no probabilities": resample, "enough": tally, "no answer": END})
    machine.branch(resample, _route, {"too few": resample, "enough": tally})
    machine.edge(tally, then)


def _route(state: Measuring) -> str:
    return state["route"]
