"""What a suite declares about its tasks taken together, as `SUMMARY` in `tasks.NAME.summary`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from graphs.records import Transition
from scoring.stats.estimates import Score

ACROSS = "across agents"
"""Stands for the agent in the rows that compare them all."""

Scores = Mapping[str, Score]


@dataclass(frozen=True)
class Field:
    """The agents that took some task of the suite."""

    scores: Mapping[str, Mapping[str, Scores]]
    """By agent and task."""
    comparable: Collection[str]
    """The real ones. Simulated agents count only among themselves."""
    transitions: Callable[[str, str], Sequence[Transition]]
    """Of a task and an agent."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    name: str
    score: Callable[[Field], Mapping[str, list[Score]]]
    headline: Mapping[str, str]
    describe: Callable[[Scores], str]
    beside_published: Callable[[Mapping[str, Scores]], Iterable[Sequence[str]]]
    """From the scores by name, the rows of a table."""
    context: str
