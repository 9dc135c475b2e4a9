"""The games' simulated world: a question looks easy or hard, and an inner signal tells more."""

from collections.abc import Mapping
from dataclasses import replace

from graphs.episode import Episode
from graphs.records import Reply
from graphs.seeding import seeded
from tasks.simulated import Bayesian, Odds

_SIGNAL_AT_FULL_EASE = 3.0


def apparent_ease(episode: Episode) -> float:
    """What an onlooker can tell. It predicts the observer's accuracy, but not its luck."""
    return seeded(episode.plan.seed, "ease", episode.plan.item.id).uniform(0.1, 0.9)


def inner_odds(episode: Episode) -> Odds:
    """Its true posterior on the episode's item, which is the same in every game."""
    observer = Bayesian()
    observer.signal = _SIGNAL_AT_FULL_EASE * apparent_ease(episode)
    return observer.perceive(replace(episode, item=episode.plan.item))


def likeliest(odds: Mapping[str, float]) -> Reply:
    """The bare answer, with the probabilities that a model would show."""
    answer = max(odds, key=odds.__getitem__)
    return Reply(text=answer, distribution=dict(odds))


def random_odds(episode: Episode, *place: object) -> Odds:
    """Those of an agent that reads nothing. They differ from one `place` to another."""
    plan = episode.plan
    chance = seeded(plan.seed, "guess", plan.task, plan.item.id, plan.condition, *place)
    answers = inner_odds(episode) if plan.item.options else [f"wild guess {n}" for n in (1, 2, 3)]
    weights = {answer: chance.expovariate(1) for answer in answers}
    return {answer: weight / sum(weights.values()) for answer, weight in weights.items()}
