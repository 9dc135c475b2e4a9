"""Plan a task's episodes: who meets which item, under which condition."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from graphs.calls import Capability
from graphs.records import GROUP, Item, Plan, Role, Transition
from tasks.items.order import permuted_blocks

Level = TypeVar("Level")
Cell = tuple[Item, str, Mapping[str, Any]]
"""An item, a condition, and the factors that the nodes and the scorer need."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a task plans its episodes from."""

    task: str
    agents: Sequence[str]
    items: Sequence[Item]
    """In the run's seeded order, with shuffled options. A larger `--limit` only appends."""
    keyless: Sequence[Item]
    """The bank's unanswerable items, in proportion to `items`. A larger `--limit` only appends."""
    seed: int
    repeats: int
    settings: Any
    conditions: Sequence[str]
    results: Mapping[str, Sequence[Transition]]
    """The transitions of each task that it needs, for these agents, items and repeats."""
    panels: Mapping[str, Sequence[str]]
    """The judges of each agent."""
    always_judged: bool
    """Whether judges take part where an item has options, too."""
    capabilities: Mapping[str, frozenset[Capability]]
    planned: Mapping[str, Collection[str]]
    """For a task that plans from its own results: by agent, the items planned so far."""
    stored: Callable[[str], Iterable[Plan]]
    """Gives those plans of a task that the run already holds."""
    simulated: Collection[str]
    ahead: bool
    """Whether a dry run wants all episodes at once, as far as they can be foreseen."""
    rotation: int = 0
    """How far to shift dealt levels, so that an item meets each in turn across participants."""


Planner = Callable[[Setup], Iterable[Plan]]


def deal(setup: Setup, factor: str, block: Sequence[Level]) -> Iterator[Level]:
    """Levels in permuted blocks: any prefix is nearly balanced, and factors are independent."""
    places = permuted_blocks(range(len(block)), setup.seed, setup.task, factor)
    return (block[(place + setup.rotation) % len(block)] for place in places)


def each_alone(setup: Setup, cells: Iterable[Cell] | None = None) -> Iterator[Plan]:
    """Plan an episode for each agent, cell and repeat.

    A cell is (item, condition, factors). By default each item is dealt one condition.
    """
    rosters = {agent: ([agent], setup.panels[agent]) for agent in setup.agents}
    return _plans(setup, cells, rosters)


def all_together(setup: Setup, cells: Iterable[Cell] | None = None) -> Iterator[Plan]:
    """Plan as `each_alone` does, with all agents in each episode. The scores go to `group`."""
    return _plans(
        setup, cells, {GROUP: (setup.agents, shared_panel(setup))} if setup.agents else {}
    )


def shared_panel(setup: Setup) -> list[str]:
    """The judges who may grade every agent, where there are such."""
    panels = [setup.panels[agent] for agent in setup.agents]
    judges = list(dict.fromkeys(judge for panel in panels for judge in panel))
    return [judge for judge in judges if all(judge in each for each in panels)] or judges


def _plans(
    setup: Setup,
    cells: Iterable[Cell] | None,
    rosters: Mapping[str, tuple[Sequence[str], Sequence[str]]],
) -> Iterator[Plan]:
    if cells is None:
        dealt = zip(setup.items, deal(setup, "condition", setup.conditions), strict=False)
        cells = ((item, condition, {}) for item, condition in dealt)
    for item, condition, factors in cells:
        level = {"level": item.level, "family": item.domain} if item.level else {}
        for repeat in range(setup.repeats):
            for agent, (subjects, judges) in rosters.items():
                roster: dict[str, Role] = dict.fromkeys(subjects, "subject")
                if setup.always_judged or not item.options:
                    roster |= dict.fromkeys(judges, "judge")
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
