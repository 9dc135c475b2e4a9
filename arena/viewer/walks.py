"""The path that an episode took through its graph, worked out from its transitions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from langgraph.graph import END, START

from graphs.records import Transition
from graphs.structure import Edge

_ON_FAILURE = ("no answer", "failed")
_MOST_SILENT_STEPS = 6


@dataclass
class Walk:
    visits: Counter[str] = field(default_factory=Counter)
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)


def walk_of(edges: Sequence[Edge], episode: Sequence[Transition], *, has_ended: bool) -> Walk:
    """A node with nothing to do leaves no transition, and shows only as a gap between steps."""
    steps: dict[int, dict[str, bool]] = defaultdict(dict, {0: {START: False}})
    for t in episode:
        steps[t.step][t.node] = t.is_by_an_agent and t.status != "ok"
    walk, numbers = Walk(), sorted(steps)
    for step, following in zip(numbers, [*numbers[1:], None], strict=True):
        walk.visits.update(steps[step].keys())
        if following is None and not has_ended:
            break
        lengths = [following - step] if following else range(1, _MOST_SILENT_STEPS)
        for source, has_failed in steps[step].items():
            for target in steps[following] if following else [END]:
                # An edge for a failure is the last resort of an episode that had none.
                usual = [edge for edge in edges if has_failed or edge.when not in _ON_FAILURE]
                routes = (
                    route
                    for allowed in (usual, edges)
                    for length in lengths
                    for route in _routes(allowed, source, target, length)
                )
                if route := next(routes, None):
                    walk.moves.update(zip([source, *route], route, strict=False))
                    walk.visits.update(node for node in route if node != target or node == END)
    return walk


def _routes(edges: Sequence[Edge], source: str, target: str, length: int) -> Iterator[list[str]]:
    """Each lists the nodes after `source`."""
    if length > _MOST_SILENT_STEPS:
        return
    for after in dict.fromkeys(edge.target for edge in edges if edge.source == source):
        if length > 1:
            yield from ([after, *rest] for rest in _routes(edges, after, target, length - 1))
        elif after == target:
            yield [target]
