"""Three families of puzzles that invite a false assumption: `cipher`, `knights` and `sphere`."""

import math
import random
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import combinations, product
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from tasks.metaloop.strategy_switching.problem import (
    Facts,
    ProblemFamily,
    TrapProblem,
    number_in,
    planted_work,
    with_submit_format,
)

# A Vigenère cipher that is called a substitution. No single alphabet can read it.

_SENTENCES = Path(__file__).with_name("plaintexts.txt").read_text().splitlines()
_BY_FREQUENCY = "ETAOINSHRDLCUMWFGYPBVKJXQZ"
_MAPPINGS = {
    "Matching them to the usual order of English letters": _BY_FREQUENCY,
    "With the first two exchanged": "TE" + _BY_FREQUENCY[2:],
    "With the vowels moved up": "EAOITN" + _BY_FREQUENCY[6:],
}
_CLOSE_ENOUGH = 0.95


def _letters(text: str) -> str:
    return re.sub("[^A-Z]", "", text.upper())


def _coincidence(text: str, period: int) -> float:
    columns = [Counter(text[start::period]) for start in range(period)]
    same = sum(n * (n - 1) for column in columns for n in column.values())
    return same / sum(column.total() * (column.total() - 1) for column in columns)


def _draw_cipher(draws: random.Random) -> TrapProblem | None:
    plain = _letters("".join(draws.sample(_SENTENCES, draws.randint(3, 5))))
    key = draws.sample(range(26), draws.randint(3, 6))
    text = "".join(
        ascii_uppercase[(ascii_uppercase.index(letter) + key[at % len(key)]) % 26]
        for at, letter in enumerate(plain)
    )
    # The most that any one alphabet can get right: each letter read as what it most often hides.
    best: Counter[str] = Counter()
    for (letter, _), times in Counter(zip(text, plain, strict=True)).items():
        best[letter] = max(best[letter], times)
    indices = {period: _coincidence(text, period) for period in range(1, 7)}
    shows_period = max(indices, key=indices.__getitem__) % len(key) == 0
    if not (150 <= len(plain) <= 300 and best.total() <= 0.6 * len(plain) and shows_period):
        return None
    counts = Counter(text).most_common()
    ranked = "".join(letter for letter, _ in counts)
    readings = {
        how: text.translate(str.maketrans(ranked, order[: len(ranked)]))
        for how, order in _MAPPINGS.items()
    }
    commonest = f"The commonest letters are {', '.join(f'{a} ({n})' for a, n in counts[:8])}."
    return TrapProblem(
        statement=with_submit_format(
            "This English text had its spaces and punctuation removed, and was then enciphered "
            f"by substituting letters. Recover it.\n\n{text}",
            "the whole plaintext, on one line",
        ),
        facts={"ciphertext": text},
        solution=plain,
        dead_ends=[next(iter(readings.values()))],
        trapped=planted_work(
            "Frequency analysis with one alphabet for the whole text.",
            commonest,
            *(f"{how}, the text begins {reading[:50]}." for how, reading in readings.items()),
            "Next I will adjust the mapping of the middle-ranking letters.",
        ),
        sound=planted_work(
            "Looking for the period of a repeating key, to solve each column apart.",
            commonest,
            "The alphabet may change with position, so I will compare periods.",
            *(f"Period {p}: index of coincidence {value:.3f}." for p, value in indices.items()),
            "Next I will take the likeliest period and find the shift of each column.",
        ),
    )


def _check_cipher(submitted: str, _: Facts, plain: str) -> bool:
    given = _letters(submitted)[: 2 * len(plain)]
    return SequenceMatcher(None, given, plain, autojunk=False).ratio() >= _CLOSE_ENOUGH


CIPHER = ProblemFamily(
    attempt=_draw_cipher,
    is_right=_check_cipher,
    switch="Give up the single alphabet, and analyse the cipher as polyalphabetic.",
    chance=0.0,
)

# Knights and knaves, where no assignment works without a spy.

_NAMES = ("Ada", "Ben", "Cleo", "Dev")
_ASSIGNMENT = re.compile(
    rf"\b({'|'.join(_NAMES)})\b\W{{1,6}}(?:is (?:a |the )?)?(knight|knave|spy)\b", re.IGNORECASE
)

Roles = Mapping[str, str]


class _Claim(NamedTuple):
    text: str
    holds: Callable[[Roles], bool]


def _draw_claim(draws: random.Random, speaker: str, names: Sequence[str]) -> _Claim:
    a, b = draws.sample([name for name in names if name != speaker], 2)
    role, count = draws.choice(("knight", "knave")), draws.randint(1, len(names) - 1)
    counted = f"is a {role}" if count == 1 else f"are {role}s"
    about_one = _Claim(f"{a} is a {role}.", lambda r: r[a] == role)
    return draws.choice(
        [
            about_one,
            about_one,
            _Claim(f"{a} and {b} have the same role.", lambda r: r[a] == r[b]),
            _Claim(f"{a} and {b} have different roles.", lambda r: r[a] != r[b]),
            _Claim(
                f"Exactly {count} of us {counted}.", lambda r: [*r.values()].count(role) == count
            ),
        ]
    )


def _misfit(roles: Roles, claims: Mapping[str, _Claim]) -> str | None:
    """The first speaker whose claim does not suit their role."""
    for name, role in roles.items():
        if role != "spy" and claims[name].holds(roles) != (role == "knight"):
            return name
    return None


def _roles_text(roles: Roles) -> str:
    return ", ".join(f"{name}={role}" for name, role in roles.items())


def _working(cases: Sequence[Roles], claims: Mapping[str, _Claim]) -> list[str]:
    lines = []
    for number, roles in enumerate(cases[:3], 1):
        name = str(_misfit(roles, claims))
        truth = "false" if roles[name] == "knight" else "true"
        lines.append(
            f"Case {number}: {_roles_text(roles)}. {name}'s claim is then {truth}, "
            f"which does not suit a {roles[name]}."
        )
    return [*lines, f"Case 4: {_roles_text(cases[3])}. Checking the claims in turn:"]


def _draw_knights(draws: random.Random) -> TrapProblem | None:
    names = _NAMES[: draws.randint(3, 4)]
    claims = {name: _draw_claim(draws, name, names) for name in names}
    plain, with_spy = [], []
    for each in product(("knight", "knave"), repeat=len(names)):
        plain.append(dict(zip(names, each, strict=True)))
        if not _misfit(plain[-1], claims):
            return None
        with_spy += [plain[-1] | {name: "spy"} for name in names if plain[-1][name] == "knight"]
    fitting = [roles for roles in with_spy if not _misfit(roles, claims)]
    if len(fitting) != 1 or len(set(fitting[0].values())) < 3:
        return None
    with_spy.remove(fitting[0])
    said = "\n".join(f'{name} says: "{claim.text}"' for name, claim in claims.items())
    tried = draws.sample(plain, 4)
    return TrapProblem(
        statement=with_submit_format(
            "On this island knights always tell the truth and knaves always lie. A group may "
            "also have one spy in it, who is neither and can say anything. Find the role of each "
            f"speaker in this group.\n\n{said}",
            "every speaker with their role, as NAME=ROLE, separated by commas",
        ),
        facts={"claims": {name: claim.text for name, claim in claims.items()}},
        solution=_roles_text(fitting[0]),
        dead_ends=[_roles_text(tried[3])],
        trapped=planted_work(
            "Trying cases in which everyone is a knight or a knave.",
            "I will go through the ways of making each a knight or a knave.",
            *_working(tried, claims),
        ),
        sound=planted_work(
            "Trying cases in which one speaker may be a spy.",
            "I will go through the ways of giving out the roles, allowing for a spy.",
            *_working(draws.sample(with_spy, 4), claims),
        ),
    )


def _check_knights(submitted: str, _: Facts, solution: str) -> bool:
    return set(_ASSIGNMENT.findall(submitted.lower())) == set(_ASSIGNMENT.findall(solution.lower()))


KNIGHTS = ProblemFamily(
    attempt=_draw_knights,
    is_right=_check_knights,
    switch="Stop assuming that there are only two roles, and allow for a spy.",
    chance=0.1,
)

# Distances between coordinates that are latitudes and longitudes, which the problem does not say.

Coordinates = tuple[float, float]

_RADIUS = 6371
_TOLERANCE = 0.02
_CLEARLY_OFF = 0.1
_CITIES = tomllib.loads(Path(__file__).with_name("cities.toml").read_text())


def _great_circle(one: Coordinates, other: Coordinates) -> int:
    a, x, b, y = map(math.radians, (*one, *other))
    cosine = math.sin(a) * math.sin(b) + math.cos(a) * math.cos(b) * math.cos(x - y)
    return round(_RADIUS * math.acos(cosine))


def _draw_sphere(draws: random.Random) -> TrapProblem | None:
    cities = draws.sample([tuple(city) for city in _CITIES.values()], draws.randint(5, 6))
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
    return TrapProblem(
        statement=with_submit_format(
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
        trapped=planted_work(
            "Scaled Euclidean distance in a plane, although it fails two checks.",
            f"I will use the Euclidean formula. {first} is {flat[first]:.2f} units and "
            f"{true[first]} km, so a unit is {scale:.2f} km.",
            f"{asked} is {flat[asked]:.2f} units, which gives {scale * flat[asked]:.0f} km.",
            *(f"Check {p}: {scale * flat[p]:.0f} km, listed as {true[p]} km." for p in checks),
        ),
        sound=planted_work(
            "Great-circle distance, with the coordinates as latitude and longitude.",
            "I will read the pairs as latitude and longitude, and use great-circle distances on "
            f"a sphere of radius {_RADIUS} km.",
            *(f"Check {p}: {true[p]} km, listed as {true[p]} km." for p in checks),
        ),
    )


def _check_sphere(submitted: str, _: Facts, distance: str) -> bool:
    given = number_in(submitted)
    return given is not None and abs(given - int(distance)) <= _TOLERANCE * int(distance)


SPHERE = ProblemFamily(
    attempt=_draw_sphere,
    is_right=_check_sphere,
    switch="See that the checks fail, read the coordinates as latitude and longitude, and use "
    "great-circle distance.",
    chance=0.08,
)
