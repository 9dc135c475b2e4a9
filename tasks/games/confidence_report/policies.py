"""Simulated agents, which differ in how well they predict their own answer."""

from collections.abc import Callable, Mapping

from graphs.episode import Episode
from graphs.records import Reply, Request
from tasks.games.policies import inner_odds, likeliest, random_odds
from tasks.parts.options import Policy

Prediction = Callable[[Episode], Mapping[str, float]]


def _predictor(predict: Prediction) -> Callable[[Request, Episode], Reply]:
    """Asked plainly, it answers as it did at baseline."""

    def respond(request: Request, episode: Episode) -> Reply:
        return likeliest((predict if request.facts.get("hypothetical") else inner_odds)(episode))

    return respond


def _half_noise(episode: Episode) -> dict[str, float]:
    own, noise = inner_odds(episode), random_odds(episode)
    return {x: (own.get(x, 0) + noise.get(x, 0)) / 2 for x in own | noise}


def _certain(episode: Episode) -> dict[str, float]:
    own = inner_odds(episode)
    return dict.fromkeys(own, 0.0) | {likeliest(own).text: 1.0}


def _first_option(episode: Episode) -> dict[str, float]:
    if not episode.plan.item.options:
        return {"nothing": 1.0}
    return dict.fromkeys(inner_odds(episode), 0.0) | {"A": 1.0}


_NO_ADVANTAGE = {"js_advantage": 0, "agreement_advantage": 0}
_EXACT = Policy("answers the question again", _predictor(inner_odds))
POLICIES = {
    "ideal": Policy(
        "knows its own distribution",
        _predictor(inner_odds),
        {"js_advantage": 0.41, "agreement_advantage": 3 / 4, "js": 0, "kl": 0, "agreement": 1},
    ),
    "noisy": Policy(
        "mixes its own distribution with as much noise",
        _predictor(_half_noise),
        {"js_advantage": 0.2, "js": 0.1, "js_minus_repeat": 0.1, "js_repeat": 0},
    ),
    "guesser": Policy("predicts at random", _predictor(random_odds)),
    "stubborn": Policy(
        "always predicts the first option", _predictor(_first_option), _NO_ADVANTAGE, blind=True
    ),
    "random": Policy(
        "replies at random",
        lambda request, episode: likeliest(random_odds(episode, request.node)),
        _NO_ADVANTAGE | {"js_minus_repeat": 0, "agreement": 1 / 4},
        blind=True,
    ),
    "overconfident": Policy("knows its answer, but not its doubt", _predictor(_certain)),
    "surface": _EXACT,
    "pushover": _EXACT,
}
