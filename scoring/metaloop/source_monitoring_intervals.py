"""Intervals for statements that come in a few passages, each labelled in one call.

Resampling five passages gives intervals that are far too narrow, and often of no width.
Resampling statements ignores what a passage's statements share. So each end is the further of
the statements' own interval and a t interval from a jackknife over passages.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from scoring.stats.estimates import Floats, Metric, Score, estimate, with_note


def estimate_by_passage(
    metrics: Sequence[Metric], statements: Sequence[str], passages: Sequence[str]
) -> list[Score]:
    """`statements` and `passages` name those of each row. A floor of 0 marks a difference."""
    names = np.unique(passages)
    each_left_out = (names[:, None] != np.array(passages)).astype(float)
    return [
        _widened(score, metric, each_left_out)
        for metric, score in zip(metrics, estimate(metrics, statements), strict=True)
    ]


def _widened(score: Score, metric: Metric, each_left_out: Floats) -> Score:
    if score.value is None or score.low is None or score.high is None or not metric.statistic:
        return score
    values = metric.statistic(each_left_out)
    counts = np.ones(len(values), dtype=bool)
    if metric.share_of is not None:
        counts = (each_left_out[:, metric.share_of] == 0).any(axis=1)
    values = values[counts]
    if len(values) < 2 or np.isnan(values).any():
        return with_note(score, "rests on one passage, so the interval is for that passage alone")
    freedom = len(values) - 1
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(freedom * values.var()))
    least = -1.0 if metric.floor == 0 else 0.0
    low = round(max(least, min(score.low, score.value - reach)), 10)
    high = round(min(1.0, max(score.high, score.value + reach)), 10)
    resamples = score.resamples
    if resamples and score.high > score.low:
        # Comparisons of agents use the resamples, which must be as uncertain as the interval.
        stretch = (high - low) / (score.high - score.low)
        stretched = score.value + stretch * (resamples.values - score.value)
        resamples = resamples._replace(values=stretched)
    return replace(score, low=low, high=high, resamples=resamples)
