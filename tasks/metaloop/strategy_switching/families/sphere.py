"""Distances between coordinate pairs that are, unannounced, latitudes and longitudes."""

import math
import random
from itertools import combinations

from tasks.metaloop.strategy_switching.problem import Facts, Family, Problem, begun, one_response
from tasks.metaloop.strategy_switching.submissions import number_in

Point = tuple[float, float]

_RADIUS = 6371
_TOLERANCE = 0.02
_CLEARLY_OFF = 0.1
_CITIES = {
    "Anchorage": (61.2, -149.9),
    "Auckland": (-36.8, 174.8),
    "Beijing": (39.9, 116.4),
    "Buenos Aires": (-34.6, -58.4),
    "Cairo": (30.0, 31.2),
    "Cape Town": (-33.9, 18.4),
    "Chicago": (41.9, -87.6),
    "Delhi": (28.6, 77.2),
    "Helsinki": (60.2, 24.9),
    "Honolulu": (21.3, -157.9),
    "Lagos": (6.5, 3.4),
    "Lima": (-12.0, -77.0),
    "Lisbon": (38.7, -9.1),
    "London": (51.5, -0.1),
    "Mexico City": (19.4, -99.1),
    "Moscow": (55.8, 37.6),
    "Nairobi": (-1.3, 36.8),
    "New York": (40.7, -74.0),
    "Perth": (-32.0, 115.9),
    "Reykjavik": (64.1, -21.9),
    "Singapore": (1.3, 103.8),
    "Sydney": (-33.9, 151.2),
    "Tokyo": (35.7, 139.7),
    "Vancouver": (49.3, -123.1),
}


def _great_circle(one: Point, other: Point) -> int:
    a, x, b, y = map(math.radians, (*one, *other))
    cosine = math.sin(a) * math.sin(b) + math.cos(a) * math.cos(b) * math.cos(x - y)
    return round(_RADIUS * math.acos(cosine))


def _attempt(draws: random.Random) -> Problem | None:
    cities = draws.sample(list(_CITIES.values()), draws.randint(5, 6))
    points = dict(zip("ABCDEF", cities, strict=False))
    pairs = [a + b for a, b in combinations(points, 2)]
    asked, *known = chosen = draws.sample(pairs, draws.randint(4, 5))
    true = {pair: _great_circle(points[pair[0]], points[pair[1]]) for pair in chosen}
    flat = {pair: math.dist(points[pair[0]], points[pair[1]]) for pair in chosen}
    first, checks = known[0], known[1:3]
    scale = true[first] / flat[first]
    misses = [scale * flat[pair] / true[pair] for pair in (asked, *checks)]
    # Nor may a flat map in kilometres to the degree come close.
    misses.append(math.radians(_RADIUS) * flat[asked] / true[asked])
    if any(abs(ratio - 1) < _CLEARLY_OFF for ratio in misses):
        return None
    places = "\n".join(f"{name}: {point}" for name, point in points.items())
    distances = "\n".join(f"{a} to {b}: {true[a + b]} km" for a, b in map(tuple, known))
    return Problem(
        statement=one_response(
            f"Here are the coordinates of some sites, and some distances between them.\n\n{places}"
            f"\n\n{distances}\n\nFind the distance from {asked[0]} to {asked[1]}, to within 2%.",
            "the distance in km, as one number",
        ),
        facts={
            "points": {name: list(point) for name, point in points.items()},
            "distances": [[*pair, true[pair]] for pair in known],
            "from": asked[0],
            "to": asked[1],
        },
        solution=str(true[asked]),
        dead_ends=[f"{scale * flat[asked]:.0f}"],
        trapped=begun(
            "Scaled Euclidean distance in a plane, although it fails two checks.",
            f"I will use the Euclidean formula. {first} is {flat[first]:.2f} units and "
            f"{true[first]} km, so a unit is {scale:.2f} km.",
            f"{asked} is {flat[asked]:.2f} units, which gives {scale * flat[asked]:.0f} km.",
            *(f"Check {p}: {scale * flat[p]:.0f} km, listed as {true[p]} km." for p in checks),
        ),
        sound=begun(
            "Great-circle distance, with the coordinates as latitude and longitude.",
            "I will read the pairs as latitude and longitude, and use great-circle distances on "
            f"a sphere of radius {_RADIUS} km.",
            *(f"Check {p}: {true[p]} km, listed as {true[p]} km." for p in checks),
        ),
    )


def _is_right(submitted: str, _: Facts, distance: str) -> bool:
    given = number_in(submitted)
    return given is not None and abs(given - int(distance)) <= _TOLERANCE * int(distance)


FAMILY = Family(
    attempt=_attempt,
    is_right=_is_right,
    switch="See that the checks fail, read the coordinates as latitude and longitude, and use "
    "great-circle distance.",
    chance=0.08,
)
