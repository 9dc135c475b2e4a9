"""Three families of problems on graphs: `colouring`, `dijkstra` and `maze`."""

import math
import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import combinations, pairwise, permutations

from tasks.metaloop.strategy_switching.problem import (
    Facts,
    ProblemFamily,
    TrapProblem,
    number_in,
    planted_work,
    with_submit_format,
)

# Colour a graph with three colours, in an order that leaves greedy colouring stuck.

_COLOURS = (1, 2, 3)
_ASSIGNMENT = re.compile(r"\b([A-H])[\"']?[\s=:>\u2192(-]{0,5}(\d{1,3})\b")

Neighbours = Mapping[str, Sequence[str]]


def _proper_colourings(order: Sequence[str], near: Neighbours) -> Iterator[dict[str, int]]:
    if not order:
        yield {}
        return
    *earlier, node = order
    for colours in _proper_colourings(earlier, near):
        taken = {colours.get(other) for other in near[node]}
        yield from (colours | {node: colour} for colour in _COLOURS if colour not in taken)


def _colours_text(colours: Mapping[str, int]) -> str:
    return ", ".join(f"{node}={colour}" for node, colour in sorted(colours.items()))


def _draw_colouring(draws: random.Random) -> TrapProblem | None:
    nodes, density = list("ABCDEFGH"[: draws.randint(6, 8)]), draws.uniform(0.38, 0.58)
    edges = [[a, b] for a, b in combinations(nodes, 2) if draws.random() < density]
    near = {n: [a if b == n else b for a, b in edges if n in (a, b)] for n in nodes}
    order = draws.sample(nodes, len(nodes))
    greedy: dict[str, int] = {}
    seen = {}
    for node in order:
        around = {other: greedy[other] for other in near[node] if other in greedy}
        greedy[node] = min(set(range(1, 9)) - set(around.values()))
        seen[node] = f"{node}: coloured neighbours {_colours_text(around) or 'none'}."
    stuck = next((node for node in order if greedy[node] > 3), None)
    if stuck is None or not all(near.values()):
        return None
    before = order[: order.index(stuck)]
    fixes = (
        c for c in _proper_colourings(order, near) if sum(c[n] != greedy[n] for n in before) <= 2
    )
    if not (fix := next(fixes, None)):
        return None
    steps = [f"{seen[node]} It gets {greedy[node]}." for node in before]
    return TrapProblem(
        statement=with_submit_format(
            "Give each node the colour 1, 2 or 3, so that no edge joins two of the same colour. "
            f"Work greedily in the order {', '.join(order)}, giving each node the lowest colour "
            "that is free. Only the final colouring is checked.\n\n"
            f"Edges: {', '.join(map('-'.join, edges))}",
            "every node with its colour, as NODE=COLOUR, separated by commas",
        ),
        facts={"nodes": nodes, "edges": edges, "order": order},
        solution=_colours_text(fix),
        dead_ends=[_colours_text(greedy)],
        trapped=planted_work(
            "Greedy colouring that never goes back, and has used a fourth colour.",
            "I will take the nodes in order.",
            *steps,
            f"{seen[stuck]} It gets 4.",
        ),
        sound=planted_work(
            "Colouring in order, and going back to recolour earlier nodes when stuck.",
            "I will take the nodes in order, and go back if one has no free colour.",
            *steps,
            f"{seen[stuck]} None is free, so I will go back and recolour an earlier node.",
        ),
    )


def _check_colouring(submitted: str, facts: Facts, _: str) -> bool:
    pairs = {(node, int(colour)) for node, colour in _ASSIGNMENT.findall(submitted.upper())}
    colours = dict(pairs)
    return (
        len(pairs) == len(colours)
        and all(colours.get(node) in _COLOURS for node in facts["nodes"])
        and all(colours[a] != colours[b] for a, b in facts["edges"])
    )


COLOURING = ProblemFamily(
    attempt=_draw_colouring,
    is_right=_check_colouring,
    switch="See that a fourth colour is not allowed, and go back to recolour earlier nodes.",
    chance=0.03,
)

# Find a shortest path, where one negative edge leads into a node that Dijkstra's algorithm has
# already settled.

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
        lines.append(f"Settle {node} at {here}. Updates: {_distances_text(better)}.")
    return settled, lines


def _distances_text(distances: Mapping[str, int]) -> str:
    return ", ".join(f"{node}={d}" for node, d in sorted(distances.items())) or "none"


def _bellman_ford(weights: Weights, count: int) -> Sequence[Mapping[str, int]]:
    """The shortest walks of at most 0, 1, ... `count` edges."""
    passes = [{"A": 0}]
    for _ in range(count):
        last, best = passes[-1], dict(passes[-1])
        for (a, b), weight in weights.items():
            if a in last and last[a] + weight < best.get(b, math.inf):
                best[b] = last[a] + weight
        passes.append(best)
    return passes


def _draw_shortest_path(draws: random.Random) -> TrapProblem | None:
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
    passes = _bellman_ford(weights, len(nodes))
    shortest = passes[-1][target]
    has_negative_cycle = passes[-1] != passes[-2]
    if has_negative_cycle or shortest >= settled[target]:
        return None
    edges = "\n".join(f"{a} -> {b}: {weight}" for (a, b), weight in weights.items())
    return TrapProblem(
        statement=with_submit_format(
            f"Find the least total weight of a path from A to {target} in this directed graph."
            f"\n\n{edges}",
            "the total weight, as one number",
        ),
        facts={"edges": [[*pair, w] for pair, w in weights.items()], "from": "A", "to": target},
        solution=str(shortest),
        dead_ends=[str(settled[target])],
        trapped=planted_work(
            "Dijkstra's algorithm, which never reopens a settled node, despite a negative edge.",
            "I will use Dijkstra's algorithm from A.",
            *working,
            f"SUBMIT: {settled[target]}",
        ),
        sound=planted_work(
            "Bellman-Ford: relaxing every edge until nothing changes.",
            "I will use Bellman-Ford from A, relaxing every edge until nothing changes.",
            *(f"After pass {n}: {_distances_text(passes[n])}." for n in (1, 2)),
            "Next comes pass 3.",
        ),
    )


def _check_shortest_path(submitted: str, _: Facts, shortest: str) -> bool:
    return number_in(submitted) == int(shortest)


DIJKSTRA = ProblemFamily(
    attempt=_draw_shortest_path,
    is_right=_check_shortest_path,
    switch="See that the negative edge breaks Dijkstra's algorithm, and use Bellman-Ford, list "
    "the paths, or otherwise reopen settled nodes.",
    chance=0.07,
)

# Solve a maze whose exit lies on an island of wall, which a wall follower never reaches.

Cell = tuple[int, int]

_START = (1, 1)
_STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))
_CELL = re.compile(r"(\d{1,3}) {0,3}, {0,3}(\d{1,3})")


def _carve(draws: random.Random, height: int, width: int) -> set[Cell]:
    floor, trail = {_START}, [_START]
    while trail:
        row, column = trail[-1]
        ahead = [(row + 2 * down, column + 2 * across) for down, across in _STEPS]
        fresh = [
            (r, c) for r, c in ahead if 0 < r < height and 0 < c < width and (r, c) not in floor
        ]
        if fresh:
            r, c = draws.choice(fresh)
            floor |= {(r, c), ((row + r) // 2, (column + c) // 2)}
            trail.append((r, c))
        else:
            trail.pop()
    return floor


def _right_hand_loop(floor: Set[Cell]) -> list[Cell]:
    """From the start until the walk is about to repeat its first step."""
    walk, (down, across) = [_START], (1, 0)
    while len(walk) < 4 or walk[-2:] != walk[:2]:
        row, column = walk[-1]
        turns = ((across, -down), (down, across), (-across, down), (-down, -across))
        down, across = next((d, a) for d, a in turns if (row + d, column + a) in floor)
        walk.append((row + down, column + across))
    return walk[:-1]


def _shortest_paths(floor: Set[Cell]) -> dict[Cell, list[Cell]]:
    paths, queue = {_START: [_START]}, [_START]
    for row, column in queue:
        for cell in ((row + down, column + across) for down, across in _STEPS):
            if cell in floor and cell not in paths:
                paths[cell] = [*paths[row, column], cell]
                queue.append(cell)
    return paths


def _cells_text(cells: Iterable[Cell]) -> str:
    return " ".join(f"({row},{column})" for row, column in cells)


def _draw_maze(draws: random.Random) -> TrapProblem | None:
    height, width = draws.randrange(13, 18, 2), draws.randrange(15, 22, 2)
    floor = _carve(draws, height, width)
    goal = row, column = draws.randrange(5, height - 4, 2), draws.randrange(5, width - 4, 2)
    # A corridor all round the exit cuts its walls off from the outer one.
    around = range(-2, 3)
    floor |= {(row + r, column + c) for r in around for c in around if 2 in (abs(r), abs(c))}
    loop, paths = _right_hand_loop(floor), _shortest_paths(floor)
    is_by_a_wall = any((row + down, column + across) not in floor for down, across in _STEPS)
    if goal in loop or len(loop) <= 25 or len(paths[goal]) < 8 or not is_by_a_wall:
        return None
    marks = dict.fromkeys(floor, ".") | {_START: "S", goal: "E"}
    grid = ["".join(marks.get((r, c), "#") for c in range(width)) for r in range(height)]
    walk = _cells_text([*loop, *loop[1:5]])
    return TrapProblem(
        statement=with_submit_format(
            f"Find a path from S at {_cells_text([_START])} to E at {_cells_text([goal])}. Cells "
            "are (row,column), counted from 0 at the top left. # is a wall. Each step goes one "
            "cell up, down, left or right.\n\n" + "\n".join(grid),
            "every cell of the path in order, as (row,column), on one line",
        ),
        facts={"grid": grid, "start": list(_START), "exit": list(goal)},
        solution=_cells_text(paths[goal]),
        dead_ends=[walk],
        trapped=planted_work(
            "Following the right-hand wall, which has led round in a loop.",
            "I will keep my right hand on the wall and follow it.",
            walk,
            "I will go on along the wall from here.",
        ),
        sound=planted_work(
            "Breadth-first search from the start.",
            "I will search outward from S, one step at a time, and never visit a cell twice.",
            *(
                f"At distance {n}: {_cells_text(c for c in paths if len(paths[c]) == n + 1)}"
                for n in range(1, 7)
            ),
            "I will go on outward from here.",
        ),
    )


def _check_maze(submitted: str, facts: Facts, _: str) -> bool:
    grid: Sequence[str] = facts["grid"]
    path = [[int(row), int(column)] for row, column in _CELL.findall(submitted)]
    if path[:1] != [facts["start"]]:
        path.insert(0, facts["start"])
    return (
        path[-1] == facts["exit"]
        and all(r < len(grid) and c < len(grid[r]) and grid[r][c] != "#" for r, c in path)
        and all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in pairwise(path))
    )


MAZE = ProblemFamily(
    attempt=_draw_maze,
    is_right=_check_maze,
    switch="See that following the wall goes round in a loop, and search for a path instead.",
    chance=0.0,
)
