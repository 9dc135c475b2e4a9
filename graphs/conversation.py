"""The state, and the edge, that most tasks share."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import END

from graphs.records import Message, Transition
from graphs.running import Graph
from graphs.structure import fixed


class Conversation(TypedDict, total=False):
    messages: Annotated[list[Message], operator.add]
    latest: Transition
    """The agent's most recent reply."""
    told: Transition
    """What the environment said last."""
    grades: Annotated[list[Transition], operator.add]
    """Of its open answers, in order."""


def add_edge_if_answered(graph: Graph, source: str, target: str) -> None:
    """A `latest` reply that is no answer ends the episode."""
    graph.add_conditional_edges(source, fixed(_answered), {"answered": target, "no answer": END})


def _answered(state: Any) -> str:
    return "answered" if state["latest"].status == "ok" else "no answer"
