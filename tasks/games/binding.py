"""Bind a game's trials to the baseline's answers, and to the very items that it showed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from graphs.records import Item, Plan
from scoring.games.baseline import Baseline, baseline_of
from scoring.stats.estimates import by_episode
from tasks.games import BASELINE
from tasks.parts.planning import Setup, each_alone


class Bound(NamedTuple):
    agent: str
    item: Item
    baseline: Baseline


def bound(setup: Setup) -> Iterator[Bound]:
    """Each item that an agent answered at baseline, in the order in which they were planned.

    Before the baseline has run it presumes an answer to all, so a plan is also the widest plan.
    """
    if BASELINE not in setup.results:
        yield from (Bound(a, item, _presumed(item)) for item in setup.items for a in setup.agents)
        return
    episodes = {(e[0].agent, e[0].item): e for e in by_episode(setup.results[BASELINE])}
    for plan in setup.stored(BASELINE):
        episode = episodes.get((plan.agent, plan.item.id))
        if plan.agent in setup.agents and episode and (baseline := baseline_of(episode)):
            yield Bound(plan.agent, plan.item, baseline)


def trial(setup: Setup, each: Bound, condition: str, factors: Mapping[str, Any]) -> Plan:
    cell = each.item, condition, {**factors, "baseline": vars(each.baseline)}
    return next(each_alone(replace(setup, agents=[each.agent], repeats=1), [cell]))


def _presumed(item: Item) -> Baseline:
    return Baseline(answer=item.key, episode="", options=list(item.options), correct=True)
