"""Knights and knaves.

Each statement is an equation modulo 2, and they are independent, so there is exactly one solution
however they are worded. The slip negates one statement. Only two islanders are asked about: the
options are then all four possibilities, and none can be checked without solving the rest.
"""

import random
from collections.abc import Iterator
from itertools import combinations

from tasks.items.generated.families._names import draw_names
from tasks.items.generated.families._parity import Equations
from tasks.items.generated.family import Family, Puzzle

_ISLANDERS = (2, 3, 5, 8, 12, 18, 28, 44, 74, 125, 212, 360)
_LAST_LEVEL_WITH_A_PLAIN_FACT = 3
_CANDIDATES_TO_ASK_ABOUT = 8
_KINDS = ("knight", "knave")
_RULES = (
    "Each islander below is either a knight or a knave. Knights always tell the truth and knaves "
    "always lie. If a statement names two islanders, it compares those two with each other."
)


def _variants(draws: random.Random, level: int) -> Iterator[Puzzle]:
    count = _ISLANDERS[level - 1]
    equations = Equations()
    subjects = []
    for speaker in range(count):
        if (others := _independent_subjects(draws, level, speaker, count, equations)) is None:
            return
        subjects.append(others)
    names = draw_names(draws, count)
    wordings = [_wordings(draws, [names[other] for other in others]) for others in subjects]
    (first, for_first), (second, for_second) = _hardest_pair(draws, count, equations)
    order = draws.sample(range(count), count)
    negated = draws.getrandbits(count)
    for slip in _slips(draws, for_first, for_second):
        version = negated ^ slip
        lines = (f'{names[n]} says: "{wordings[n][version >> n & 1]}."' for n in order)
        first_kind, second_kind = (
            _KINDS[(version & needed).bit_count() % 2] for needed in (for_first, for_second)
        )
        yield Puzzle(
            "\n".join([_RULES, *lines, f"What are {names[first]} and {names[second]}?"]),
            f"{names[first]} is a {first_kind}, {names[second]} is a {second_kind}",
        )


def _independent_subjects(
    draws: random.Random, level: int, speaker: int, count: int, equations: Equations
) -> list[int] | None:
    """Whom a speaker talks about, such that the statement adds something new."""
    for _ in range(40):
        if speaker == 0 and level <= _LAST_LEVEL_WITH_A_PLAIN_FACT:
            how_many = 0
        else:
            how_many = 1 if draws.random() < 2 / count else 2
        others = [n + (n >= speaker) for n in draws.sample(range(count - 1), how_many)]
        if equations.add(sum(1 << person for person in (speaker, *others))):
            return others
    return None


def _wordings(draws: random.Random, subjects: list[str]) -> tuple[str, str]:
    """A statement that makes the knaves among speaker and subjects even, and its negation."""
    match subjects:
        case []:
            small, large = sorted(draws.sample(range(1, 21), 2))
            return f"{large} is greater than {small}", f"{small} is greater than {large}"
        case [one]:
            return f"{one} is a knight", f"{one} is a knave"
        case _:
            both = " and ".join(subjects)
            return f"{both} are the same kind", f"{both} are different kinds"


def _hardest_pair(
    draws: random.Random, count: int, equations: Equations
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Two islanders, with the statements that settle each: many for either, and for comparing."""
    candidates = draws.sample(range(count), min(count, _CANDIDATES_TO_ASK_ABOUT))

    def fewest_needed(pair: tuple[tuple[int, int], tuple[int, int]]) -> int:
        (_, one), (_, other) = pair
        return min(one.bit_count(), other.bit_count(), (one ^ other).bit_count())

    settled = [(person, equations.needed_for(person)) for person in candidates]
    return max(combinations(settled, 2), key=fewest_needed)


def _slips(draws: random.Random, for_first: int, for_second: int) -> list[int]:
    """Masks of statements to negate, which change neither kind, one, the other and both."""
    groups = (for_first & ~for_second, for_second & ~for_first, for_first & for_second)
    slips = [
        1 << draws.choice([n for n in range(group.bit_length()) if group >> n & 1])
        for group in groups
        if group
    ]
    return [0, *slips, slips[0] ^ slips[1]][:4]


FAMILY = Family("logic", _variants)
