"""Invented one-word names, enough for the largest puzzles. None is part of another."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

LEVELS = range(1, 13)


class Puzzle(NamedTuple):
    question: str
    answer: str
    argue: Callable[[random.Random, str], str]
    """Writes a working that arrives at the answer of any version: soundly at its own, and through
    one slip at another's. The wording is the same either way."""


@dataclass(frozen=True)
class Family:
    name: str
    variants: Callable[[random.Random, int], Iterator[Puzzle]]
    """Draws one problem of a level, and gives a few versions of it that differ by a small slip.

    The options are the answers of several versions, and the one that is asked is drawn
    afterwards. So the options alone say nothing about the key, whatever they look like.
    """
    last_level_argued: int
    """Above it, a working would run well past 250 words."""


def grown(level: int, lowest: int, highest: int) -> int:
    """A size that grows geometrically from the first level to the last."""
    share = (level - LEVELS[0]) / (LEVELS[-1] - LEVELS[0])
    return round(lowest * math.pow(highest / lowest, share))


def fold(steps: int, longest: int) -> tuple[int, int]:
    """The length of a list, and the passes through it, that make about so many steps."""
    passes = math.ceil(steps / longest)
    return round(steps / passes), passes


def instructions(steps: Iterable[str], passes: int) -> str:
    heading = (
        "Do the following, in order:"
        if passes == 1
        else f"Go through the following list {passes} times in all, from top to bottom, "
        "each time carrying on from where the last time ended:"
    )
    return "\n".join([heading, *steps])


_STEMS = "Bal Cor Dar Fen Gal Hal Jor Kel Lor Mar Nor Pel Ros Sel Tam Tor Val Wen Yar Zel"
_ENDINGS = "ad an ar av ek el en et ey ia ik im in ix on or os ul um us"


def draw_names(draws: random.Random, count: int) -> list[str]:
    """Two share a stem only once all the stems are taken, so that they are hard to mix up."""
    stems, endings = (
        draws.sample(parts, len(parts)) for parts in (_STEMS.split(), _ENDINGS.split())
    )
    places = (divmod(number, len(stems)) for number in range(count))
    names = [stems[stem] + endings[(stem + lap) % len(endings)] for lap, stem in places]
    return draws.sample(names, count)
