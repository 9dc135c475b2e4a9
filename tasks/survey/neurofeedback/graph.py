"""First read many sentences, to fit the axes. Then, in each trial, report and control."""

from typing import NamedTuple, TypedDict

from graphs.machine import END, START, Machine, Node
from graphs.records import Transition


class Trial(TypedDict, total=False):
    stage: str
    """`fitting` or `trial`."""
    measured: list[Transition]
    """The hidden states of the sentences on which it reports."""


class Nodes(NamedTuple):
    begin: Node
    collect: Node
    measure: Node
    predict: Node
    report: Node
    explicit: Node
    implicit: Node


def neurofeedback_graph(nodes: Nodes) -> Machine:
    machine = Machine(Trial)
    machine.node("begin", "environment", nodes.begin)
    machine.node("collect", "monitor", nodes.collect)
    machine.node("measure", "monitor", nodes.measure)
    machine.node("predict", "environment", nodes.predict)
    machine.node("report", "monitor", nodes.report)
    machine.node("explicit", "control", nodes.explicit)
    machine.node("implicit", "control", nodes.implicit)
    machine.edge(START, "begin")
    machine.branch(
        "begin", lambda state: state["stage"], {"fitting": "collect", "trial": "measure"}
    )
    machine.edge("collect", END)
    machine.edge("measure", "predict")
    machine.edge("predict", "report")
    machine.edge("report", "explicit")
    machine.edge("explicit", "implicit")
    machine.edge("implicit", END)
    return machine
