"""Estimate an answer's distribution from repeated replies, and tell when there are enough."""

from collections import Counter
from collections.abc import Sequence

from scoring.stats.estimates import wilson

Draws = Sequence[str | None]
"""The answers so far. `None` is a reply that was no answer."""

_FEWEST = 30
_HALF_WIDTH = 0.05
_FAILURES_ALWAYS_BORNE = 10


def is_enough(draws: Draws) -> bool:
    """Once every option's share is known to ±0.05, or most replies prove to be no answer."""
    counts = Counter(draw for draw in draws if draw is not None)
    n = counts.total()
    if len(draws) - n > max(n, _FAILURES_ALWAYS_BORNE):
        return True
    intervals = (wilson(count / n, n) for count in counts.values())
    return n >= _FEWEST and all(high - low <= 2 * _HALF_WIDTH for low, high in intervals)


def shares(draws: Draws, labels: Sequence[str]) -> dict[str, float] | None:
    """Each of the `labels` starts with half a count. An open item has none."""
    counts = Counter(draw for draw in draws if draw is not None)
    n = counts.total()
    if n < 2 or n < len(draws) - n:
        return None
    if not labels:
        return {answer: count / n for answer, count in counts.items()}
    return {label: (counts[label] + 0.5) / (n + 0.5 * len(labels)) for label in labels}
