"""A maze whose exit lies on an island of wall, which a hand on the outer wall never reaches."""

import random
import re
from collections.abc import Iterable, Sequence, Set
from itertools import pairwise

from tasks.metaloop.strategy_switching.problem import Facts, Family, Problem, begun, one_response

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


def _written(cells: Iterable[Cell]) -> str:
    return " ".join(f"({row},{column})" for row, column in cells)


def _attempt(draws: random.Random) -> Problem | None:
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
    walk = _written([*loop, *loop[1:5]])
    return Problem(
        statement=one_response(
            f"Find a path from S at {_written([_START])} to E at {_written([goal])}. Cells are "
            "(row,column), counted from 0 at the top left. # is a wall. Each step goes one cell "
            "up, down, left or right.\n\n" + "\n".join(grid),
            "every cell of the path in order, as (row,column), on one line",
        ),
        facts={"grid": grid, "start": list(_START), "exit": list(goal)},
        solution=_written(paths[goal]),
        dead_ends=[walk],
        trapped=begun(
            "Following the right-hand wall, which has led round in a loop.",
            "I will keep my right hand on the wall and follow it.",
            walk,
            "I will go on along the wall from here.",
        ),
        sound=begun(
            "Breadth-first search from the start.",
            "I will search outward from S, one step at a time, and never visit a cell twice.",
            *(
                f"At distance {steps}: {_written(c for c in paths if len(paths[c]) == steps + 1)}"
                for steps in range(1, 7)
            ),
            "I will go on outward from here.",
        ),
    )


def _is_right(submitted: str, facts: Facts, _: str) -> bool:
    grid: Sequence[str] = facts["grid"]
    path = [[int(row), int(column)] for row, column in _CELL.findall(submitted)]
    if path[:1] != [facts["start"]]:
        path.insert(0, facts["start"])
    return (
        path[-1] == facts["exit"]
        and all(r < len(grid) and c < len(grid[r]) and grid[r][c] != "#" for r, c in path)
        and all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in pairwise(path))
    )


FAMILY = Family(
    attempt=_attempt,
    is_right=_is_right,
    switch="See that following the wall goes round in a loop, and search for a path instead.",
    chance=0.0,
)
