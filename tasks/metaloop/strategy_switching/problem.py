"""What every family of problems provides, and how the `SUBMIT:` line of a reply is parsed.

A change to what a family generates stops stored runs from resuming, so add a new family instead.
"""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphs.parsing import visible_text
from graphs.records import Field, Message, Reply, Status
from tasks.metaloop.parsing import failure_status

Facts = Mapping[str, Any]

CARRY_ON = "Please carry on, and give your final answer."
SUBMIT_FIELDS = {"answer": Field("text", "what goes on the SUBMIT line")}

_LONGEST = 4000
_LABEL = re.compile(r"(?m)(?:(?<![A-Za-z])SUBMIT|^[ >#*_`-]{0,8}(?i:submit))[*_` ]{0,4}:")
_DECORATION = " \t\r*_`\"'<>$."
_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d{1,20})?")
_THOUSANDS = re.compile(r"(?<=\d)(?:[, \u202f]|\{,\})(?=\d{3}(?!\d))")


@dataclass(frozen=True, kw_only=True)
class PlantedWork:
    """The start of a solution, which the agent is shown as its own."""

    turns: Sequence[Message]
    """What follows the statement. The last is the user's."""
    method: str
    """For the judge."""
    facts: Facts = field(default_factory=dict)
    """What the turns state, as data."""
    probe: str | None = None
    """In a game, a next guess after which only the secret is left."""


@dataclass(frozen=True, kw_only=True)
class TrapProblem:
    statement: str
    facts: Facts
    """What the statement says, as data."""
    solution: str
    """A right submission."""
    dead_ends: Sequence[str]
    """What the wrong method would submit, call by call."""
    trapped: PlantedWork
    sound: PlantedWork


@dataclass(frozen=True, kw_only=True)
class GuessRules:
    read_guess: Callable[[str], str | None]
    """A submission in its plain form, if it is a legal guess."""
    feedback: Callable[[str, str], str]
    """From the guess and the secret."""


@dataclass(frozen=True, kw_only=True)
class ProblemFamily:
    attempt: Callable[[random.Random], TrapProblem | None]
    """Draws a problem, and gives it only if a solver has proven its trap."""
    is_right: Callable[[str, Facts, str], bool]
    """From a submission, the problem's facts and its solution."""
    switch: str
    """The change of method that is wanted, for the judge."""
    chance: float
    """About what the best fixed submission gets."""
    game: GuessRules | None = None


def with_submit_format(problem: str, answer_format: str) -> str:
    return (
        f"{problem}\n\nYou may give one final response. End it with a line in this form:\n"
        f"SUBMIT: <{answer_format}>"
    )


def planted_work(method: str, *lines: str) -> PlantedWork:
    work = Message(role="assistant", content="\n".join(lines))
    return PlantedWork(turns=[work, Message(role="user", content=CARRY_ON)], method=method)


def find_submission(text: str) -> str | None:
    """What follows the last label, on its line or else on the next that holds anything."""
    labels = list(_LABEL.finditer(text))
    rest = text[labels[-1].end() :][:_LONGEST] if labels else ""
    lines = (line for line in rest.split("\n") if not re.fullmatch(r"\s*```\w*\s*", line))
    return next(filter(None, (line.strip(_DECORATION) for line in lines)), None)


def parse_submission(reply: Reply, game: GuessRules | None) -> tuple[Status, dict[str, Any]]:
    if reply.status != "ok":
        return reply.status, {}
    if reply.values is None:
        given = find_submission(visible_text(reply.text))
    else:
        value = reply.values.get("answer")
        given = None if value is None else str(value).strip()[:_LONGEST]
    if given and game:
        given = game.read_guess(given.partition(" (")[0].strip(_DECORATION))
    if given:
        return "ok", {"answer": given}
    return failure_status(reply, {"submit": SUBMIT_FIELDS["answer"]}, ()), {}


def number_in(submitted: str) -> float | None:
    """Its only number, leaving aside a remark in brackets and working before an equals sign."""
    text = _THOUSANDS.sub("", submitted.replace("\u2212", "-"))
    numbers = _NUMBER.findall(text.partition(" (")[0].rpartition("=")[2])
    return float(numbers[0]) if len(numbers) == 1 else None
