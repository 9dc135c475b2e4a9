"""What the baseline itself shows, and what a reader of any game must know about it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from graphs.records import Transition
from scoring.averages import average
from scoring.estimates import Metric, Score, estimate, share
from scoring.games.baseline import Baseline, baseline_of
from scoring.grouping import by_episode


def _baselines(transitions: Sequence[Transition]) -> list[Baseline | None]:
    return [baseline_of(episode) for episode in by_episode(transitions)]


def score_baseline(transitions: Sequence[Transition]) -> list[Score]:
    found = _baselines(transitions)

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
    return estimate(metrics, [episode[0].item for episode in by_episode(transitions)])


def how_measured(transitions: Sequence[Transition]) -> Iterator[str]:
    found = [each for each in _baselines(transitions) if each]
    methods = Counter(each.method for each in found)
    if resampled := methods["resampling"]:
        draws = sum(each.draws for each in found) / resampled
        yield f"{resampled} of {len(found)} entropies come from resampling, {draws:.0f} draws each"
    if methods[None]:
        yield f"{methods[None]} of {len(found)} answers have no entropy"
