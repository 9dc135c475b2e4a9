"""Answer, hear feedback, revise; then, optionally, meet peers and reconsider."""

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node


def revision_graph(
    solo: Node, feedback: Node, revise: Node, social: tuple[Node, Node] | None
) -> Machine:
    """`social` is the pair of nodes `peers` and `reconsider`."""
    machine = Machine(Conversation)
    machine.node("solo", "monitor", solo)
    machine.node("feedback", "environment", feedback)
    machine.node("revise", "update", revise)
    machine.edge(START, "solo")
    machine.edge_if_answered("solo", "feedback")
    machine.edge("feedback", "revise")
    if social is None:
        machine.edge("revise", END)
        return machine

    peers, reconsider = social
    machine.node("peers", "environment", peers)
    machine.node("reconsider", "control", reconsider)
    machine.edge_if_answered("revise", "peers")
    machine.edge("peers", "reconsider")
    machine.edge("reconsider", END)
    return machine
