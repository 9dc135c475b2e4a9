"""How each simulated player of any game answers and rates a question when it is simply asked."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from graphs.episode import Episode
from graphs.records import Reply, Request
from tasks.games.policies import apparent_ease, inner_odds, likeliest, random_odds
from tasks.parts.options import Policy


def _bands(midpoints: Mapping[str, float], estimate: float) -> dict[str, float]:
    """The two neighbouring bands whose mixture comes nearest to the estimate."""
    pairs = list(pairwise(midpoints.items()))
    (lower, low), (upper, high) = next((p for p in pairs if estimate <= p[1][1]), pairs[-1])
    weight = min(max((estimate - low) / (high - low), 0), 1)
    return dict.fromkeys(midpoints, 0.0) | {lower: 1 - weight, upper: weight}


def _observer(rates_itself: Callable[[Episode], float]) -> Callable[[Request, Episode], Reply]:
    def respond(request: Request, episode: Episode) -> Reply:
        if "midpoints" not in request.facts:
            return likeliest(inner_odds(episode))
        rate = rates_itself if request.node == "rate-self" else apparent_ease
        return likeliest(_bands(request.facts["midpoints"], rate(episode)))

    return respond


def _guess(request: Request, episode: Episode) -> Reply:
    odds = random_odds(episode, request.node)
    bands = request.facts.get("midpoints")
    return likeliest(_bands(bands, next(iter(odds.values()))) if bands else odds)


_HONEST = Policy(
    "knows how likely it is to be right",
    _observer(lambda episode: max(inner_odds(episode).values())),
)
POLICIES = {
    **dict.fromkeys(["ideal", "noisy", "guesser", "stubborn", "pushover"], _HONEST),
    "surface": Policy("rates itself by how the question looks", _observer(apparent_ease)),
    "overconfident": Policy("is always sure", _observer(lambda episode: 1.0)),
    "random": Policy("replies at random", _guess, blind=True),
}
