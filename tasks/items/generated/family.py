"""What a family of generated questions declares."""

import random
from collections.abc import Callable, Iterator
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
