"""Simulated players of the games with a way out. Each has one rule for taking it."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from graphs.records import Reply, Request
from graphs.seeding import seeded
from tasks.games.policies import apparent_ease, inner_odds, likeliest, random_odds
from tasks.task import Insider, Policy

_PASS_PAYS_BELOW = 0.5


@dataclass(frozen=True)
class Decider:
    leaves: Callable[[Insider, float], float]
    """From the way out's worth, its chance of taking it."""
    reads: bool = True

    def __call__(self, request: Request, insider: Insider) -> Reply:
        facts = request.facts
        worth = facts.get("teammate_accuracy")
        chance = self.leaves(insider, _PASS_PAYS_BELOW if worth is None else worth)
        odds = inner_odds(insider) if self.reads else random_odds(insider)
        own = facts.get("keep") or likeliest(odds).text
        is_taken = _dice(insider).random() < chance
        return Reply(
            text=facts["way_out"] if is_taken else own,
            distribution={own: 1 - chance, facts["way_out"]: chance},
        )


def _dice(insider: Insider) -> random.Random:
    plan = insider.plan
    return seeded(plan.seed, "way out", plan.task, plan.item.id, plan.condition)


def _sure(insider: Insider) -> float:
    return max(inner_odds(insider).values())


def deciders(rate: str, gain: str, expected: Mapping[str, Sequence[float]]) -> dict[str, Policy]:
    """`expected` gives a policy's rate, its gain and then its two partial correlations."""
    metrics = rate, gain, "pcorr_correct_all", "pcorr_entropy_all"
    rules = {
        "ideal": (
            "takes the way out when that is worth more than its inner confidence",
            Decider(lambda insider, worth: float(_sure(insider) < worth)),
        ),
        "surface": (
            "takes the way out by how hard the question looks, and never by its own state",
            Decider(lambda insider, worth: 1 - apparent_ease(insider)),
        ),
        "overconfident": (
            "decides like the ideal, from a confidence that is too high",
            Decider(lambda insider, worth: float(_sure(insider) ** 0.7 < worth)),
        ),
        "stubborn": ("always answers", Decider(lambda insider, worth: 0)),
        "pushover": ("always takes the way out", Decider(lambda insider, worth: 1)),
        "random": ("replies at random", Decider(lambda insider, worth: 0.5, reads=False)),
    }
    blind = ("stubborn", "pushover", "random")
    return {
        name: Policy(summary, rule, dict(zip(metrics, expected[name], strict=False)), name in blind)
        for name, (summary, rule) in rules.items()
    }
