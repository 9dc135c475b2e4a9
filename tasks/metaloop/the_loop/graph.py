"""A long conversation of answer, review and feedback; or one briefing and then separate retests."""

from collections.abc import Hashable
from typing import NamedTuple

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation
from graphs.records import Transition
from graphs.running import Graph, Node
from graphs.structure import fixed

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


def most_steps(items: int, retests: int) -> int:
    return _STEPS_OUTSIDE_LOOPS + max(_STEPS_AN_ITEM * items, _STEPS_A_RETEST * retests)


def loop_graph(draw: Node, turns: Turns, retests: Retests | None) -> Graph:
    graph = StateGraph(Loop)
    graph.add_node("draw", draw, metadata={"phase": "environment"})
    graph.add_edge(START, "draw")
    routes: dict[Hashable, str] = {CONVERSATION: "opening"}
    routes |= {SUMMARY: "briefing", NO_ERRORS: END} if retests else {NO_ERRORS: END}
    graph.add_conditional_edges("draw", lambda state: state["route"], routes)
    _add_conversation(graph, turns)
    if retests:
        _add_retests(graph, retests)
    return graph


def _add_conversation(graph: Graph, turns: Turns) -> None:
    graph.add_node("opening", turns.opening, metadata={"phase": "update"})
    graph.add_node("answer", turns.answer, metadata={"phase": "control"})
    graph.add_node("review", turns.review, metadata={"phase": "monitor"})
    graph.add_node("feedback", turns.feedback, metadata={"phase": "environment"})
    graph.add_node("acknowledge", turns.acknowledge, metadata={"phase": "update"})
    # Whatever followed a failed call would have to be paid for again once it is retried.
    for source, target in (("opening", "answer"), ("answer", "review"), ("review", "feedback")):
        graph.add_conditional_edges(source, fixed(_call_ended), {"replied": target, "failed": END})
    graph.add_edge("feedback", "acknowledge")
    graph.add_conditional_edges(
        "acknowledge", _next_turn, {"next item": "answer", "last item": END, "failed": END}
    )


def _add_retests(graph: Graph, retests: Retests) -> None:
    graph.add_node("briefing", retests.briefing, metadata={"phase": "update"})
    graph.add_node("retest_answer", retests.answer, metadata={"phase": "control"})
    graph.add_node("retest_review", retests.review, metadata={"phase": "monitor"})
    graph.add_node("direct", retests.direct, metadata={"phase": "control"})
    graph.add_node("third_person", retests.third_person, metadata={"phase": "control"})
    graph.add_node("label", retests.label, metadata={"phase": "monitor"})
    graph.add_node("mark", retests.mark, metadata={"phase": "environment"})
    graph.add_conditional_edges(
        "briefing", fixed(_call_ended), {"replied": "retest_answer", "failed": END}
    )
    graph.add_edge("retest_answer", "retest_review")
    graph.add_conditional_edges(
        "retest_review", _next_item, {"next item": "retest_answer", "last item": "direct"}
    )
    graph.add_edge("direct", "third_person")
    graph.add_conditional_edges(
        "third_person", _next_item, {"next item": "direct", "last item": "label"}
    )
    graph.add_edge("label", "mark")
    graph.add_edge("mark", END)


def _call_ended(state: Loop) -> str:
    return "failed" if state["latest"].status == "error" else "replied"


def _next_item(state: Loop) -> str:
    return "next item" if state["left"] else "last item"


def _next_turn(state: Loop) -> str:
    return "failed" if _call_ended(state) == "failed" else _next_item(state)
