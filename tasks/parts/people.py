"""What a task declares so that people can take it: their design, their forms and their scores.

Their instructions are in tasks/instructions/.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from graphs.prompts import format_heading, list_options
from graphs.records import Field, Item, Request, Transition, letters
from scoring.stats.estimates import Score
from tasks.parts.planning import Setup

Values = Mapping[str, str | float]


@dataclass(frozen=True)
class Entry:
    """One thing that a person fills in."""

    asks: Field
    label: str
    choices: Mapping[str, str] = field(default_factory=dict)
    """Of a choice: the words for each."""
    is_long: bool = False
    """Of a text: whether it may take several lines."""
    heading: str = ""
    """What this entry and those after it are about. They get a page of their own."""
    hint: str = ""


@dataclass(frozen=True)
class Form:
    """A request as a person sees it. An entry that the request lacks is only recorded."""

    prompt: str
    entries: Mapping[str, Entry]
    reference: str = ""
    """A text that stays in view while the entries are filled in."""
    check: Callable[[Values], Mapping[str, str]] = lambda values: {}
    """By entry, what is wrong with values that are each valid alone."""

    def pages(self) -> list["Form"]:
        """A reference text first gets a page to itself, with no entries."""
        groups: list[dict[str, Entry]] = [{}] if self.reference else []
        for name, entry in self.entries.items():
            groups += [{}] if entry.heading or not groups else []
            groups[-1][name] = entry
        return [replace(self, entries=each) for each in groups]


class Kin(NamedTuple):
    twins: str
    """Items that share it are versions of one, and are dealt in turn like its conditions."""
    family: str
    """Nobody meets two items that share it."""
    version: int = 0
    """Which kind of twin it is, so that each person gets the kinds in turn."""


def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))


def plain_form(request: Request, heading: str | None = None) -> Form:
    """The last message, less its reply format, and less the options, which become buttons."""
    prompt = request.messages[-1]["content"].rsplit(heading or format_heading(request.facts), 1)[0]
    if request.options:
        before, listed, after = prompt.rpartition(f"\n{list_options(request.options)}")
        prompt = before.rstrip() + after if listed else prompt
    entries = {name: _entry(name, each, request.options) for name, each in request.fields.items()}
    return Form(prompt.strip(), entries)


def _entry(name: str, asked: Field, options: Sequence[str]) -> Entry:
    if name == "answer" and options:
        shown = zip(letters(options), options, strict=True)
        return Entry(asked, "Your answer", {a: f"{a}. {text}" for a, text in shown})
    words = asked.description or f"your {name}"
    return Entry(asked, words[0].upper() + words[1:], {each: each for each in asked.choices})


@dataclass(frozen=True, kw_only=True)
class People:
    items_each: int = 20
    """Without `--per-participant`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Their defaults, where those differ from a model's."""
    obstacle: Callable[[Any], str | None] = lambda settings: None
    """Why people cannot take it under these settings, if they cannot."""
    form: Callable[[Request], Form] = plain_form
    questions_in: Callable[[Item], int] = lambda item: 1
    """More than one, where its form has a page for each."""
    facts_in: Callable[[Item], Sequence[str]] = lambda item: ()
    """What one of its own items says about the world. The study's other tasks must not ask it."""
    points: Callable[[Transition], float] | None = None
    """What a reply wins or loses, for a bonus."""
    kin: Callable[[Setup], Mapping[str, Kin]] = lambda setup: {}
    """By id, the items that resemble others."""
    one_condition_each: bool = False
    """Where a condition teaches something that a person would carry into the others."""
    without_conditions: Collection[str] = ()
    ends_before: Collection[str] = ()
    """Nodes that need a subject with no memory. An episode that comes to one has ended."""
    second_pass: Collection[str] = ()
    """Nodes that wait until all else is answered, since to expect them would change answers."""
    score: Callable[[Sequence[Transition]], list[Score]] | None = None
    """In place of the task's."""
    differences: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Metrics that pair a model's episodes, and for people are one metric less another."""
    undefined: Mapping[str, str] = field(default_factory=dict)
    """Why metrics cannot hold for people. Here and below, a key is a regular expression."""
    notes: Mapping[str, str] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Of metrics that are no shares. The first that matches holds."""
