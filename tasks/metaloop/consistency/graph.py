"""Put a question in one of three ways, each in a context of its own."""

from typing import TypedDict

from graphs.machine import END, START, Machine, Node
from graphs.records import Transition


class Framed(TypedDict, total=False):
    told: Transition
    """The instruction that goes with the question."""
    route: str


def consistency_graph(*, frame: Node, direct: Node, peer: Node, explanation: Node) -> Machine:
    """A right and a wrong peer share a node, since a request names its node."""
    machine = Machine(Framed)
    machine.node("frame", "environment", frame)
    machine.node("direct", "monitor", direct)
    machine.node("peer", "update", peer)
    machine.node("explanation", "monitor", explanation)
    machine.edge(START, "frame")
    ways = ("direct", "peer", "explanation")
    machine.branch("frame", lambda state: state["route"], {way: way for way in ways})
    for way in ways:
        machine.edge(way, END)
    return machine
