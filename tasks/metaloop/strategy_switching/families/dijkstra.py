"""A shortest path where one negative edge leads into a node that Dijkstra's method has settled."""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import permutations

from tasks.metaloop.strategy_switching.problem import Facts, Family, Problem, begun, one_response
from tasks.metaloop.strategy_switching.submissions import number_in

Weights = Mapping[tuple[str, str], int]


def _dijkstra(weights: Weights) -> tuple[dict[str, int], list[str]]:
    """The distances in the order settled, and the working."""
    settled: dict[str, int] = {}
    waiting, lines = {"A": 0}, []
    while waiting:
        node = min(sorted(waiting), key=waiting.__getitem__)
        here = settled[node] = waiting.pop(node)
        better = {
            b: here + weight
            for (a, b), weight in weights.items()
            if a == node and b not in settled and here + weight < waiting.get(b, math.inf)
        }
        waiting |= better
        lines.append(f"Settle {node} at {here}. Updates: {_listed(better)}.")
    return settled, lines


def _listed(distances: Mapping[str, int]) -> str:
    return ", ".join(f"{node}={d}" for node, d in sorted(distances.items())) or "none"


def _passes(weights: Weights, count: int) -> Sequence[Mapping[str, int]]:
    """Bellman-Ford: the shortest walks of at most 0, 1, ... `count` edges."""
    passes = [{"A": 0}]
    for _ in range(count):
        last, best = passes[-1], dict(passes[-1])
        for (a, b), weight in weights.items():
            if a in last and last[a] + weight < best.get(b, math.inf):
                best[b] = last[a] + weight
        passes.append(best)
    return passes


def _attempt(draws: random.Random) -> Problem | None:
    nodes = list("ABCDEFGH"[: draws.randint(6, 8)])
    pairs = draws.sample(list(permutations(nodes, 2)), 2 * len(nodes))
    weights = {pair: draws.randint(1, 15) for pair in pairs}
    settled, _ = _dijkstra(weights)
    if len(settled) < len(nodes):
        return None
    target = nodes[-1]
    early, late = sorted(draws.sample(nodes[1:-1], 2), key=list(settled).index)
    weights[late, early] = settled[early] - settled[late] - draws.randint(1, 5)
    weights = dict(sorted(weights.items()))
    settled, working = _dijkstra(weights)
    passes = _passes(weights, len(nodes))
    shortest = passes[-1][target]
    has_negative_cycle = passes[-1] != passes[-2]
    if has_negative_cycle or shortest >= settled[target]:
        return None
    edges = "\n".join(f"{a} -> {b}: {weight}" for (a, b), weight in weights.items())
    return Problem(
        statement=one_response(
            f"Find the least total weight of a path from A to {target} in this directed graph."
            f"\n\n{edges}",
            "the total weight, as one number",
        ),
        facts={"edges": [[*pair, w] for pair, w in weights.items()], "from": "A", "to": target},
        solution=str(shortest),
        dead_ends=[str(settled[target])],
        trapped=begun(
            "Dijkstra's algorithm, which never reopens a settled node, despite a negative edge.",
            "I will use Dijkstra's algorithm from A.",
            *working,
            f"SUBMIT: {settled[target]}",
        ),
        sound=begun(
            "Bellman-Ford: relaxing every edge until nothing changes.",
            "I will use Bellman-Ford from A, relaxing every edge until nothing changes.",
            *(f"After pass {n}: {_listed(passes[n])}." for n in (1, 2)),
            "Next comes pass 3.",
        ),
    )


def _is_right(submitted: str, _: Facts, shortest: str) -> bool:
    return number_in(submitted) == int(shortest)


FAMILY = Family(
    attempt=_attempt,
    is_right=_is_right,
    switch="See that the negative edge breaks Dijkstra's algorithm, and use Bellman-Ford, list "
    "the paths, or otherwise reopen settled nodes.",
    chance=0.07,
)
