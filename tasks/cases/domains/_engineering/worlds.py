"""Independent unknowns, and exact probabilities over every combination of their values."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, product
from math import prod
from operator import itemgetter

CERTAIN = 1_000_000
"""Probabilities are whole millionths, which is exact for three unknowns with odds in percent."""

_SPLITS = {
    2: ((10, 90), (20, 80), (25, 75), (30, 70), (30, 70), (35, 65), (40, 60)),
    3: ((10, 20, 70), (10, 30, 60), (20, 20, 60), (15, 25, 60), (30, 30, 40), (25, 35, 40)),
}
_WINDOW = 5


@dataclass(frozen=True)
class Odds:
    values: tuple[int, ...]
    percents: tuple[int, ...]

    @property
    def likeliest(self) -> int:
        return self.values[self.percents.index(max(self.percents))]

    def sample(self, draws: random.Random) -> int:
        return draws.choices(self.values, self.percents)[0]


def draw_window(draws: random.Random, ladder: Sequence[int]) -> Sequence[int]:
    """A few neighbouring values of a long ladder, so that a value alone is neither high nor low."""
    start = draws.randrange(len(ladder) - _WINDOW + 1)
    return ladder[start : start + _WINDOW]


def draw_odds(draws: random.Random, window: Sequence[int], count: int | None = None) -> Odds:
    count = count or draws.choice((2, 2, 3))
    percents = (100,) if count == 1 else draws.sample(draws.choice(_SPLITS[count]), count)
    return Odds(tuple(sorted(draws.sample(window, count))), tuple(percents))


@dataclass(frozen=True)
class Cells:
    worlds: Sequence[tuple[int, ...]]
    """One from each group."""
    masks: Sequence[int]

    def event(self, outcomes: Iterable[bool]) -> int:
        return sum(compress(self.masks, outcomes))


class Worlds:
    """An event is a bit mask of the worlds in which it happens."""

    def __init__(self, unknowns: Sequence[Odds]) -> None:
        self.unknowns = unknowns
        self.values = list(product(*(odds.values for odds in unknowns)))
        self._weights = [prod(each) for each in product(*(odds.percents for odds in unknowns))]
        self._weight_of: dict[int, int] = {}
        self._cells: dict[tuple[int, ...], Cells] = {}
        self.everywhere = (1 << len(self.values)) - 1

    def cells(self, unknowns: Sequence[int]) -> Cells:
        """The worlds grouped by some of the unknowns, for work that ignores the others."""
        key = tuple(unknowns)
        if key not in self._cells:
            groups: dict[object, list[int]] = {}
            for index, values in enumerate(map(itemgetter(*key), self.values)):
                groups.setdefault(values, []).append(index)
            self._cells[key] = Cells(
                [self.values[group[0]] for group in groups.values()],
                [sum([1 << index for index in group]) for group in groups.values()],
            )
        return self._cells[key]

    def where(self, unknown: int, value: int) -> int:
        cells = self.cells([unknown])
        return cells.event(world[unknown] == value for world in cells.worlds)

    def chance(self, event: int, given: int | None = None) -> int:
        given = self.everywhere if given is None else given
        return CERTAIN * self._weight(event & given) // self._weight(given)

    def depends(self, event: int, unknown: int) -> bool:
        """Whether the unknown decides the event for some values of the others."""
        outcomes: dict[tuple[int, ...], int] = {}
        for index, world in enumerate(self.values):
            happens = event >> index & 1
            if outcomes.setdefault(world[:unknown] + world[unknown + 1 :], happens) != happens:
                return True
        return False

    def _weight(self, event: int) -> int:
        if event not in self._weight_of:
            inside = [weight for index, weight in enumerate(self._weights) if event >> index & 1]
            self._weight_of[event] = sum(inside)
        return self._weight_of[event]
