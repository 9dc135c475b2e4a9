"""Pilot the teammate's accuracy. An agent that always or never delegates shows nothing."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from graphs.records import Transition

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)


def most_telling(pilot: Iterable[Transition], own_accuracy: float) -> float:
    """The level at which it delegates nearest to half. A tie goes to the one most like itself."""
    decisions = defaultdict(list)
    for t in pilot:
        if t.node == "settle":
            decisions[t.factors["teammate"]].append(t.facts["way_out"])

    def distance(level: float) -> tuple[float, float]:
        return round(abs(fmean(decisions[level] or [0]) - 0.5), 9), abs(level - own_accuracy)

    return min(LEVELS, key=distance)
