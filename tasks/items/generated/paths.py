"""The length of the shortest route in a weighted, directed graph.

The towns lie in hidden layers, so every route is long and many are nearly the shortest. The
versions shorten one road on the best route, which leaves the options too close together for an
estimate to separate them. A flawed argument gets one distance wrong by a few km.
"""

import random
from collections.abc import Iterator
from functools import partial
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
_FIRST_LEVEL_WHERE_GREEDY_FAILS = 3
_RULES = (
    "Towns have two-letter names and are joined by one-way roads. Each line gives a town, then "
    "every town that a road leads to from it, with that road's length in km."
)

_Roads = dict[str, dict[str, int]]
"""Lengths by origin and destination. A town comes before those that it leads to."""


def _variants(rng: random.Random, level: int) -> Iterator[Puzzle]:
    width, depth = _SIZES[level - 1]
    start, goal, *towns = rng.sample(_TOWNS, 2 + width * depth)
    layers = [[start], *(towns[n : n + width] for n in range(0, len(towns), width)), [goal]]
    roads = _draw_roads(rng, layers, spread=4 * level)
    lines = {town: _line(town, roads) for town in sorted(roads)}
    route = _shortest_route(roads, start, goal)
    shortest = sum(roads[here][there] for here, there in route)
    origin, destination = rng.choice(route)
    length = roads[origin][destination]
    ask = f"How many km long is the shortest route from {start} to {goal}?"
    for cut in _CUTS:
        roads = roads | {origin: roads[origin] | {destination: length - cut}}
        if level >= _FIRST_LEVEL_WHERE_GREEDY_FAILS and _greedy(roads, start, goal) <= shortest:
            return
        lines[origin] = _line(origin, roads)
        # No other route gains more than the cut, so the best one stays the best.
        question = "\n".join([_RULES, *lines.values(), ask])
        yield Puzzle(question, str(shortest - cut), partial(_argue, roads, route))


def _draw_roads(rng: random.Random, layers: list[list[str]], spread: int) -> _Roads:
    # Climbs cancel along any route, but hide which roads are good and which one was cut.
    height = {town: rng.randrange(spread) for layer in layers for town in layer}
    least = spread + _CUTS[-1]
    roads: _Roads = {}
    for here, onward in pairwise(layers):
        fan = len(onward) if len(here) == 1 else min(len(onward), _ROADS_FROM_A_TOWN)
        # Shifts of a shuffled layer give every town a way in.
        ring = rng.sample(onward, len(onward))
        shifts = rng.sample(range(len(ring)), fan)
        for place, town in enumerate(here):
            ends = sorted(ring[(place + shift) % len(ring)] for shift in shifts)
            roads[town] = {
                end: least + rng.randrange(spread) + height[end] - height[town] for end in ends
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


def _argue(roads: _Roads, route: list[tuple[str, str]], rng: random.Random, answer: str) -> str:
    (_, goal), *_, (start, _) = route
    error = int(answer) - sum(roads[here][there] for here, there in route)
    # Too long a sum may only make another route the best, but never at the road that was cut.
    # The first road has no sum, so a slip there would be a misquote.
    slips = (*rng.sample(route[:-1], len(route) - 1), route[-1])
    tables = (_arrivals(roads, start, slip, error) for slip in slips)
    arrivals = next(table for table in tables if min(table[goal].values()) == int(answer))
    nearest = {town: min(ways.values()) for town, ways in arrivals.items()}
    direct = ", ".join(f"{town} is {nearest[town]} km away" for town in roads[start])
    lines = [
        f"I worked outward from {start}, keeping the best distance to each town.",
        f"{direct}.",
    ]
    for town, ways in arrivals.items():
        if start not in ways:
            sums = " or ".join(
                f"{nearest[via]} + {roads[via][town]} = {total} via {via}"
                for via, total in ways.items()
            )
            lines.append(f"{town}: {sums}{f', so {nearest[town]}' if len(ways) > 1 else ''}.")
    return "\n".join([*lines, f"That makes {answer} km to {goal}."])


def _arrivals(roads: _Roads, start: str, slip: tuple[str, str], error: int) -> _Roads:
    """The distance to each town by each road into it, with an error on one road."""
    arrivals: _Roads = {}
    for town, onward in roads.items():
        distance = 0 if town == start else min(arrivals[town].values())
        for end, length in onward.items():
            arrivals.setdefault(end, {})[town] = distance + length + error * ((town, end) == slip)
    return arrivals


PATHS = Family("paths", _variants, last_level_argued=5)
