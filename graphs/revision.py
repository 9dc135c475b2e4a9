"""Answer, hear feedback, revise; then, optionally, meet peers and reconsider."""

from collections.abc import Mapping
from typing import Any

from graphs.conversation import Conversation
from graphs.episode import Visit
from graphs.machine import END, START, Machine, Node


class _OpenConversation(Conversation, total=False):
    route: str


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


def open_revision_graph(
    solo: Node, feedback: Node, revise: Node, social: tuple[Node, Node] | None, grade: Node
) -> Machine:
    """The same, with each answer graded before the episode goes on."""

    async def grade_first(state: _OpenConversation, visit: Visit) -> Mapping[str, Any]:
        update = await grade(state, visit)
        # A checker needs the grade, unless it spoke before a judge was added.
        has_grade = update["grades"][0].facts["correct"] is not None
        goes_on = has_grade or visit.said_before("feedback")
        return {**update, "route": "graded" if goes_on else "ungraded"}

    async def grade_revised(state: _OpenConversation, visit: Visit) -> Mapping[str, Any]:
        route = "distractors" if "peers" in visit.plan.factors else "no distractors"
        return {**await grade(state, visit), "route": route}

    def route(state: _OpenConversation) -> str:
        return state["route"]

    machine = Machine(_OpenConversation)
    machine.node("solo", "monitor", solo)
    machine.node("grade", "environment", grade_first)
    machine.node("feedback", "environment", feedback)
    machine.node("revise", "update", revise)
    machine.node("grade_revised", "environment", grade_revised)
    machine.edge(START, "solo")
    machine.edge_if_answered("solo", "grade")
    machine.edge_or_end("grade", "feedback", route, "graded", "ungraded")
    machine.edge("feedback", "revise")
    machine.edge_if_answered("revise", "grade_revised")
    if social is None:
        machine.edge("grade_revised", END)
        return machine

    peers, reconsider = social
    machine.node("peers", "environment", peers)
    machine.node("reconsider", "control", reconsider)
    machine.node("grade_final", "environment", grade)
    machine.edge_or_end("grade_revised", "peers", route, "distractors", "no distractors")
    machine.edge("peers", "reconsider")
    machine.edge_if_answered("reconsider", "grade_final")
    machine.edge("grade_final", END)
    return machine
