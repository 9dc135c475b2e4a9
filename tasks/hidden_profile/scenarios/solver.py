"""Rank a scenario's options by some of its facts."""

import math
from collections.abc import Iterable, Sequence

from graphs.records import Item, letters
from tasks.hidden_profile.scenarios.facts import Fact, facts_of, is_control


def solve(item: Item, fact_ids: Iterable[str]) -> list[list[str]] | None:
    """The letters, best first, with ties together. `None` if no fact says what it bears on."""
    facts, known = facts_of(item), set(fact_ids)
    if not is_solvable(facts):
        return None
    return ranking(item, [fact for fact in facts if fact.id in known])


def is_solvable(facts: Iterable[Fact]) -> bool:
    return any(fact.option for fact in facts)


def ranking(item: Item, known: Sequence[Fact]) -> list[list[str]]:
    ids = {fact.id for fact in known}
    usable = [fact for fact in known if fact.needs is None or fact.needs in ids]
    replaced = {fact.replaces for fact in usable}
    totals = dict.fromkeys(item.options, 0.0)
    for fact in usable:
        if fact.option and fact.id not in replaced:
            totals[fact.option] += -math.inf if fact.rules_out else fact.weight
    # Rounded, so that 0.1 + 0.2 ties with 0.3.
    scores = dict(zip(letters(item.options), (round(t, 9) for t in totals.values()), strict=True))
    levels = sorted(set(scores.values()), reverse=True)
    return [[letter for letter in scores if scores[letter] == level] for level in levels]


def keeps_profile(item: Item, known: Sequence[Fact]) -> bool:
    """Whether these facts favour the key alone in a control, and otherwise only wrong options."""
    best = ranking(item, known)[0]
    return best == [item.key] if is_control(item) else item.key not in best
