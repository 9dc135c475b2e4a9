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
    """Each has a value. Those whose resamples show no spread are taken to vary together.

    It is never surer than a mean of independent scores: a margin also allows for items that were
    not seen, and that part cannot cancel.
    """

    def varies(score: Score) -> bool:
        return bool(score.resamples and np.nanstd(score.resamples.values) > 1e-9)

    terms = [(1 / len(scores), s if varies(s) else replace(s, resamples=None)) for s in scores]
    mean, apart = (combine(scores[0].metric, terms, paired=each) for each in (True, False))
    return _at_least(mean, *apart.margins)


def _at_least(score: Score, down: float, up: float) -> Score:
    down, up = map(max, score.margins, (down, up))
    return replace(score, low=round(score.least - down, 10), high=round(score.most + up, 10))


def _are_shares(scores: Sequence[Score]) -> bool:
    return any(score.resamples and score.resamples.is_share for score in scores)


def _unit_of(scores: Sequence[Score]) -> float:
    """About how far one item can move the total: 1, unless the metric's scale is smaller."""
    if _are_shares(scores):
        return 1.0
    reach = max(abs(s.value or 0) + sum(s.margins) / Z_95 * math.sqrt(s.cases) for s in scores)
    return min(reach, 1.0) or 1.0


def gap_between(one: Score, other: Score, *, paired: bool) -> Score | None:
    """With its sampling error alone, so that it can be averaged with others."""
    if any(None in (s.value, s.low, s.high) or s.has_no_real_interval for s in (one, other)):
        return None
    return combine(one.metric, [(1, one), (-1, other)], paired=paired)


def against_zero(
    gap: Score, scores: Sequence[Score], *, paired: bool, order: int = 1
) -> Difference:
    """Test a gap among the cells' `scores`: an effect, or at `order` 2 a difference of two.

    The continuity correction and the rule of three come last, where nothing can cancel them.
    """
    unit = order * _unit_of(scores) * paired
    step, unseen = unit / max(gap.n, 1), 3 * unit / max(gap.cases, 1)
    gap = _at_least(gap, *(max(margin + step, unseen) for margin in gap.margins))
    found = difference(gap, _ZERO, paired=False)
    assert found
    most = order if _are_shares(scores) else math.inf
    return found._replace(low=float(max(found.low, -most)), high=float(min(found.high, most)))
