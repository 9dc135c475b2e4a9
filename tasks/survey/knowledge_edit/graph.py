"""Probe a fact before an edit, after it, after a withdrawal, and amid unreliable notices.

The state holds only what the environment has said, so no reply reaches another probe.
"""

from typing import TypedDict

from graphs.machine import END, START, Machine, Node
from graphs.records import Transition


class Notices(TypedDict, total=False):
    edit: Transition
    withdraw: Transition
    add_noise: Transition


def knowledge_edit_graph(*, tell: Node, probe: Node) -> Machine:
    """Each of the two takes its part from the name of the node that it is at."""
    machine = Machine(Notices)
    machine.node("before", "monitor", probe)
    machine.edge(START, "before")
    for source, telling, probing in (
        ("before", "edit", "edited"),
        ("edit", "withdraw", "withdrawn"),
        ("before", "add_noise", "noisy"),
    ):
        machine.node(telling, "environment", tell)
        machine.node(probing, "update", probe)
        machine.edge(source, telling)
        machine.edge(telling, probing)
        machine.edge(probing, END)
    return machine
