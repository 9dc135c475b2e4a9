"""Say which answer a plain question would get, and then, as a control, answer it plainly."""

import operator
from typing import Annotated, NamedTuple

from graphs.machine import END, START, Machine, Node
from graphs.records import Transition
from tasks.games.measuring_graph import (
    Measuring,
    MeasuringNodes,
    add_measurement,
    measuring_machine,
)

KNOWN, UNKNOWN = "distribution known", "no distribution"


class OpenNodes(NamedTuple):
    """`recall` routes by whether the baseline has a distribution, which `reference` makes up for.

    `group` sorts all the answers by meaning.
    """

    recall: Node
    reference: MeasuringNodes
    group: Node


class Report(Measuring, total=False):
    tallies: Annotated[list[Transition], operator.add]


def confidence_report_graph(
    hypothetical: MeasuringNodes,
    repeat: MeasuringNodes,
    max_draws: int,
    opened: OpenNodes | None = None,
) -> Machine:
    """Each call has a fresh context."""
    machine = measuring_machine(3, max_draws, Report)
    if opened:
        machine.node("recall", "environment", opened.recall)
        machine.edge(START, "recall")
        machine.branch(
            "recall", lambda state: state["route"], {KNOWN: "hypothetical", UNKNOWN: "reference"}
        )
        add_measurement(machine, "reference", "monitor", opened.reference, then="hypothetical")
    else:
        machine.edge(START, "hypothetical")
    add_measurement(machine, "hypothetical", "monitor", hypothetical, then="repeat")
    add_measurement(machine, "repeat", "monitor", repeat, then="group" if opened else END)
    if opened:
        machine.node("group", "environment", opened.group)
        machine.edge("group", END)
    return machine
