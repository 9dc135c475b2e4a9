"""The finishing order of a race, from clues about gaps.

Each clue is a linear equation in the places. With one clue fewer than runners, independent modulo
2 and so over the rationals too, the places are fixed up to a shift, and only one shift fits. The
versions ask about places up to three apart: no rough ranking separates such neighbours. A flawed
argument sorts one runner into the wrong place, or miscounts. A wrong gap would show as a tie.
"""

import random
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from tasks.items.generated.families._names import draw_names
from tasks.items.generated.families._parity import Equations
from tasks.items.generated.family import Family, Puzzle

# By level: the runners, and the clues that compare two gaps and so cannot be used one at a time.
_RACE_SIZES = (
    *((4, 0), (5, 0), (6, 0), (8, 1), (10, 3), (13, 6)),
    *((17, 10), (23, 16), (33, 26), (48, 41), (74, 67), (120, 113)),
)
_LAST_LEVEL_OF_NEIGHBOURS = 2
_PLACES = 4

_Clue = tuple[int, ...]
"""The places of the two runners of a gap, or of the four of two equal gaps, each ahead first."""


def _ordering(draws: random.Random, level: int) -> Iterator[Puzzle]:
    count, comparisons = _RACE_SIZES[level - 1]
    runners = draw_names(draws, count)
    equations = Equations()
    clues = _comparisons(draws, count, comparisons, equations)
    # A chain through all the runners supplies whatever equations are still missing.
    chain = (
        range(count) if level <= _LAST_LEVEL_OF_NEIGHBOURS else draws.sample(range(count), count)
    )
    for ahead, behind in map(sorted, pairwise(chain)):
        if equations.add(1 << ahead | 1 << behind):
            clues.append((ahead, behind))
    if level > 1:
        draws.shuffle(clues)
    setting = (
        f"{count} runners finished a race, with no ties: {', '.join(sorted(runners))}. "
        f"Place 1 is the winner and place {count} is last."
    )
    if comparisons:
        setting += ' "As far ahead" means ahead by exactly the same number of places.'
    lines = [_describe_clue(clue, runners) for clue in clues]
    best = draws.randint(0, count - _PLACES)
    for index in range(best, best + _PLACES):
        question = "\n".join([setting, *lines, f"Who finished in place {index + 1}?"])
        yield Puzzle(question, runners[index], partial(_argue_ordering, runners, clues, index))


def _comparisons(
    draws: random.Random, count: int, wanted: int, equations: Equations
) -> list[_Clue]:
    clues: list[_Clue] = []
    for _ in range(20 * wanted):
        gap = draws.randint(1, count // 2)
        one, other = draws.sample(range(count - gap), 2)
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
    runners: list[str], clues: list[_Clue], asked: int, draws: random.Random, answer: str
) -> str:
    # A comparison can be used once three of its runners are placed, which not every start allows.
    workings = (_offsets(runners, clues, origin) for clue in clues for origin in clue)
    lines = next(working for working in workings if len(working) == len(runners))
    order, place = list(runners), runners.index(answer)
    miscounts = abs(place - asked) == 1 and draws.random() < 0.3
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
