"""How a problem grows with its level, without its text growing as fast."""

import math
from collections.abc import Iterable

from tasks.items.generated.family import LEVELS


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
