"""The finishing order of a race, from clues about gaps.

Each clue is a linear equation in the places. With one clue fewer than runners, independent modulo
2 and so over the rationals too, the places are fixed up to a shift, and only one shift fits. The
slip is a place that is off by up to three: no rough ranking separates such neighbours.
"""

import random
from collections.abc import Iterator
from itertools import pairwise

from tasks.items.generated.families._names import draw_names
from tasks.items.generated.families._parity import Equations
from tasks.items.generated.family import Family, Puzzle

# By level: the runners, and the clues that compare two gaps and so cannot be used one at a time.
_SIZES = (
    *((4, 0), (5, 0), (6, 0), (8, 1), (10, 3), (13, 6)),
    *((17, 10), (23, 16), (33, 26), (48, 41), (74, 67), (120, 113)),
)
_LAST_LEVEL_OF_NEIGHBOURS = 2
_PLACES = 4


def _variants(draws: random.Random, level: int) -> Iterator[Puzzle]:
    count, comparisons = _SIZES[level - 1]
    runners = draw_names(draws, count)
    equations = Equations()
    clues = _comparisons(draws, runners, comparisons, equations)
    # A chain through all the runners supplies whatever equations are still missing.
    chain = (
        range(count) if level <= _LAST_LEVEL_OF_NEIGHBOURS else draws.sample(range(count), count)
    )
    for ahead, behind in map(sorted, pairwise(chain)):
        if equations.add(1 << ahead | 1 << behind):
            gap = "1 place" if behind - ahead == 1 else f"{behind - ahead} places"
            clues.append(f"{runners[ahead]} was exactly {gap} ahead of {runners[behind]}.")
    if level > 1:
        draws.shuffle(clues)
    setting = (
        f"{count} runners finished a race, with no ties: {', '.join(sorted(runners))}. "
        f"Place 1 is the winner and place {count} is last."
    )
    if comparisons:
        setting += ' "As far ahead" means ahead by exactly the same number of places.'
    best = draws.randint(0, count - _PLACES)
    for index in range(best, best + _PLACES):
        question = "\n".join([setting, *clues, f"Who finished in place {index + 1}?"])
        yield Puzzle(question, runners[index])


def _comparisons(
    draws: random.Random, runners: list[str], wanted: int, equations: Equations
) -> list[str]:
    clues: list[str] = []
    for _ in range(20 * wanted):
        gap = draws.randint(1, len(runners) // 2)
        one, other = draws.sample(range(len(runners) - gap), 2)
        places = (one, one + gap, other, other + gap)
        if abs(one - other) != gap and equations.add(sum(1 << place for place in places)):
            names = (runners[place] for place in places)
            clues.append("{} was as far ahead of {} as {} was ahead of {}.".format(*names))
            if len(clues) == wanted:
                break
    return clues


FAMILY = Family("ordering", _variants)
