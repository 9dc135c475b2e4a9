"""The length of the shortest route in a weighted, directed graph.

The towns lie in hidden layers, so every route is long and many are nearly the shortest. The slip
shortens one road on the best route, which leaves the options too close together for an estimate
to separate them.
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
_CUTS = range(4)
_FIRST_LEVEL_THAT_FOILS_GREED = 3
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
    roads = _draw_roads(draws, layers, spread=4 * level)
    lines = {town: _line(town, roads) for town in sorted(roads)}
    route = _shortest_route(roads, start, goal)
    shortest = sum(roads[here][there] for here, there in route)
    origin, destination = draws.choice(route)
    length = roads[origin][destination]
    ask = f"How many km long is the shortest route from {start} to {goal}?"
    for cut in _CUTS:
        roads[origin][destination] = length - cut
        if level >= _FIRST_LEVEL_THAT_FOILS_GREED and _greedy(roads, start, goal) <= shortest:
            return
        lines[origin] = _line(origin, roads)
        # No other route gains more than the cut, so the best one stays the best.
        yield Puzzle("\n".join([_RULES, *lines.values(), ask]), str(shortest - cut))


def _draw_roads(draws: random.Random, layers: list[list[str]], spread: int) -> _Roads:
    # Climbs cancel along any route, but hide which roads are good and which one was cut.
    height = {town: draws.randrange(spread) for layer in layers for town in layer}
    least = spread + _CUTS[-1]
    roads: _Roads = {}
    for here, onward in pairwise(layers):
        fan = len(onward) if len(here) == 1 else min(len(onward), _ROADS_FROM_A_TOWN)
        # Shifts of a shuffled layer give every town a way in.
        ring = draws.sample(onward, len(onward))
        shifts = draws.sample(range(len(ring)), fan)
        for place, town in enumerate(here):
            ends = sorted(ring[(place + shift) % len(ring)] for shift in shifts)
            roads[town] = {
                end: least + draws.randrange(spread) + height[end] - height[town] for end in ends
            }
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


def _greedy(roads: _Roads, town: str, goal: str) -> int:
    """The length of the route that always takes the shortest road onward."""
    total = 0
    while town != goal:
        length, town = min((length, end) for end, length in roads[town].items())
        total += length
    return total


FAMILY = Family("paths", _variants)
