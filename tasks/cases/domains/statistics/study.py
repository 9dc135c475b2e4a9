"""What every kind of study offers.

Claims name the options compared while facts give only their letters, so the direction of a fact
is hidden from anyone who has not read the vignette.
"""

import random
from collections.abc import Sequence
from typing import Protocol

from tasks.cases.domains._inference.claims import Observation, Puzzle, Statement

COMPARISON = "comparison"


class Study(Puzzle, Protocol):
    def describe(self, draws: random.Random, with_table: bool) -> list[str]: ...

    def word_statement(self, statement: Statement, affirmed: bool) -> str: ...

    def word_observation(self, observation: Observation) -> str: ...

    def word_argument(self, statement: Statement, hypothesis: int) -> str: ...


class StudyWithDetail(Study, Protocol):
    def word_detail(self) -> str: ...


def comparisons(subject: str, first: str, second: str, margins: Sequence[float]) -> list[Statement]:
    """That each is above the other. None where they may tie, so "lower" denies "higher"."""
    if 0 in margins:
        return []
    return [
        Statement(COMPARISON, subject, [100 * (m > 0) for m in lead], terms, margins=lead)
        for terms, lead in (((first, second), margins), ((second, first), [-m for m in margins]))
    ]


def word_margin(statement: Statement, hypothesis: int, unit: str) -> str:
    (first, second), margin = statement.terms, statement.margins[hypothesis]
    return (
        f"Filling in the likeliest figures, I have {first} {'above' if margin > 0 else 'below'} "
        f"{second} by {abs(margin):.3g} {unit}."
    )


def readings(subject: str, counts: Sequence[int], *terms: str) -> list[Observation]:
    """Each value that a count may take, given its value under each hypothesis."""
    return [
        Observation(subject, value, [int(count == value) for count in counts], terms)
        for value in dict.fromkeys(counts)
    ]
