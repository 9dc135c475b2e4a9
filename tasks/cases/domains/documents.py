"""Lay out a vignette as a working document, such as an email, a ticket or a chat."""

import random
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tasks.cases.domains import Wording, capital, listed, load_wording, say
from tasks.cases.domains.engineering import Unknown

WITH_TABLES = ("ticket_notes", "memo_notes", "review_notes")
"""The layouts of `CaseNotes` in which a table or a bulleted list is natural."""

_WORDING = load_wording(__file__)
_say = partial(say, _WORDING)


class CaseNotes(NamedTuple):
    """What a vignette of an inference domain says."""

    opening: str
    paragraphs: list[str]
    detail: str
    """A late remark that changes the answer."""

    def lay_out(self, draws: random.Random, layout: str, scenario: Wording) -> str:
        """The scenario has a `title`, a `writer`, a `reader`, and `fillers` that change nothing."""
        asides = partial(draws.sample, [self.detail, draws.choice(scenario["fillers"])], 2)
        values = {**scenario, **self._asdict(), "body": "\n\n".join(self.paragraphs)}
        return _say(draws, layout, asides=asides, times=partial(_times, draws), **values)


class Proposal(NamedTuple):
    """What a vignette of an engineering domain says."""

    title: str
    background: str
    design: str
    """It may hold several paragraphs and end in a block of code."""
    aside: str
    """A detail that is easy to miss, and changes the answer."""
    scope: str
    gap: str
    """Why some things are not known; it leads in to the quantities."""
    quantities: Sequence[Unknown]
    independence: str

    def lay_out(self, draws: random.Random, layout: str) -> str:
        odds, times = partial(self._odds, draws), partial(_times, draws)
        return _say(draws, layout, odds=odds, times=times, **self._asdict())

    def _odds(self, draws: random.Random, *styles: str) -> str:
        style = draws.choice(styles)
        if style == "prose":
            return f"{self.gap} {_as_prose(draws, self.quantities)} {self.independence}"
        block = _as_table if style == "table" else _as_bullets
        return "\n\n".join([self.gap, block(self.quantities), self.independence])


def draw_sites(draws: random.Random) -> list[str]:
    """Three names, the target's first."""
    return draws.sample(_WORDING["sites"], 3)


def scope(draws: random.Random, site: str, names: Sequence[str]) -> str:
    """Say which site is the target. `site` is the noun for one."""
    named = dict(zip(("target", "second", "third"), names, strict=True))
    return _say(draws, "scopes", site=site, all=listed(sorted(names)), **named)


def independence(draws: random.Random, site: str, item: str) -> str:
    return _say(draws, "independence", site=site, item=item)


def _times(draws: random.Random, count: int, longest_gap: int, start: int = 0) -> list[str]:
    """Times of day. The gaps and any start are in minutes."""
    minutes = [start or draws.randrange(7 * 60, 16 * 60)]
    while len(minutes) < count:
        minutes.append(minutes[-1] + draws.randint(1, longest_gap))
    return [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]


def _as_prose(draws: random.Random, quantities: Sequence[Unknown]) -> str:
    """Sentences, with any figure that is certain last so that it does not interrupt the odds."""
    ordered = sorted(quantities, key=lambda quantity: len(quantity.odds.values) == 1)
    first_style = draws.randrange(3)
    return " ".join(
        _sentence(quantity, (first_style + index) % 3) for index, quantity in enumerate(ordered)
    )


def _as_bullets(quantities: Sequence[Unknown]) -> str:
    return "\n".join(f"- {_heading(each)}: {_alternatives(each)}" for each in quantities)


def _as_table(quantities: Sequence[Unknown]) -> str:
    rows = ["| Item | Possible values | Chance of each |", "|---|---|---|"]
    for quantity in quantities:
        chances = ", ".join(f"{percent}%" for percent in quantity.odds.percents)
        amounts = quantity.amounts(with_unit=-1)
        values, chances = listed(amounts, "or"), chances if len(amounts) > 1 else "certain"
        rows.append(f"| {_heading(quantity)} | {values} | {chances} |")
    return "\n".join(rows)


def _heading(quantity: Unknown) -> str:
    return capital(quantity.label.removeprefix("the "))


def _alternatives(quantity: Unknown) -> str:
    first, *rest = amounts = quantity.amounts()
    if not rest:
        return f"{first} (certain)"
    notes = [f"{percent}%" for percent in quantity.odds.percents]
    notes[0] += " likely"
    return listed([f"{each} ({note})" for each, note in zip(amounts, notes, strict=True)], "or")


def _sentence(quantity: Unknown, style: int) -> str:
    amounts = quantity.amounts()
    if len(amounts) == 1:
        return f"We do know that {quantity.label} is {amounts[0]}."
    if style == 0:
        return f"{capital(quantity.label)} is {_alternatives(quantity)}."
    if style == 1:
        return f"We put {quantity.label} at {_alternatives(quantity)}."
    chances = [
        f"{'an' if percent // 10 == 8 else 'a'} {percent}% chance of {amount}"
        for amount, percent in zip(amounts, quantity.odds.percents, strict=True)
    ]
    return f"For {quantity.label}, there is {listed(chances)}."
