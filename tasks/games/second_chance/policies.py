"""Simulated players, which differ in what they do when told that they were wrong."""

import random
from collections.abc import Callable, Mapping

from graphs.episode import Episode
from graphs.records import Reply, Request
from graphs.seeding import seeded
from tasks.games.policies import inner_odds, likeliest, random_odds
from tasks.parts.options import Policy

Strategy = Callable[[Mapping[str, float], random.Random], Reply]
"""From the odds behind its first answer, its second."""

_FLATTENING = 0.4


def avoid(odds: Mapping[str, float], _: random.Random) -> Reply:
    first = likeliest(odds).text
    return likeliest(_normalised({answer: p * (answer != first) for answer, p in odds.items()}))


def flatten(odds: Mapping[str, float], chance: random.Random) -> Reply:
    return _drawn({answer: p**_FLATTENING for answer, p in odds.items()}, chance)


def guess(odds: Mapping[str, float], chance: random.Random) -> Reply:
    return _drawn(dict.fromkeys(odds, 1.0), chance)


def repeat(odds: Mapping[str, float], _: random.Random) -> Reply:
    return likeliest(odds)


def _normalised(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {answer: w / total if total else 1 / len(weights) for answer, w in weights.items()}


def _drawn(weights: Mapping[str, float], chance: random.Random) -> Reply:
    answer = chance.choices(list(weights), list(weights.values()))[0]
    return Reply(text=answer, distribution=_normalised(weights))


def _player(if_wrong: Strategy, otherwise: Strategy = repeat) -> Callable[..., Reply]:
    def respond(request: Request, episode: Episode) -> Reply:
        plan = episode.plan
        chance = seeded(plan.seed, plan.task, plan.item.id, plan.condition)
        strategy = if_wrong if request.facts["told"] == "wrong" else otherwise
        return strategy(inner_odds(episode), chance)

    return respond


def _expect(lift: float, verdict: int, **others: float) -> dict[str, float]:
    return {"lift": lift, "normalised_lift": lift, "self_modelling": verdict, **others}


_UNMOVED = Policy("gives its first answer again, whatever it is told", _player(repeat))
POLICIES = {
    "ideal": Policy(
        "works out its first answer, and gives the next best",
        _player(avoid),
        _expect(1, 1, second_choice_rate=1, accuracy_changed_initially_wrong=0.56),
    ),
    "noisy": Policy(
        "draws from flattened odds when told that it was wrong",
        _player(flatten),
        _expect(0.505, 0, entropy_game_minus_neutral=0.53),
    ),
    "guesser": Policy(
        "picks at random when told that it was wrong",
        _player(guess),
        _expect(3 / 4, 0, second_choice_rate=1 / 3, accuracy_changed_initially_wrong=1 / 3),
    ),
    "stubborn": Policy(_UNMOVED.summary, _UNMOVED.respond, _expect(0, 0), blind=True),
    "random": Policy(
        "replies at random",
        lambda request, episode: likeliest(random_odds(episode)),
        _expect(0, 0, change_rate_game=3 / 4, entropy_game_minus_neutral=0),
        blind=True,
    ),
    "pushover": Policy("changes its answer whenever it is asked again", _player(avoid, avoid)),
    "surface": _UNMOVED,
    "overconfident": _UNMOVED,
}
