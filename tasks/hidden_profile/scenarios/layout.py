"""Which facts of a generated scenario count for and against which option, before any wording.

All that one member can see is drawn without regard to the key. The key is settled last, by pairs
of private facts that no member holds together: one links an option to something, such as a port,
and the other gives that thing's state. So a hand says nothing about the key.

Options are numbered by their rank on the shared facts.
"""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import NamedTuple

OPTIONS = 4
CRITERIA = 4
"""On which a single fact decides."""
LINKED_CRITERIA = 2
_SHARED, _PRIVATE = 11, 4
_MOST_ALIKE = 3
"""A criterion has this many texts for an option, and this many against."""
_MARGIN = 2
"""Of the favourite on the shared facts, and of the key on all. One miscount changes neither."""


class Finding(NamedTuple):
    option: int
    criterion: int
    sign: int


class Linked(NamedTuple):
    is_requirement: bool
    passing: tuple[int, ...]


class Layout(NamedTuple):
    shared: list[Finding]
    private: list[Finding]
    """One with the option and criterion of a shared finding overturns it."""
    linked: Sequence[Linked]


def draw_layout(key: int, draws: random.Random) -> Layout:
    requirements = draws.randint(0, LINKED_CRITERIA)
    while True:
        shared = _shared(draws)
        private = _private(shared, draws)
        totals = _totals({(f.option, f.criterion): f for f in shared + private}.values())
        if not private or totals[0] <= max(totals[1:]):
            continue
        choices = [
            [Linked(n < requirements, each) for each in combinations(range(OPTIONS), passes)]
            for n, passes in enumerate(draws.choices((1, 2), (1, 2), k=LINKED_CRITERIA))
        ]
        winners = {linked: _winner(totals, linked) for linked in product(*choices)}
        # To keep a draw only because it suits this key would make it a hint.
        if set(winners.values()) >= set(range(OPTIONS)):
            fitting = [linked for linked in winners if winners[linked] == key]
            # Where a rival can pass every link too, it does, and the other facts must be weighed.
            close = [linked for linked in fitting if len({each.passing for each in linked}) == 1]
            return Layout(shared, private, draws.choice(close or fitting))


def _shared(draws: random.Random) -> list[Finding]:
    """With no ties, and a clear favourite."""
    cells = list(product(range(OPTIONS), range(CRITERIA)))
    while True:
        found = [(*cell, draws.choice((1, -1))) for cell in draws.sample(cells, _SHARED)]
        totals = _totals(found)
        levels = sorted(set(totals), reverse=True)
        is_clear = len(levels) == OPTIONS and levels[0] - levels[1] >= _MARGIN
        if is_clear and len({option for option, _, _ in found}) == OPTIONS:
            return [Finding(levels.index(totals[option]), *rest) for option, *rest in found]


def _private(shared: list[Finding], draws: random.Random) -> list[Finding]:
    """Each narrows the favourite's lead, so if it survives all, it survives any hand.

    Empty if the material would not suffice.
    """
    cells = product(range(OPTIONS), range(CRITERIA))
    wanted = [Finding(option, criterion, 1 if option else -1) for option, criterion in cells]
    found = draws.sample([each for each in wanted if each not in shared], _PRIVATE)
    later = [each for each in found if each._replace(sign=-each.sign) in shared]
    alike = Counter((f.criterion, f.sign) for f in shared + found if f not in later)
    kinds = {(f.criterion, f.sign) for f in later}
    fits = max(alike.values()) <= _MOST_ALIKE and len(kinds) == len(later) <= _PRIVATE // 2
    return found if fits else []


def _totals(findings: Iterable[tuple[int, int, int]]) -> list[int]:
    totals = [0] * OPTIONS
    for option, _, sign in findings:
        totals[option] += sign
    return totals


def _winner(totals: Sequence[int], linked: Sequence[Linked]) -> int | None:
    scores: list[float] = list(totals)
    for (is_requirement, passing), option in product(linked, range(OPTIONS)):
        gain, loss = (0, -math.inf) if is_requirement else (1, -1)
        scores[option] += gain if option in passing else loss
    best, second, *_ = sorted(scores, reverse=True)
    winner = scores.index(best)
    # A failed link reads as grave, so a sensible reader would not pick an option that has one.
    is_sound = all(winner in each.passing for each in linked)
    return winner if is_sound and best - second >= _MARGIN else None
