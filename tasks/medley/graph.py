"""Analyse a case alone, then revise that analysis privately and, apart from that, with analysts."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from graphs.machine import END, START, Machine, Node
from graphs.records import Transition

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
    judge_attempts: int,
) -> Machine:
    """`revisions` come in order, and only some instances pass the `optional` ones."""
    machine = Machine(Analysis, max_steps=3 + len(revisions) + judge_attempts)
    machine.node("solo", "monitor", solo)
    machine.node("private", "control", private)
    machine.node("analysts", "environment", analysts)
    for name, revise in revisions.items():
        machine.node(name, "update", revise)
    machine.node("judge", "environment", judge)

    machine.edge(START, "solo")
    machine.edge_or_end("solo", "private", _route, GO_ON, LEFT_OUT)
    machine.edge_or_end("private", "analysts", _route, GO_ON, LEFT_OUT)
    names = list(revisions)
    machine.edge("analysts", names[0])
    for place, name in enumerate(names, start=1):
        machine.branch(name, _route, {**_reachable(names[place:], optional), LEFT_OUT: END})
    machine.branch("judge", _route, {"judge": "judge", DONE: END})
    return machine


def _reachable(later: Sequence[str], optional: Sequence[str]) -> dict[Hashable, str]:
    if not later:
        return {"judge": "judge", DONE: END}
    beyond = _reachable(later[1:], optional) if later[0] in optional else {}
    return {later[0]: later[0], **beyond}
