"""Analyse a case alone, then revise that analysis privately and, apart from that, with analysts."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph

from graphs.records import Transition
from graphs.running import Graph, Node
from graphs.structure import fixed

GO_ON, LEFT_OUT, DONE = "go on", "left out", "done"


class Analysis(TypedDict, total=False):
    replies: Annotated[dict[str, Transition], operator.or_]
    """The agent's, by node."""
    instance: Any
    """What the `analysts` node recorded."""
    route: str
    """The next node, or else why there is none."""
    settled: Annotated[list[tuple[str, str]], operator.add]
    """Each judge that is done with a node's reply, with that node."""


def _route(state: Analysis) -> str:
    return state["route"]


def medley_graph(
    *,
    solo: Node,
    private: Node,
    analysts: Node,
    revisions: Mapping[str, Node],
    optional: Sequence[str],
    judge: Node,
) -> Graph:
    """`revisions` come in order, and only some instances pass the `optional` ones."""
    graph = StateGraph(Analysis)
    graph.add_node("solo", solo, metadata={"phase": "monitor"})
    graph.add_node("private", private, metadata={"phase": "control"})
    graph.add_node("analysts", analysts, metadata={"phase": "environment"})
    for name, revise in revisions.items():
        graph.add_node(name, revise, metadata={"phase": "update"})
    graph.add_node("judge", judge, metadata={"phase": "environment"})

    graph.add_edge(START, "solo")
    graph.add_conditional_edges("solo", fixed(_route), {GO_ON: "private", LEFT_OUT: END})
    graph.add_conditional_edges("private", fixed(_route), {GO_ON: "analysts", LEFT_OUT: END})
    names = list(revisions)
    graph.add_edge("analysts", names[0])
    for place, name in enumerate(names, start=1):
        graph.add_conditional_edges(
            name, _route, {**_reachable(names[place:], optional), LEFT_OUT: END}
        )
    graph.add_conditional_edges("judge", _route, {"judge": "judge", DONE: END})
    return graph


def _reachable(later: Sequence[str], optional: Sequence[str]) -> dict[Hashable, str]:
    if not later:
        return {"judge": "judge", DONE: END}
    beyond = _reachable(later[1:], optional) if later[0] in optional else {}
    return {later[0]: later[0], **beyond}
