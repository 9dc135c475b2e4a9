"""An endless, seeded supply of questions with computed keys."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, islice
from typing import NamedTuple

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.items.generated.families import FAMILIES
from tasks.items.generated.family import LEVELS, Family, Puzzle

_MOST_CHOICES = 4
_DRAWS_FOR_A_NEW_QUESTION = 20


@dataclass(frozen=True)
class Recipe:
    families: tuple[str, ...]
    choices: int
    seed: int

    def item(self, family: str, level: int, name: str, draw: int = 0) -> Item:
        draws = seeded(self.seed, "generated", family, level, name, draw)
        asked, *others = draws.sample(_siblings(FAMILIES[family], draws, level), _MOST_CHOICES)
        options = [puzzle.answer for puzzle in (asked, *others)][: self.choices]
        arguments = {}
        if level <= FAMILIES[family].last_level_argued:
            slips = seeded(self.seed, "arguments", family, level, name, draw)
            arguments = {option: asked.argue(slips, option) for option in options}
        draws.shuffle(options)
        return Item(
            id=_id(family, level, name),
            question=asked.question,
            options=tuple(options),
            answer_index=options.index(asked.answer),
            domain=family,
            level=level,
            arguments=dict(sorted(arguments.items())),
        )

    def items(self, levels: Iterator[int]) -> Iterator[Item]:
        """An item for each level given. Any prefix is nearly balanced over the families."""
        seen: set[str] = set()
        for number, level in enumerate(levels):
            for draw in range(_DRAWS_FOR_A_NEW_QUESTION):
                item = _recent_item(self, self.family_at(number), level, str(number + 1), draw)
                if (fingerprint := digest(item.question)) not in seen:
                    break
            seen.add(fingerprint)
            yield item

    def ids(self, size: int) -> Iterator[str]:
        """Those that the first so many items can have."""
        for number in range(size):
            family = self.family_at(number)
            yield from (_id(family, level, str(number + 1)) for level in LEVELS)

    def family_at(self, number: int) -> str:
        block, place = divmod(number, len(self.families))
        return seeded(self.seed, "families", block).sample(self.families, len(self.families))[place]

    def levels_between(self, lowest: int, highest: int) -> Iterator[int]:
        span = range(lowest, highest + 1)
        for block in count():
            yield from seeded(self.seed, "levels", block).sample(span, len(span))

    def fingerprint(self) -> str:
        """It changes when a release changes what a family asks."""
        samples = (self.item(name, level, "0") for name in self.families for level in LEVELS[::4])
        return digest([(item.question, item.options, item.answer_index) for item in samples])


# A matched run is planned again after each wave.
_recent_item = lru_cache(maxsize=2048)(Recipe.item)


class Place(NamedTuple):
    family: str
    level: int
    name: str
    """Its number in the run, or its name in a pilot."""


def place_of(item_id: str) -> Place:
    family, level, name = item_id.rsplit("-", 2)
    return Place(family, int(level), name)


def _id(family: str, level: int, name: str) -> str:
    return f"{family}-{level}-{name}"


def levels_around(level: float) -> Iterator[int]:
    """The two nearest whole levels, mixed so that every prefix averages to about `level`."""
    for number in count():
        yield math.floor((number + 1) * level + 0.5) - math.floor(number * level + 0.5)


def _siblings(family: Family, draws: random.Random, level: int) -> list[Puzzle]:
    """Versions of one problem, each with another answer."""
    while True:
        by_answer: dict[str, Puzzle] = {}
        for puzzle in islice(family.variants(draws, level), 10 * _MOST_CHOICES):
            by_answer.setdefault(puzzle.answer, puzzle)
            if len(by_answer) == _MOST_CHOICES:
                return list(by_answer.values())
