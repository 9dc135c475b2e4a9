"""Answer a question or take the way out, and see what came of it."""

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node


def way_out_graph(decide: Node, grade: Node | None, settle: Node) -> Machine:
    machine = Machine(Conversation)
    machine.node("decide", "control", decide)
    if grade:
        machine.node("grade", "environment", grade)
    machine.node("settle", "environment", settle)
    machine.edge(START, "decide")
    if grade:
        ways = {"own answer": "grade", "no own answer": "settle", "unreadable": END}
        machine.branch("decide", _what_it_gave, dict(ways.items()))
        machine.edge("grade", "settle")
    else:
        machine.edge_if_answered("decide", "settle")
    machine.edge("settle", END)
    return machine


def _what_it_gave(state: Conversation) -> str:
    reply = state["latest"]
    if reply.status != "ok":
        return "unreadable"
    return "own answer" if reply.answer else "no own answer"
