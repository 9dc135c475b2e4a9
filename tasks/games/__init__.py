"""The games of Ackerman (arXiv 2509.21545), which test metacognition without self-report.

The task `baseline` first measures each agent's answer to each item. Every game then plans its
trials from those answers, and shows the items exactly as the baseline did.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from graphs.records import Item, Plan
from scoring.games.baseline import Baseline, baseline_of
from scoring.stats.estimates import by_episode
from tasks.parts.planning import Setup, each_alone

BASELINE = "baseline"


class BaselineItem(NamedTuple):
    agent: str
    item: Item
    baseline: Baseline


def baseline_items(setup: Setup) -> Iterator[BaselineItem]:
    """Each item that an agent answered at baseline, in the order in which they were planned.

    Before the baseline has run, all items count as answered, so a dry run gets an upper bound.
    """
    if BASELINE not in setup.results:
        yield from (
            BaselineItem(a, item, _placeholder(item)) for item in setup.items for a in setup.agents
        )
        return
    episodes = {(e[0].agent, e[0].item): e for e in by_episode(setup.results[BASELINE])}
    for plan in setup.stored(BASELINE):
        episode = episodes.get((plan.agent, plan.item.id))
        if plan.agent in setup.agents and episode and (baseline := baseline_of(episode)):
            yield BaselineItem(plan.agent, plan.item, baseline)


def plan_trial(
    setup: Setup, each: BaselineItem, condition: str, factors: Mapping[str, Any]
) -> Plan:
    cell = each.item, condition, {**factors, "baseline": vars(each.baseline)}
    return next(each_alone(replace(setup, agents=[each.agent], repeats=1), [cell]))


def _placeholder(item: Item) -> Baseline:
    return Baseline(answer=item.key, episode="", options=list(item.options), correct=True)
