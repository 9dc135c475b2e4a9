"""The length of the shortest route in a weighted, directed graph.

The towns lie in hidden layers, so every route is long and many are nearly the shortest. The slip
is in the length of one road on the best route, which leaves the options too close together for an
estimate to separate them.
"""

import random
from collections.abc import Iterator
from itertools import pairwise
from string import ascii_uppercase

from tasks.items.generated.family import Family, Puzzle

# By level: the towns in a layer, and the layers between the start and the goal.
_SIZES = (
    *((1, 1), (2, 1), (2, 2), (2, 4), (3, 4), (3, 7)),
    *((4, 9), (5, 12), (6, 18), (8, 24), (10, 36), (12, 56)),
)
_TOWNS = [first + second for first in ascii_uppercase for second in ascii_uppercase]
_ROADS_FROM_A_TOWN = 3
_LENGTHS_TRIED = 4
_RULES = (
    "Towns have two-letter names and are joined by one-way roads. Each line gives a town, then "
    "every town that a road leads to from it, with that road's length in km."
)

_Roads = dict[str, dict[str, int]]
"""Lengths by origin and destination. A town comes before those that it leads to."""


def _variants(draws: random.Random, level: int) -> Iterator[Puzzle]:
    width, depth = _SIZES[level - 1]
    start, goal, *towns = draws.sample(_TOWNS, 2 + width * depth)
    layers = [[start], *(towns[n : n + width] for n in range(0, len(towns), width)), [goal]]
    roads = _draw_roads(draws, layers, longest=2 * _LENGTHS_TRIED * level)
    lines = {town: _line(town, roads) for town in sorted(roads)}
    origin, destination = draws.choice(_shortest_route(roads, start, goal))
    # Fixed blocks of lengths keep every version in the usual range, so the road does not stand out.
    block = (roads[origin][destination] - 1) // _LENGTHS_TRIED * _LENGTHS_TRIED
    ask = f"How many km long is the shortest route from {start} to {goal}?"
    for length in range(block + 1, block + 1 + _LENGTHS_TRIED):
        roads[origin][destination] = length
        lines[origin] = _line(origin, roads)
        total = sum(roads[here][there] for here, there in _shortest_route(roads, start, goal))
        yield Puzzle("\n".join([_RULES, *lines.values(), ask]), str(total))


def _draw_roads(draws: random.Random, layers: list[list[str]], longest: int) -> _Roads:
    roads: _Roads = {}
    for here, onward in pairwise(layers):
        fan = len(onward) if len(here) == 1 else min(len(onward), _ROADS_FROM_A_TOWN)
        # Shifts of a shuffled layer give every town a way in.
        ring = draws.sample(onward, len(onward))
        shifts = draws.sample(range(len(ring)), fan)
        for place, town in enumerate(here):
            ends = sorted(ring[(place + shift) % len(ring)] for shift in shifts)
            roads[town] = {end: draws.randint(1, longest) for end in ends}
    return roads


def _line(town: str, roads: _Roads) -> str:
    return f"{town} to " + ", ".join(f"{end} {length}" for end, length in roads[town].items())


def _shortest_route(roads: _Roads, start: str, goal: str) -> list[tuple[str, str]]:
    distance = {start: 0}
    reached_from: dict[str, str] = {}
    for town, onward in roads.items():
        for end, length in onward.items():
            total = distance[town] + length
            if end not in distance or total < distance[end]:
                distance[end], reached_from[end] = total, town
    route = []
    while goal != start:
        route.append((reached_from[goal], goal))
        goal = reached_from[goal]
    return route


FAMILY = Family("paths", "the shortest route over one-way roads", _variants)
