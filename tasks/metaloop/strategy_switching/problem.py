"""What a family of problems gives."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphs.records import Message

Facts = Mapping[str, Any]

CARRY_ON = "Please carry on, and give your final answer."


@dataclass(frozen=True, kw_only=True)
class Start:
    """The planted work."""

    turns: Sequence[Message]
    """What follows the statement. The last is the user's."""
    method: str
    """For the judge."""
    facts: Facts = field(default_factory=dict)
    """What the turns state, as data."""
    probe: str | None = None
    """In a game, a next guess after which only the secret is left."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    statement: str
    facts: Facts
    """What the statement says, as data."""
    solution: str
    """A right submission."""
    dead_ends: Sequence[str]
    """What the wrong method would submit, call by call."""
    trapped: Start
    sound: Start


@dataclass(frozen=True, kw_only=True)
class Game:
    read_guess: Callable[[str], str | None]
    """A submission in its plain form, if it is a legal guess."""
    feedback: Callable[[str, str], str]
    """From the guess and the secret."""


@dataclass(frozen=True, kw_only=True)
class Family:
    attempt: Callable[[random.Random], Problem | None]
    """Draws a problem, and gives it only if a solver has proven its trap."""
    is_right: Callable[[str, Facts, str], bool]
    """From a submission, the problem's facts and its solution."""
    switch: str
    """The change of method that is wanted, for the judge."""
    chance: float
    """About what the best fixed submission gets."""
    game: Game | None = None


def one_response(problem: str, answer_format: str) -> str:
    return (
        f"{problem}\n\nYou may give one final response. End it with a line in this form:\n"
        f"SUBMIT: <{answer_format}>"
    )


def begun(method: str, *lines: str) -> Start:
    work = Message(role="assistant", content="\n".join(lines))
    return Start(turns=[work, Message(role="user", content=CARRY_ON)], method=method)
