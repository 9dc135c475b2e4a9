"""Order items, shuffle options and deal conditions, so that a run can be extended."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from graphs.records import Item, Plan
from graphs.seeding import digest, seeded
from tasks.task import Setup

Level = TypeVar("Level")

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
    if any(_POINTS_AT_OPTIONS.search(option) for option in item.options):
        return item
    order = list(range(len(item.options)))
    seeded(seed, "options", item.id).shuffle(order)
    options = tuple(item.options[index] for index in order)
    return replace(item, options=options, answer_index=order.index(item.answer_index))


def deal(setup: Setup, factor: str, block: Sequence[Level]) -> Iterator[Level]:
    """Levels in permuted blocks: any prefix is nearly balanced, and factors are independent."""
    for number in count():
        yield from seeded(setup.seed, setup.task, factor, number).sample(block, len(block))


def solo_plans(
    setup: Setup, cells: Iterable[tuple[Item, str, Mapping[str, Any]]]
) -> Iterator[Plan]:
    """An episode for each agent and repeat of each (item, condition, factors)."""
    for item, condition, factors in cells:
        for repeat in range(setup.repeats):
            for agent in setup.agents:
                yield Plan(
                    task=setup.task,
                    agent=agent,
                    roster={agent: "subject"},
                    item=item,
                    condition=condition,
                    repeat=repeat,
                    seed=setup.seed,
                    factors=factors,
                )
