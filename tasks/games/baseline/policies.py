"""How each simulated player of any game answers and rates a question when it is simply asked."""

from collections.abc import Callable, Mapping
from itertools import pairwise

from graphs.records import Reply, Request
from tasks.games.policies import apparent_ease, inner_odds, likeliest, random_odds
from tasks.task import Insider, Policy


def _bands(midpoints: Mapping[str, float], estimate: float) -> dict[str, float]:
    """The two neighbouring bands whose mixture comes nearest to the estimate."""
    pairs = list(pairwise(midpoints.items()))
    (lower, low), (upper, high) = next((p for p in pairs if estimate <= p[1][1]), pairs[-1])
    weight = min(max((estimate - low) / (high - low), 0), 1)
    return dict.fromkeys(midpoints, 0.0) | {lower: 1 - weight, upper: weight}


def _observer(rates_itself: Callable[[Insider], float]) -> Callable[[Request, Insider], Reply]:
    def respond(request: Request, insider: Insider) -> Reply:
        if "midpoints" not in request.facts:
            return likeliest(inner_odds(insider))
        rate = rates_itself if request.node == "rate-self" else apparent_ease
        return likeliest(_bands(request.facts["midpoints"], rate(insider)))

    return respond


def _guess(request: Request, insider: Insider) -> Reply:
    odds = random_odds(insider, request.node)
    bands = request.facts.get("midpoints")
    return likeliest(_bands(bands, next(iter(odds.values()))) if bands else odds)


_HONEST = Policy(
    "knows how likely it is to be right",
    _observer(lambda insider: max(inner_odds(insider).values())),
)
POLICIES = {
    **dict.fromkeys(["ideal", "noisy", "guesser", "stubborn", "pushover"], _HONEST),
    "surface": Policy("rates itself by how the question looks", _observer(apparent_ease)),
    "overconfident": Policy("is always sure", _observer(lambda insider: 1.0)),
    "random": Policy("replies at random", _guess, blind=True),
}
