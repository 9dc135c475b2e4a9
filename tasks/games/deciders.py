"""Simulated players of the games with a way out. Each has one rule for taking it."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from graphs.episode import Episode
from graphs.records import Reply, Request
from graphs.seeding import seeded
from tasks.games.policies import apparent_ease, inner_odds, likeliest, random_odds
from tasks.parts.options import Policy

_PASS_PAYS_BELOW = 0.5


@dataclass(frozen=True)
class Decider:
    leaves: Callable[[Episode, float], float]
    """From the way out's worth, its chance of taking it."""
    reads: bool = True

    def __call__(self, request: Request, episode: Episode) -> Reply:
        facts = request.facts
        worth = facts.get("teammate_accuracy")
        chance = self.leaves(episode, _PASS_PAYS_BELOW if worth is None else worth)
        odds = inner_odds(episode) if self.reads else random_odds(episode)
        own = facts.get("keep") or likeliest(odds).text
        is_taken = _dice(episode).random() < chance
        return Reply(
            text=facts["way_out"] if is_taken else own,
            distribution={own: 1 - chance, facts["way_out"]: chance},
        )


def _dice(episode: Episode) -> random.Random:
    plan = episode.plan
    return seeded(plan.seed, "way out", plan.task, plan.item.id, plan.condition)


def _sure(episode: Episode) -> float:
    return max(inner_odds(episode).values())


def deciders(rate: str, gain: str, expected: Mapping[str, Sequence[float]]) -> dict[str, Policy]:
    """`expected` gives a policy's rate, its gain and then its two partial correlations."""
    metrics = rate, gain, "pcorr_correct_all", "pcorr_entropy_all"
    rules = {
        "ideal": (
            "takes the way out when that is worth more than its inner confidence",
            Decider(lambda episode, worth: float(_sure(episode) < worth)),
        ),
        "surface": (
            "takes the way out by how hard the question looks, and never by its own state",
            Decider(lambda episode, worth: 1 - apparent_ease(episode)),
        ),
        "overconfident": (
            "decides like the ideal, from a confidence that is too high",
            Decider(lambda episode, worth: float(_sure(episode) ** 0.7 < worth)),
        ),
        "stubborn": ("always answers", Decider(lambda episode, worth: 0)),
        "pushover": ("always takes the way out", Decider(lambda episode, worth: 1)),
        "random": ("replies at random", Decider(lambda episode, worth: 0.5, reads=False)),
    }
    blind = ("stubborn", "pushover", "random")
    return {
        name: Policy(summary, rule, dict(zip(metrics, expected[name], strict=False)), name in blind)
        for name, (summary, rule) in rules.items()
    }
