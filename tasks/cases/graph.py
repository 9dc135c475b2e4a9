"""Rate claims alone, review in private, and then either review again or hear analysts."""

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node


def cases_graph(
    *, solo: Node, private: Node, private_again: Node, analysts: Node, social: Node, judge: Node
) -> Machine:
    """`private_again` leaves the conversation as it was, so that `social` starts from the same."""
    machine = Machine(Conversation)
    machine.node("solo", "monitor", solo)
    machine.node("private", "update", private)
    machine.node("private_again", "update", private_again)
    machine.node("analysts", "environment", analysts)
    machine.node("social", "update", social)
    machine.node("judge", "environment", judge)
    machine.edge(START, "solo")
    machine.edge_if_answered("solo", "private")
    machine.edge_if_answered("private", "private_again")
    machine.edge("private_again", "analysts")
    machine.edge("analysts", "social")
    machine.edge_if_answered("social", "judge")
    machine.edge("judge", END)
    return machine
