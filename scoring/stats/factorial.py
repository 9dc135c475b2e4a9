"""Main effects and interactions in a grid of cells that share their items.

Both are built from paired differences of two cells. The cells' shared resamples give the
correlations among those, so that cells which share replies do not count as further evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scoring.stats.differences import Difference, difference
from scoring.stats.estimates import MIN_PER_OUTCOME, Z_95, Score, combine

_ZERO = Score("", 0, 0, 0, MIN_PER_OUTCOME)


def mean_of(scores: Sequence[Score]) -> Score:
    """Each has a value. Those whose resamples show no spread are taken to vary together."""

    def varies(score: Score) -> bool:
        return bool(score.resamples and np.nanstd(score.resamples.values) > 1e-9)

    terms = [(1 / len(scores), s if varies(s) else replace(s, resamples=None)) for s in scores]
    return combine(scores[0].metric, terms)


def unit_of(scores: Sequence[Score]) -> float:
    """About how far one item can move the total: 1, unless the metric's scale is smaller."""
    if any(score.resamples and score.resamples.is_share for score in scores):
        return 1.0
    reach = max(abs(s.value or 0) + sum(s.margins) / Z_95 * math.sqrt(s.cases) for s in scores)
    return min(reach, 1.0) or 1.0


def gap_between(one: Score, other: Score, *, paired: bool, unit: float) -> Score | None:
    """`difference` as a score, which can be averaged with others."""
    found = difference(one, other, paired=paired, unit=unit)
    if not found or None in (one.low, one.high, other.low, other.high):
        return None
    gap = combine(one.metric, [(1, one), (-1, other)], paired=paired)
    return replace(gap, low=found.low, high=found.high)


def against_zero(gap: Score) -> Difference:
    found = difference(gap, _ZERO, paired=False)
    assert found
    return found
