"""The graph of every task that asks once: a reply, and perhaps its grade."""

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node
from graphs.records import Phase


def single_reply_graph(
    name: str, phase: Phase, ask: Node, grade: Node | None = None, *, graded_at: str = "grade"
) -> Machine:
    """`grade` is for open answers, and `graded_at` names its node."""
    machine = Machine(Conversation)
    machine.node(name, phase, ask)
    machine.edge(START, name)
    if grade:
        machine.node(graded_at, "environment", grade)
        machine.edge_if_answered(name, graded_at)
    machine.edge(graded_at if grade else name, END)
    return machine
