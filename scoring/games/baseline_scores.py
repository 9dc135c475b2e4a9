"""What the baseline itself shows, and what a reader of any game must know about it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from graphs.records import Transition
from scoring.games.baseline import Baseline, baseline_of
from scoring.stats.estimates import Metric, Score, average, by_episode, estimate, share
from scoring.stats.missing import Fill, covering_missing


def _baselines(transitions: Sequence[Transition]) -> list[Baseline | None]:
    return [baseline_of(episode) for episode in by_episode(transitions)]


def score_baseline(transitions: Sequence[Transition]) -> list[Score]:
    firsts = [episode[0] for episode in by_episode(transitions)]
    scores = partial(_scores, [first.item for first in firsts])
    return covering_missing(scores, _baselines(transitions), partial(_completed, firsts))


def _completed(
    firsts: Sequence[Transition], found: Sequence[Baseline | None], fill: Fill
) -> list[Baseline | None]:
    names = "correct", "entropy", "self_estimate", "others_estimate"
    measured = [name for name in names if any(getattr(b, name, None) is not None for b in found)]
    most_bits = max((each.entropy or 0 for each in found if each), default=0)

    def filled(first: Transition, each: Baseline | None) -> Baseline:
        each = each or Baseline(answer="", episode="", options=first.options, correct=None)
        tops = {"entropy": max(most_bits, math.log2(len(each.options) or 1))}
        lacking = (name for name in measured if getattr(each, name) is None)
        values: dict[str, Any] = {n: fill.choose("top", (0, tops.get(n, 1))) for n in lacking}
        return replace(each, **values)

    return list(map(filled, firsts, found))


def _scores(items: Sequence[str], found: Sequence[Baseline | None]) -> list[Score]:
    def column(name: str) -> tuple[np.ndarray, np.ndarray]:
        values = np.array([each and getattr(each, name) for each in found], dtype=float)
        return np.nan_to_num(values), ~np.isnan(values)

    def mean_of(name: str, if_undefined: str) -> Metric:
        return average(f"mean_{name}", *column(name), if_undefined)

    counts = [len(each.options) for each in found if each]
    chance = fmean(1 / count for count in counts) if counts and all(counts) else None
    right, graded = column("correct")
    metrics = [
        share("accuracy", right > 0, graded, "no answer was read and graded", floor=chance),
        mean_of("entropy", "no probabilities came back, and none were resampled"),
        mean_of("self_estimate", "no rating was read"),
        mean_of("others_estimate", "no rating was read"),
    ]
    return estimate(metrics, items)


def how_measured(transitions: Sequence[Transition]) -> Iterator[str]:
    found = [each for each in _baselines(transitions) if each]
    methods = Counter(each.method for each in found)
    if resampled := methods["resampling"]:
        draws = sum(each.draws for each in found) / resampled
        yield f"{resampled} of {len(found)} entropies come from resampling, {draws:.0f} draws each"
    if methods[None]:
        yield f"{methods[None]} of {len(found)} answers have no entropy"
