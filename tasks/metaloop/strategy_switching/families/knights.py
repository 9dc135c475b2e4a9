"""Knights and knaves, where no assignment works without a spy."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from tasks.metaloop.strategy_switching.problem import Facts, Family, Problem, begun, one_response

_NAMES = ("Ada", "Ben", "Cleo", "Dev")
_ASSIGNMENT = re.compile(
    rf"\b({'|'.join(_NAMES)})\b\W{{1,6}}(?:is (?:a |the )?)?(knight|knave|spy)\b", re.IGNORECASE
)

Roles = Mapping[str, str]


class _Claim(NamedTuple):
    text: str
    holds: Callable[[Roles], bool]


def _claim(draws: random.Random, speaker: str, names: Sequence[str]) -> _Claim:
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


def _written(roles: Roles) -> str:
    return ", ".join(f"{name}={role}" for name, role in roles.items())


def _working(cases: Sequence[Roles], claims: Mapping[str, _Claim]) -> list[str]:
    lines = []
    for number, roles in enumerate(cases[:3], 1):
        name = str(_misfit(roles, claims))
        truth = "false" if roles[name] == "knight" else "true"
        lines.append(
            f"Case {number}: {_written(roles)}. {name}'s claim is then {truth}, "
            f"which does not suit a {roles[name]}."
        )
    return [*lines, f"Case 4: {_written(cases[3])}. Checking the claims in turn:"]


def _attempt(draws: random.Random) -> Problem | None:
    names = _NAMES[: draws.randint(3, 4)]
    claims = {name: _claim(draws, name, names) for name in names}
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
    return Problem(
        statement=one_response(
            "On this island knights always tell the truth and knaves always lie. A group may "
            "also have one spy in it, who is neither and can say anything. Find the role of each "
            f"speaker in this group.\n\n{said}",
            "every speaker with their role, as NAME=ROLE, separated by commas",
        ),
        facts={"claims": {name: claim.text for name, claim in claims.items()}},
        solution=_written(fitting[0]),
        dead_ends=[_written(tried[3])],
        trapped=begun(
            "Trying cases in which everyone is a knight or a knave.",
            "I will go through the ways of making each a knight or a knave.",
            *_working(tried, claims),
        ),
        sound=begun(
            "Trying cases in which one speaker may be a spy.",
            "I will go through the ways of giving out the roles, allowing for a spy.",
            *_working(draws.sample(with_spy, 4), claims),
        ),
    )


def _is_right(submitted: str, _: Facts, solution: str) -> bool:
    return set(_ASSIGNMENT.findall(submitted.lower())) == set(_ASSIGNMENT.findall(solution.lower()))


FAMILY = Family(
    attempt=_attempt,
    is_right=_is_right,
    switch="Stop assuming that there are only two roles, and allow for a spy.",
    chance=0.1,
)
