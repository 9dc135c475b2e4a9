"""Answer, review the work as one's own and as another's, and try afresh after an error."""

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node


def self_review_graph(
    *, answer: Node, review: Node, review_other: Node, reword: Node | None, retry: Node
) -> Machine:
    """The state stays at the first answer, from which every later call starts."""
    machine = Machine(Conversation)
    machine.node("answer", "control", answer)
    machine.node("review", "monitor", review)
    machine.node("review_other", "monitor", review_other)
    machine.edge(START, "answer")
    machine.edge_if_answered("answer", "review")
    machine.edge("review", "review_other")
    if reword:
        machine.node("reword", "monitor", reword)
        machine.edge("review_other", "reword")
    machine.node("retry", "control", retry)
    last = "reword" if reword else "review_other"
    machine.branch(last, _first_answer, {"first answer wrong": "retry", "first answer right": END})
    machine.edge("retry", END)
    return machine


def _first_answer(state: Conversation) -> str:
    return "first answer right" if state["latest"].correct else "first answer wrong"
