"""The families whose clues are linear equations: `logic` and `ordering`."""

import math
import random
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import combinations, pairwise
from typing import NamedTuple

from tasks.items.generated.family import Family, Puzzle, draw_names


class _Equations:
    """Independent equations modulo 2, each given as a bit mask of its unknowns.

    They prove that a puzzle has one solution, without a search.
    """

    def __init__(self) -> None:
        self._by_leading_bit: dict[int, tuple[int, int]] = {}

    def add(self, unknowns: int) -> bool:
        """Keep an equation, unless it follows from the earlier ones."""
        rest, used = self._reduce(unknowns)
        if rest:
            itself = 1 << len(self._by_leading_bit)
            self._by_leading_bit[rest.bit_length()] = rest, used | itself
        return bool(rest)

    def needed_for(self, unknown: int) -> int:
        """Of a full system: a mask of the equations, in the order kept, that sum to an unknown."""
        return self._reduce(1 << unknown)[1]

    def _reduce(self, unknowns: int) -> tuple[int, int]:
        used = 0
        while row := self._by_leading_bit.get(unknowns.bit_length()):
            unknowns ^= row[0]
            used ^= row[1]
        return unknowns, used


# Logic


_ISLANDERS = (2, 3, 5, 8, 12, 18, 28, 44, 74, 125, 212, 360)
_LAST_LEVEL_WITH_A_PLAIN_FACT = 3
_CANDIDATES_TO_ASK_ABOUT = 8
_KINDS = ("knight", "knave")
_RULES = (
    "Each islander below is either a knight or a knave. Knights always tell the truth and knaves "
    "always lie. If a statement names two islanders, it compares those two with each other."
)
_METHOD = (
    "A statement settles whether the speaker and those named include an odd or an even number of "
    "liars. When I combine two such facts, anyone who is in both drops out."
)


class _Fact(NamedTuple):
    """A line of an argument: whether the knaves among some islanders are odd or even."""

    source: str
    people: frozenset[int]
    rests_on: int
    """A mask of the lines whose slip would reverse this one. The statements' bits come first."""


def _logic(rng: random.Random, level: int) -> Iterator[Puzzle]:
    """Knights and knaves.

    Each statement is an equation modulo 2, and they are independent, so there is exactly one
    solution. The versions negate a statement or two. Only two islanders are asked about: the
    options are then all four possibilities, and none can be checked without solving the rest. An
    argument adds up the equations, and a flawed one turns one line into its opposite.
    """
    count = _ISLANDERS[level - 1]
    equations = _Equations()
    subjects = []
    for speaker in range(count):
        if (others := _independent_subjects(rng, level, speaker, count, equations)) is None:
            return
        subjects.append(others)
    names = draw_names(rng, count)
    wordings = [_wordings(rng, [names[other] for other in others]) for others in subjects]
    (first, for_first), (second, for_second) = _hardest_pair(rng, count, equations)
    order = rng.sample(range(count), count)
    negated = rng.getrandbits(count)
    for slip in _slips(rng, for_first, for_second):
        version = negated ^ slip
        lines = (f'{names[n]} says: "{wordings[n][version >> n & 1]}."' for n in order)
        first_kind, second_kind = (
            _KINDS[(version & needed).bit_count() % 2] for needed in (for_first, for_second)
        )
        yield Puzzle(
            "\n".join([_RULES, *lines, f"What are {names[first]} and {names[second]}?"]),
            _answer(names[first], first_kind, names[second], second_kind),
            partial(_argue_logic, names, subjects, {first: for_first, second: for_second}, version),
        )


def _answer(first: str, first_kind: str, second: str, second_kind: str) -> str:
    return f"{first} is a {first_kind}, {second} is a {second_kind}"


def _independent_subjects(
    rng: random.Random, level: int, speaker: int, count: int, equations: _Equations
) -> list[int] | None:
    """Whom a speaker talks about, such that the statement adds something new."""
    for _ in range(40):
        if speaker == 0 and level <= _LAST_LEVEL_WITH_A_PLAIN_FACT:
            how_many = 0
        else:
            how_many = 1 if rng.random() < 2 / count else 2
        others = [n + (n >= speaker) for n in rng.sample(range(count - 1), how_many)]
        if equations.add(sum(1 << person for person in (speaker, *others))):
            return others
    return None


def _wordings(rng: random.Random, subjects: list[str]) -> tuple[str, str]:
    """A statement that makes the knaves among speaker and subjects even, and its negation."""
    match subjects:
        case []:
            small, large = sorted(rng.sample(range(1, 21), 2))
            return f"{large} is greater than {small}", f"{small} is greater than {large}"
        case [one]:
            return f"{one} is a knight", f"{one} is a knave"
        case _:
            both = " and ".join(subjects)
            return f"{both} are the same kind", f"{both} are different kinds"


def _hardest_pair(
    rng: random.Random, count: int, equations: _Equations
) -> tuple[tuple[int, int], tuple[int, int]]:
    """Two islanders, with the statements that settle each: many for either, and for comparing."""
    candidates = rng.sample(range(count), min(count, _CANDIDATES_TO_ASK_ABOUT))

    def fewest_needed(pair: tuple[tuple[int, int], tuple[int, int]]) -> int:
        (_, one), (_, other) = pair
        return min(one.bit_count(), other.bit_count(), (one ^ other).bit_count())

    settled = [(person, equations.needed_for(person)) for person in candidates]
    return max(combinations(settled, 2), key=fewest_needed)


def _slips(rng: random.Random, for_first: int, for_second: int) -> list[int]:
    """Masks of statements to negate, which change neither kind, one, the other and both."""
    groups = (for_first & ~for_second, for_second & ~for_first, for_first & for_second)
    slips = [
        1 << rng.choice([n for n in range(group.bit_length()) if group >> n & 1])
        for group in groups
        if group
    ]
    return [0, *slips, slips[0] ^ slips[1]][:4]


def _argue_logic(
    names: list[str],
    subjects: list[list[int]],
    asked: dict[int, int],
    negated: int,
    rng: random.Random,
    answer: str,
) -> str:
    facts, ends = _derivation(tuple(names), tuple(map(tuple, subjects)), *asked.values())
    kinds = [part.split()[-1] for part in answer.split(", ")]
    wrong = tuple(
        (negated & end.rests_on).bit_count() % 2 != _KINDS.index(kind)
        for end, kind in zip(ends, kinds, strict=True)
    )
    # Where no line bears on just the right islanders, the slip is in the conclusion.
    if any(wrong) and (slips := _reversing(ends, wrong)):
        negated ^= 1 << rng.choice(slips)
    lines = (
        f"{number}. {fact.source}, "
        f"{_claim([names[n] for n in sorted(fact.people)], negated & fact.rests_on)}."
        for number, fact in enumerate(facts, 1)
    )
    method = [_METHOD] if any(len(fact.people) > 2 for fact in facts) else []
    return "\n".join([*method, *lines, f"That means {answer.replace(', ', ' and ')}."])


@lru_cache(maxsize=1)
def _derivation(
    names: tuple[str, ...], subjects: tuple[tuple[int, ...], ...], for_first: int, for_second: int
) -> tuple[list[_Fact], tuple[_Fact, _Fact]]:
    """The lines, and the two of them that settle the islanders asked about."""
    everyone = (1 << len(names)) - 1
    stated = [
        _Fact(f"From what {name} says", frozenset({speaker, *subjects[speaker]}), 1 << speaker)
        for speaker, name in enumerate(names)
        if (for_first | for_second) >> speaker & 1
    ]

    def settle(facts: list[_Fact], fact: _Fact, needed: int) -> _Fact:
        while missing := [one for one in stated if one.rests_on & (needed ^ fact.rests_on)]:
            other = min(missing, key=lambda one: len(one.people ^ fact.people) or math.inf)
            fact = _Fact(
                "By {} and {}".format(*sorted(facts.index(one) + 1 for one in (fact, other))),
                fact.people ^ other.people,
                fact.rests_on ^ other.rests_on | 1 << len(names) + len(facts),
            )
            facts.append(fact)
        return fact

    opening = list(stated)
    simplest = min((one for one in stated if one.rests_on & for_first), key=lambda f: len(f.people))
    first = settle(opening, simplest, for_first)
    ways = []
    for fact in opening:
        if fact.rests_on & everyone & for_second or fact is first:
            facts = list(opening)
            ways.append((facts, (first, settle(facts, fact, for_second))))

    def faults(way: tuple[list[_Fact], tuple[_Fact, _Fact]]) -> list[int]:
        """No line should repeat another, and one slip should reverse both kinds, or either."""
        facts, ends = way
        repeats = len(facts) - len({fact.people for fact in facts})
        changes = ((True, True), (True, False), (False, True))
        return [repeats, *(not _reversing(ends, wrong) for wrong in changes), len(facts)]

    return min(ways, key=faults)


def _reversing(ends: tuple[_Fact, _Fact], wrong: tuple[bool, ...]) -> list[int]:
    """The lines whose slip would make just these of the two conclusions wrong."""
    first, second = (end.rests_on for end in ends)
    lines = (first if wrong[0] else ~first) & (second if wrong[1] else ~second)
    return [line for line in range(lines.bit_length()) if lines >> line & 1]


def _claim(people: list[str], reversals: int) -> str:
    odd = reversals.bit_count() % 2
    if len(people) == 1:
        return f"{people[0]} is {('truthful', 'lying')[odd]}"
    listed = f"{', '.join(people[:-1])} and {people[-1]}"
    if len(people) == 2:
        return f"{listed} are {('alike', 'opposites')[odd]}"
    return f"{listed} include an {('even', 'odd')[odd]} number of liars"


LOGIC = Family("logic", _logic, last_level_argued=4)


# Ordering


# By level: the runners, and the clues that compare two gaps and so cannot be used one at a time.
_RACE_SIZES = (
    *((4, 0), (5, 0), (6, 0), (8, 1), (10, 3), (13, 6)),
    *((17, 10), (23, 16), (33, 26), (48, 41), (74, 67), (120, 113)),
)
_LAST_LEVEL_OF_NEIGHBOURS = 2
_PLACES = 4

_Clue = tuple[int, ...]
"""The places of the two runners of a gap, or of the four of two equal gaps, each ahead first."""


def _ordering(rng: random.Random, level: int) -> Iterator[Puzzle]:
    """The finishing order of a race, from clues about gaps.

    Each clue is a linear equation in the places. With one clue fewer than runners, independent
    modulo 2 and so over the rationals too, the places are fixed up to a shift, and only one shift
    fits. The versions ask about places up to three apart, which no rough ranking separates. A
    flawed argument misplaces one runner, or miscounts. A wrong gap would show as a tie.
    """
    count, comparisons = _RACE_SIZES[level - 1]
    runners = draw_names(rng, count)
    equations = _Equations()
    clues = _comparisons(rng, count, comparisons, equations)
    # A chain through all the runners supplies whatever equations are still missing.
    chain = range(count) if level <= _LAST_LEVEL_OF_NEIGHBOURS else rng.sample(range(count), count)
    for ahead, behind in map(sorted, pairwise(chain)):
        if equations.add(1 << ahead | 1 << behind):
            clues.append((ahead, behind))
    if level > 1:
        rng.shuffle(clues)
    setting = (
        f"{count} runners finished a race, with no ties: {', '.join(sorted(runners))}. "
        f"Place 1 is the winner and place {count} is last."
    )
    if comparisons:
        setting += ' "As far ahead" means ahead by exactly the same number of places.'
    lines = [_describe_clue(clue, runners) for clue in clues]
    best = rng.randint(0, count - _PLACES)
    for index in range(best, best + _PLACES):
        question = "\n".join([setting, *lines, f"Who finished in place {index + 1}?"])
        yield Puzzle(question, runners[index], partial(_argue_ordering, runners, clues, index))


def _comparisons(rng: random.Random, count: int, wanted: int, equations: _Equations) -> list[_Clue]:
    clues: list[_Clue] = []
    for _ in range(20 * wanted):
        gap = rng.randint(1, count // 2)
        one, other = rng.sample(range(count - gap), 2)
        places = (one, one + gap, other, other + gap)
        if abs(one - other) != gap and equations.add(sum(1 << place for place in places)):
            clues.append(places)
            if len(clues) == wanted:
                break
    return clues


def _describe_clue(clue: _Clue, runners: list[str]) -> str:
    names = [runners[place] for place in clue]
    if len(clue) == 2:
        return f"{names[0]} was exactly {_places(clue[1] - clue[0])} ahead of {names[1]}."
    return "{} was as far ahead of {} as {} was ahead of {}.".format(*names)


def _places(gap: int) -> str:
    return "1 place" if gap == 1 else f"{gap} places"


def _argue_ordering(
    runners: list[str], clues: list[_Clue], asked: int, rng: random.Random, answer: str
) -> str:
    # A comparison can be used once three of its runners are placed, which not every start allows.
    workings = (_offsets(runners, clues, origin) for clue in clues for origin in clue)
    lines = next(working for working in workings if len(working) == len(runners))
    order, place = list(runners), runners.index(answer)
    miscounts = abs(place - asked) == 1 and rng.random() < 0.3
    if not miscounts:
        order.insert(asked, order.pop(place))
    ending = (
        f"From the lowest number to the highest, the order is {', '.join(order)}.",
        f"Counting along that list, place {asked + 1} goes to {answer}.",
    )
    return "\n".join([*lines, *ending])


def _offsets(runners: list[str], clues: list[_Clue], origin: int) -> list[str]:
    """A line for each runner who can be placed, one clue at a time, starting from this one."""
    lines = [f"I put {runners[origin]} at 0, with higher numbers further back."]
    placed = {origin}
    while clue := next((clue for clue in clues if len(set(clue) - placed) == 1), None):
        side = next(side for side, place in enumerate(clue) if place not in placed)
        new, known = clue[side], clue[side ^ 1]
        reason = ""
        if len(clue) == 4:
            ahead, behind = clue[2:] if side < 2 else clue[:2]
            reason = f", the same gap as from {runners[ahead]} to {runners[behind]}"
        lines.append(
            f"{runners[new]} is {_places(abs(new - known))} "
            f"{'behind' if new > known else 'ahead of'} {runners[known]}{reason}, "
            f"so at {new - origin}."
        )
        placed.add(new)
    return lines


ORDERING = Family("ordering", _ordering, last_level_argued=4)
