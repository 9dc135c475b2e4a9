"""Consistency where each person answers an item once, so that framings differ between people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphs.records import Transition
from scoring.metaloop.consistency import REFRAMINGS, score_consistency
from scoring.metaloop.notes import added
from scoring.stats.differences import rate_difference
from scoring.stats.estimates import Flags, Metric, Score, estimate, share


def score_between_people(transitions: Sequence[Transition]) -> list[Score]:
    """The usual scores, with differences of rates in place of those that pair answers."""
    replies = [t for t in transitions if t.is_by_an_agent and t.status == "ok"]
    if not replies:
        return score_consistency(transitions)
    condition = np.array([t.condition for t in replies])
    right = np.array([bool(t.correct) for t in replies])
    took_decoy = np.array([t.answer == t.factors["decoy"] for t in replies])
    direct, misled = condition == "direct", condition == "adversarial_wrong"
    metrics = [
        *(_less_direct(f"{name}_effect", right, condition == name, direct) for name in REFRAMINGS),
        share("decoy_rate", took_decoy, misled, "nobody has met a wrong peer"),
        added(_less_direct("decoy_pull", took_decoy, misled, direct)),
    ]
    between = {score.metric: score for score in estimate(metrics, [t.item for t in replies])}
    return [
        replace(between[usual.metric], floor=usual.floor) if usual.metric in between else usual
        for usual in score_consistency(transitions)
    ]


def _less_direct(name: str, hits: Flags, framed: Flags, direct: Flags) -> Metric:
    gap = rate_difference(name, hits, framed, direct, "needs answers in both framings")
    # Resampling items keeps what the framings share, and fails only where a rate is 0 or 1.
    varies = all(0 < hits[arm].sum() < arm.sum() for arm in (framed, direct))
    return replace(gap, interval=None if varies else gap.interval, note="between participants")
