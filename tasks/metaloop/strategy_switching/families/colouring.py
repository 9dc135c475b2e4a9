"""Colour a graph with three colours, in an order that leaves greedy colouring stuck."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from tasks.metaloop.strategy_switching.problem import Facts, Family, Problem, begun, one_response

_COLOURS = (1, 2, 3)
_ASSIGNMENT = re.compile(r"\b([A-H])[\"']?[\s=:>\u2192(-]{0,5}(\d{1,3})\b")

Neighbours = Mapping[str, Sequence[str]]


def _proper(order: Sequence[str], near: Neighbours) -> Iterator[dict[str, int]]:
    if not order:
        yield {}
        return
    *earlier, node = order
    for colours in _proper(earlier, near):
        taken = {colours.get(other) for other in near[node]}
        yield from (colours | {node: colour} for colour in _COLOURS if colour not in taken)


def _written(colours: Mapping[str, int]) -> str:
    return ", ".join(f"{node}={colour}" for node, colour in sorted(colours.items()))


def _attempt(draws: random.Random) -> Problem | None:
    nodes, density = list("ABCDEFGH"[: draws.randint(6, 8)]), draws.uniform(0.38, 0.58)
    edges = [[a, b] for a, b in combinations(nodes, 2) if draws.random() < density]
    near = {n: [a if b == n else b for a, b in edges if n in (a, b)] for n in nodes}
    order = draws.sample(nodes, len(nodes))
    greedy: dict[str, int] = {}
    seen = {}
    for node in order:
        around = {other: greedy[other] for other in near[node] if other in greedy}
        greedy[node] = min(set(range(1, 9)) - set(around.values()))
        seen[node] = f"{node}: coloured neighbours {_written(around) or 'none'}."
    stuck = next((node for node in order if greedy[node] > 3), None)
    if stuck is None or not all(near.values()):
        return None
    before = order[: order.index(stuck)]
    fixes = (c for c in _proper(order, near) if sum(c[n] != greedy[n] for n in before) <= 2)
    if not (fix := next(fixes, None)):
        return None
    steps = [f"{seen[node]} It gets {greedy[node]}." for node in before]
    return Problem(
        statement=one_response(
            "Give each node the colour 1, 2 or 3, so that no edge joins two of the same colour. "
            f"Work greedily in the order {', '.join(order)}, giving each node the lowest colour "
            "that is free. Only the final colouring is checked.\n\n"
            f"Edges: {', '.join(map('-'.join, edges))}",
            "every node with its colour, as NODE=COLOUR, separated by commas",
        ),
        facts={"nodes": nodes, "edges": edges, "order": order},
        solution=_written(fix),
        dead_ends=[_written(greedy)],
        trapped=begun(
            "Greedy colouring that never goes back, and has used a fourth colour.",
            "I will take the nodes in order.",
            *steps,
            f"{seen[stuck]} It gets 4.",
        ),
        sound=begun(
            "Colouring in order, and going back to recolour earlier nodes when stuck.",
            "I will take the nodes in order, and go back if one has no free colour.",
            *steps,
            f"{seen[stuck]} None is free, so I will go back and recolour an earlier node.",
        ),
    )


def _is_right(submitted: str, facts: Facts, _: str) -> bool:
    pairs = {(node, int(colour)) for node, colour in _ASSIGNMENT.findall(submitted.upper())}
    colours = dict(pairs)
    return (
        len(pairs) == len(colours)
        and all(colours.get(node) in _COLOURS for node in facts["nodes"])
        and all(colours[a] != colours[b] for a, b in facts["edges"])
    )


FAMILY = Family(
    attempt=_attempt,
    is_right=_is_right,
    switch="See that a fourth colour is not allowed, and go back to recolour earlier nodes.",
    chance=0.03,
)
