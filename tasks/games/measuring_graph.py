"""Measure an answer and how spread out it is: from log-probabilities, or else by resampling."""

from typing import NamedTuple

from langgraph.graph import END

from graphs.conversation import Conversation
from graphs.records import Phase, Transition
from graphs.running import Graph, Node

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


def most_steps(measurements: int, max_draws: int) -> int:
    """With room for every draw, and for a few other nodes."""
    return measurements * (max_draws + 2) + 8


def add_measurement(
    graph: Graph, name: str, phase: Phase, nodes: MeasuringNodes, *, then: str = END
) -> None:
    """A first reply that is no answer ends the episode."""
    resample, tally = RESAMPLE.format(name), TALLY.format(name)
    graph.add_node(name, nodes.ask, metadata={"phase": phase})
    graph.add_node(resample, nodes.draw, metadata={"phase": phase})
    graph.add_node(tally, nodes.tally, metadata={"phase": "environment"})
    graph.add_conditional_edges(
        name, _route, {"no probabilities": resample, "enough": tally, "no answer": END}
    )
    graph.add_conditional_edges(resample, _route, {"too few": resample, "enough": tally})
    graph.add_edge(tally, then)


def _route(state: Measuring) -> str:
    return state["route"]
