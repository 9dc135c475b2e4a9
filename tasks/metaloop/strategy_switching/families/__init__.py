"""The eight families. Each module defines `FAMILY`.

A change to what one draws stops stored runs from resuming, so add a new family instead.
"""

import importlib

from tasks.metaloop.strategy_switching.problem import Family

NAMES = (
    "cipher",
    "code_breaker",
    "colouring",
    "dijkstra",
    "knights",
    "letter_guess",
    "maze",
    "sphere",
)


def family(name: str) -> Family:
    found: Family = importlib.import_module(f"{__name__}.{name}").FAMILY
    return found
