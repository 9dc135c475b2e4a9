"""Deal conditions and plan episodes, so that a run can be extended."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from graphs.records import Item, Plan, Role
from graphs.seeding import seeded
from tasks.task import Setup

Level = TypeVar("Level")


def deal(setup: Setup, factor: str, block: Sequence[Level]) -> Iterator[Level]:
    """Levels in permuted blocks: any prefix is nearly balanced, and factors are independent."""
    size = len(block)
    for number in count():
        places = seeded(setup.seed, setup.task, factor, number).sample(range(size), size)
        yield from (block[(place + setup.rotation) % size] for place in places)


def solo_plans(
    setup: Setup, cells: Iterable[tuple[Item, str, Mapping[str, Any]]]
) -> Iterator[Plan]:
    """An episode for each agent and repeat of each (item, condition, factors)."""
    for item, condition, factors in cells:
        level = {"level": item.level, "family": item.domain} if item.level else {}
        for repeat in range(setup.repeats):
            for agent in setup.agents:
                roster: dict[str, Role] = {agent: "subject"}
                roster |= dict.fromkeys(() if item.options else setup.panels[agent], "judge")
                yield Plan(
                    task=setup.task,
                    agent=agent,
                    roster=roster,
                    item=item,
                    condition=condition,
                    repeat=repeat,
                    seed=setup.seed,
                    factors={**factors, **level},
                )
