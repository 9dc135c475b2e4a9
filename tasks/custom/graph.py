"""The graph of a user's task: their nodes, and then one that measures the episode."""

import inspect
import math
import operator
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Annotated, Any, TypedDict

import networkx as nx
import numpy as np

from graphs.episode import Visit
from graphs.machine import END as LEAVE
from graphs.machine import START, Machine, Node
from graphs.records import Message, Transition
from tasks.custom.authoring import Code
from tasks.custom.episode import Episode, NoAnswerError
from tasks.custom.outline import END, MEASURE, Measure, Outline

_NO_ANSWER = "no answer"
_OUT_OF_STEPS = "out of steps"


class _State(TypedDict, total=False):
    messages: Annotated[list[Message], operator.add]
    history: Annotated[list[Transition], operator.add]
    way: str


def build_graph(outline: Outline, code: Code) -> Machine:
    arrows = nx.DiGraph([(name, to) for name in outline.nodes for to in outline.targets(name)])
    has_loop = not nx.is_directed_acyclic_graph(arrows)
    machine = Machine(_State, max_steps=(outline.max_steps if has_loop else len(outline.nodes)) + 1)
    for name, node in outline.nodes.items():
        machine.node(name, node.phase, _step(name, outline, code, has_loop))
    machine.node(MEASURE, "environment", _measuring(outline, code))
    machine.edge(START, next(iter(outline.nodes)))
    machine.edge(MEASURE, LEAVE)
    for name, node in outline.nodes.items():
        targets = outline.targets(name)
        ways: dict[Hashable, str] = {way: MEASURE if way == END else way for way in targets}
        exits = [_NO_ANSWER] * (node.phase != "environment") + [_OUT_OF_STEPS] * has_loop
        if targets == [END]:
            machine.edge(name, MEASURE)
        elif len(targets) > 1 or has_loop:
            machine.branch(name, _way, ways | dict.fromkeys(exits, MEASURE))
        elif exits:
            machine.edge_or_end(name, targets[0], _outcome, "answered", _NO_ANSWER, end=MEASURE)
        else:
            machine.edge(name, ways[targets[0]])
    return machine


def _way(state: _State) -> str:
    return state["way"]


def _outcome(state: _State) -> str:
    return _NO_ANSWER if state["way"] == _NO_ANSWER else "answered"


def _step(name: str, outline: Outline, code: Code, has_loop: bool) -> Node:
    targets = outline.targets(name)

    async def step(state: _State, visit: Visit) -> dict[str, Any]:
        episode = Episode(
            visit.plan, outline.nodes, state["history"], visit.random(), visit, state["messages"]
        )
        way = None
        try:
            way = code.nodes[name](episode)
            way = await way if inspect.isawaitable(way) else way
        except Exception:
            # Code that goes on to use a reply which was no answer is not at fault.
            if not (episode._interruption or _went_unanswered(episode)):
                raise
        if episode._interruption:
            raise episode._interruption
        if _went_unanswered(episode):
            return episode._added | {"way": _NO_ANSWER}
        if episode._has_acted and not episode._added["history"]:
            raise RuntimeError(
                f"{name} did not finish its request. Write `await episode.ask(...)`."
            )
        if len(targets) > 1 and way not in targets:
            raise RuntimeError(f"{name} returned {way!r}, and must return one of {targets}.")
        if has_loop and visit.step >= outline.max_steps:
            return episode._added | {"way": _OUT_OF_STEPS}
        return episode._added | {"way": way if len(targets) > 1 else targets[0]}

    return step


def _went_unanswered(episode: Episode) -> bool:
    return any(transition.status != "ok" for transition in episode._added["history"])


def _measuring(outline: Outline, code: Code) -> Node:
    async def measure(state: _State, visit: Visit) -> dict[str, Any]:
        episode = Episode(visit.plan, outline.nodes, state["history"], visit.random())
        values = {
            name: _value(name, metric.measure, code.metrics[name], episode)
            for name, metric in outline.metrics.items()
        }
        given = (f"{name}: {value}" for name, value in values.items() if value is not None)
        visit.record("\n".join(given) or "No metric applies.", values)
        return {}

    return measure


def _value(name: str, measure: Measure, of: Callable[[Episode], Any], episode: Episode) -> Any:
    """As JSON data. An episode that lacks an answer which the metric needs is left out."""
    try:
        value = of(episode)
    except NoAnswerError:
        return None
    match measure, value:
        case (_, None) | ("auroc2", (None, _) | (_, None)):
            return None
        case "mean", bool() | np.bool_():
            return bool(value)
        case "mean", Real() if math.isfinite(value):
            return float(value)
        case "auroc2", (Real() as rating, bool() | np.bool_() as right) if math.isfinite(rating):
            return [float(rating), bool(right)]
    wanted = "True, False, a finite number" if measure == "mean" else "(confidence, correct)"
    raise RuntimeError(f"The metric {name} returned {value!r}, and must give {wanted} or None.")
