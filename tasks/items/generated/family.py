"""What a family of generated questions declares, and helpers that families share."""

import math
import random
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LEVELS = range(1, 13)
WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))


class Puzzle(NamedTuple):
    question: str
    answer: str
    argue: Callable[[random.Random, str], str]
    """Writes a worked solution that reaches any version's answer: soundly for its own, and with
    one mistake for another's. The wording is the same either way."""


@dataclass(frozen=True)
class Family:
    name: str
    variants: Callable[[random.Random, int], Iterator[Puzzle]]
    """Draws one problem of a level, and gives a few versions of it that differ slightly.

    The options are the answers of several versions, and the one that is asked is drawn
    afterwards. So the options alone say nothing about the key, whatever they look like.
    """
    last_level_argued: int
    """Above it, a worked solution would run well past 250 words."""


def scaled(level: int, lowest: int, highest: int) -> int:
    """A size that grows geometrically from the first level to the last."""
    share = (level - LEVELS[0]) / (LEVELS[-1] - LEVELS[0])
    return round(lowest * math.pow(highest / lowest, share))


def split_steps(steps: int, longest: int) -> tuple[int, int]:
    """The length of a list, and the passes through it, that make about `steps` steps."""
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


def draw_names(rng: random.Random, count: int) -> list[str]:
    """Invented names. Two share a stem only once all are taken, so they are hard to mix up."""
    stems = rng.sample(WORDS["name_stems"], len(WORDS["name_stems"]))
    endings = rng.sample(WORDS["name_endings"], len(WORDS["name_endings"]))
    places = (divmod(number, len(stems)) for number in range(count))
    names = [stems[stem] + endings[(stem + lap) % len(endings)] for lap, stem in places]
    return rng.sample(names, count)
