"""The facts of a scenario, and how an item holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from string import ascii_uppercase
from typing import Any

from graphs.records import Item


@dataclass(frozen=True)
class Fact:
    id: str
    text: str
    is_shared: bool
    member: int | None = None
    """Who holds it, counted from 0, if the scenario says so."""

    subject: str | None = None
    """The name of what it is about. Here and in `keywords`, "|" separates alternatives."""
    keywords: tuple[str, ...] = ()
    gist: str | None = None
    """Words that state it only where they are said of its subject, as a summary does."""

    option: str | None = None
    """The text of the option that it bears on, since a letter would not survive shuffling."""
    weight: float = 0
    rules_out: bool = False
    needs: str | None = None
    """The id of a fact without which it has no bearing."""
    replaces: str | None = None
    """The id of a fact that it overturns."""
    topic: str | None = None
    """On one topic, nobody is dealt both a fact that needs another and a fact that is needed."""

    def as_data(self) -> dict[str, Any]:
        """As JSON data, without the fields that have their default."""
        values = vars(self) | {"keywords": list(self.keywords) or ()}
        return {f.name: values[f.name] for f in fields(self) if values[f.name] != f.default}


def material(facts: Iterable[Fact], *, is_control: bool, decoy: str | None) -> dict[str, Any]:
    """`decoy` is the text of an option."""
    return {"facts": [fact.as_data() for fact in facts], "control": is_control, "decoy": decoy}


def facts_of(item: Item) -> list[Fact]:
    return [
        Fact(**fact | {"keywords": tuple(fact.get("keywords", ()))})
        for fact in item.material["facts"]
    ]


def is_control(item: Item) -> bool:
    """Whether the shared facts favour the right option."""
    return bool(item.material["control"])


def decoy(item: Item) -> str | None:
    """The letter of the wrong option that the shared facts favour, if one is known."""
    text = item.material["decoy"]
    return None if text is None else ascii_uppercase[item.options.index(text)]
