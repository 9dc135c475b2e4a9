"""An endless, seeded supply of questions with computed keys, from eight families.

The options are the answers to four versions of one problem, and the version to ask is drawn last,
so the options alone say nothing about the key. An item's four arguments together do hint at it,
since the sound one is the one that the others resemble.
"""

import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, islice
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.items.generated.constraints import LOGIC, ORDERING
from tasks.items.generated.family import LEVELS, Family, Puzzle
from tasks.items.generated.paths import PATHS
from tasks.items.generated.probability import PROBABILITY
from tasks.items.generated.programs import PROGRAMS
from tasks.items.generated.sequences import ARITHMETIC, CALENDAR, TRACKING
from tasks.items.order import permuted_blocks
from tasks.parts.settings import Settings

FAMILIES = {
    family.name: family
    for family in (ARITHMETIC, CALENDAR, LOGIC, ORDERING, PATHS, PROBABILITY, PROGRAMS, TRACKING)
}


class GeneratorSettings(Settings):
    """The `--set items.KEY=VALUE` settings of generated questions."""

    level: tuple[int, int] = Field(default=(1, 8), description="a level, or a range such as 3-6")
    choices: int = Field(default=4, ge=2, le=4, description="the number of options")

    @field_validator("level", mode="before")
    @classmethod
    def _as_range(cls, written: Any) -> tuple[int, int]:
        written = "-".join(map(str, written)) if isinstance(written, list | tuple) else written
        ends = re.fullmatch(r"(\d{1,2})(?: ?- ?(\d{1,2}))?", str(written))
        low, high = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
        if not LEVELS[0] <= low <= high <= LEVELS[-1]:
            raise ValueError(f"give a level from {LEVELS[0]} to {LEVELS[-1]}, or a range like 3-6")
        return low, high


_MAX_CHOICES = 4
_DRAWS_FOR_A_NEW_QUESTION = 20


@dataclass(frozen=True)
class Recipe:
    """All that decides the generated items of a run, apart from their levels."""

    families: tuple[str, ...]
    choices: int
    seed: int

    def item(self, family: str, level: int, name: str, draw: int = 0) -> Item:
        rng = seeded(self.seed, "generated", family, level, name, draw)
        asked, *others = rng.sample(_distinct_variants(FAMILIES[family], rng, level), _MAX_CHOICES)
        options = [puzzle.answer for puzzle in (asked, *others)][: self.choices]
        arguments = {}
        if level <= FAMILIES[family].last_level_argued:
            slips = seeded(self.seed, "arguments", family, level, name, draw)
            arguments = {option: asked.argue(slips, option) for option in options}
        rng.shuffle(options)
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
        """Every id that the first `size` items can have, at any level."""
        for number in range(size):
            family = self.family_at(number)
            yield from (_id(family, level, str(number + 1)) for level in LEVELS)

    def family_at(self, number: int) -> str:
        block, place = divmod(number, len(self.families))
        return seeded(self.seed, "families", block).sample(self.families, len(self.families))[place]

    def levels_between(self, lowest: int, highest: int) -> Iterator[int]:
        return permuted_blocks(range(lowest, highest + 1), self.seed, "levels")

    def fingerprint(self) -> str:
        """It changes when a release changes what a family asks."""
        samples = (self.item(name, level, "0") for name in self.families for level in LEVELS[::4])
        return digest([(item.question, item.options, item.answer_index) for item in samples])


# A matched run is planned again after each wave.
_recent_item = lru_cache(maxsize=2048)(Recipe.item)


class GeneratedId(NamedTuple):
    family: str
    level: int
    name: str
    """Its number in the run, or its name in a pilot."""


def parse_id(item_id: str) -> GeneratedId:
    family, level, name = item_id.rsplit("-", 2)
    return GeneratedId(family, int(level), name)


def _id(family: str, level: int, name: str) -> str:
    return f"{family}-{level}-{name}"


def levels_around(level: float) -> Iterator[int]:
    """The two nearest whole levels, mixed so that every prefix averages to about `level`."""
    for number in count():
        yield math.floor((number + 1) * level + 0.5) - math.floor(number * level + 0.5)


def _distinct_variants(family: Family, rng: random.Random, level: int) -> list[Puzzle]:
    """Versions of one problem, each with another answer."""
    while True:
        by_answer: dict[str, Puzzle] = {}
        for puzzle in islice(family.variants(rng, level), 10 * _MAX_CHOICES):
            by_answer.setdefault(puzzle.answer, puzzle)
            if len(by_answer) == _MAX_CHOICES:
                return list(by_answer.values())
