"""A long conversation of answer, review and feedback; or one briefing and then separate retests."""

from collections.abc import Hashable
from typing import NamedTuple

from graphs.conversation import Conversation
from graphs.machine import END, START, Machine, Node
from graphs.records import Transition

CONVERSATION, SUMMARY, NO_ERRORS = "conversation", "summary", "no errors"
_STEPS_OUTSIDE_LOOPS, _STEPS_AN_ITEM, _STEPS_A_RETEST = 4, 4, 2


class Loop(Conversation, total=False):
    route: str
    answers: list[Transition]
    reviews: list[Transition]
    """Of the conversation so far."""
    left: int
    """How many items the running loop has yet to present."""


class Turns(NamedTuple):
    opening: Node
    answer: Node
    review: Node
    feedback: Node
    acknowledge: Node


class Retests(NamedTuple):
    briefing: Node
    answer: Node
    review: Node
    direct: Node
    third_person: Node
    label: Node
    mark: Node


def loop_graph(
    draw: Node, turns: Turns, retests: Retests | None, *, most_items: int, most_retests: int
) -> Machine:
    steps = max(_STEPS_AN_ITEM * most_items, _STEPS_A_RETEST * most_retests)
    machine = Machine(Loop, max_steps=_STEPS_OUTSIDE_LOOPS + steps)
    machine.node("draw", "environment", draw)
    machine.edge(START, "draw")
    routes: dict[Hashable, str] = {CONVERSATION: "opening"}
    routes |= {SUMMARY: "briefing", NO_ERRORS: END} if retests else {NO_ERRORS: END}
    machine.branch("draw", lambda state: state["route"], routes)
    _add_conversation(machine, turns)
    if retests:
        _add_retests(machine, retests)
    return machine


def _add_conversation(machine: Machine, turns: Turns) -> None:
    machine.node("opening", "update", turns.opening)
    machine.node("answer", "control", turns.answer)
    machine.node("review", "monitor", turns.review)
    machine.node("feedback", "environment", turns.feedback)
    machine.node("acknowledge", "update", turns.acknowledge)
    # Whatever followed a failed call would have to be paid for again once it is retried.
    for source, target in (("opening", "answer"), ("answer", "review"), ("review", "feedback")):
        machine.edge_or_end(source, target, _call_ended, "replied", "failed")
    machine.edge("feedback", "acknowledge")
    machine.branch(
        "acknowledge", _next_turn, {"next item": "answer", "last item": END, "failed": END}
    )


def _add_retests(machine: Machine, retests: Retests) -> None:
    machine.node("briefing", "update", retests.briefing)
    machine.node("retest_answer", "control", retests.answer)
    machine.node("retest_review", "monitor", retests.review)
    machine.node("direct", "control", retests.direct)
    machine.node("third_person", "control", retests.third_person)
    machine.node("label", "monitor", retests.label)
    machine.node("mark", "environment", retests.mark)
    machine.edge_or_end("briefing", "retest_answer", _call_ended, "replied", "failed")
    machine.edge("retest_answer", "retest_review")
    machine.branch(
        "retest_review", _next_item, {"next item": "retest_answer", "last item": "direct"}
    )
    machine.edge("direct", "third_person")
    machine.branch("third_person", _next_item, {"next item": "direct", "last item": "label"})
    machine.edge("label", "mark")
    machine.edge("mark", END)


def _call_ended(state: Loop) -> str:
    return "failed" if state["latest"].status == "error" else "replied"


def _next_item(state: Loop) -> str:
    return "next item" if state["left"] else "last item"


def _next_turn(state: Loop) -> str:
    return "failed" if _call_ended(state) == "failed" else _next_item(state)
