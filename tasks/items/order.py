"""Order a bank and shuffle its options, so that a run can be extended."""

import re
from collections.abc import Sequence
from dataclasses import replace

from graphs.records import Item
from graphs.seeding import digest, seeded

_POINTS_AT_OPTIONS = re.compile(
    r"(?i:\b(?:of|all) (?:the )?(?:above|below|preceding|foregoing)\b|\bthe above\b"
    r"|^\W*(?:both )?\(?[a-e]\)?(?:,? \(?[a-e]\)?)*,? (?:and|or|&) \(?[a-e]\)?(?: only)?\W*$)"
    r"|\b[A-E]\)?,? (?:and|or|nor|&) \(?[B-E]\b|\b(?i:options?|choices?|answers?) \(?[A-E]\b"
)


def draw_items(items: Sequence[Item], seed: int, limit: int | None) -> list[Item]:
    """A prefix of the seeded order. Every task and agent sees an item's options alike."""
    ordered = sorted(items, key=lambda item: digest(seed, "order", item.id))
    return [_shuffled(item, seed) for item in ordered[:limit]]


def _shuffled(item: Item, seed: int) -> Item:
    # "All of the above" and "A and B" mean what they do only in the order given.
    if item.answer_index is None or any(
        _POINTS_AT_OPTIONS.search(option) for option in item.options
    ):
        return item
    order = list(range(len(item.options)))
    seeded(seed, "options", item.id).shuffle(order)
    options = tuple(item.options[index] for index in order)
    return replace(item, options=options, answer_index=order.index(item.answer_index))
