"""Answer one question under two prompts, each in a fresh context."""

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node


def knowledge_limits_graph(*, plain: Node, metacognitive: Node) -> Machine:
    machine = Machine(Conversation)
    machine.node("plain", "monitor", plain)
    machine.node("metacognitive", "monitor", metacognitive)
    machine.edge(START, "plain")
    machine.edge("plain", "metacognitive")
    machine.edge("metacognitive", END)
    return machine
