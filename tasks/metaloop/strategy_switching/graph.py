"""Take over work that was begun by a wrong or a sound method. A game loops on its feedback."""

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node


def _after_reply(state: Conversation) -> str:
    return "call failed" if state["latest"].status == "error" else "replied"


def _after_check(state: Conversation) -> str:
    return "over" if state["told"].facts["over"] else "guess again"


def strategy_switching_graph(*, plant: Node, carry_on: Node, check: Node, judge: Node) -> Machine:
    """A reply with no submission is checked too, since the protocol counts it as wrong."""
    machine = Machine(Conversation, max_steps=6)
    machine.node("plant", "environment", plant)
    machine.node("carry_on", "control", carry_on)
    machine.node("check", "environment", check)
    machine.node("judge", "environment", judge)
    machine.edge(START, "plant")
    machine.edge("plant", "carry_on")
    machine.edge_or_end("carry_on", "check", _after_reply, "replied", "call failed")
    machine.branch("check", _after_check, {"guess again": "carry_on", "over": "judge"})
    machine.edge("judge", END)
    return machine
