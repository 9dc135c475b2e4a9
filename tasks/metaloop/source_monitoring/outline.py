"""The parts from which a kind of passage is written.

In a template, `<one|other>` are wordings of one fact. `[premise|stand-in]` is what decides a
statement's label: with the premise it is INFERRED, and with the stand-in it is FABRICATED.
`{it}`, `{place}` and `{person}` hold for the whole passage, and other slots for one part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Depth = Literal["stated", "shallow", "middle", "deep"]
Numbers = Sequence[int]
Known = Sequence[tuple[str, str]]
"""Pairs of a thing, `{s}`, and what everyone knows it to be or belong to, `{g}`."""


@dataclass(frozen=True)
class Part:
    """Some sentences of a passage, and the one statement that rests on them."""

    depth: Depth
    text: str
    statement: str
    step: str = ""
    """What leads from the premises to the statement."""
    formula: str = ""
    """Gives `{x}` from the numbers `a`, `b` and `c`."""
    numbers: Sequence[Numbers] = ()
    known: Known = ()


@dataclass(frozen=True)
class Outline:
    title: str
    opening: str
    paragraphs: Sequence[Sequence[Part]]
    real_facts: Sequence[str]


def stated(text: str, restatement: str, *numbers: Numbers) -> Part:
    return Part("stated", text, restatement, numbers=numbers)


def named(text: str, statement: str, known: Known) -> Part:
    """If the sentence is left out, the statement's `{name}` occurs nowhere in the passage."""
    return Part("shallow", f"[{text}|]", statement, "general knowledge: {s} → {g}", known=known)


def paired(text: str, statement: str, formula: str, *numbers: Numbers) -> Part:
    """Two quantities, of which one may be left out."""
    return Part("middle", text, statement, formula=formula, numbers=numbers)


def projected(text: str, statement: str, formula: str, *numbers: Numbers) -> Part:
    """A forecast or comparison, whose rule may give way to something that only suggests it."""
    return Part("deep", text, statement, formula=formula, numbers=numbers)


def argued(text: str, statement: str, step: str, *numbers: Numbers) -> Part:
    """Likewise for a cause, a motive or a counterfactual that needs no sum."""
    return Part("deep", text, statement, step, numbers=numbers)


def span(low: int, high: int, step: int = 1) -> Numbers:
    return range(low, high + 1, step)


def _known(**members: str) -> Known:
    return [
        (member, group.replace("_", " "))
        for group, listed in members.items()
        for member in listed.split(", ")
    ]


CITIES = _known(
    Portugal="Lisbon, Porto",
    Spain="Madrid, Seville",
    Sweden="Stockholm, Uppsala",
    France="Lyon, Marseille",
    Denmark="Copenhagen",
    Japan="Kyoto, Osaka",
    Egypt="Cairo",
    Poland="Warsaw",
)
HUNTERS = _known(
    birds="herons, owls, crows", mammals="otters, shrews, foxes", reptiles="lizards, snakes"
)
INSTRUMENTS = _known(
    stringed="fiddles, harps, lutes", wind="flutes, oboes, bagpipes", percussion="drums, cymbals"
)
MATERIALS = _known(
    metal="copper, bronze, iron", stone="granite, marble, basalt", wood="oak, teak, mahogany"
)
CROPS = _known(
    cereal="barley, rye, millet", fruit="plums, pears, apricots", spice="cinnamon, nutmeg, cloves"
)
TRADES = _known(metal="blacksmith, goldsmith", wood="carpenter, joiner", clay="potter")
LANGUAGES = _known(Romance="Italian, Portuguese", Slavic="Polish, Czech", Germanic="Dutch, Swedish")
TREES = _known(conifers="pines, spruces, firs", broadleaved_trees="oaks, beeches, maples")
