"""Read a measured answer from transitions, and score the baseline that all games share."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, Literal

import numpy as np

from graphs.records import GRADE_OF, Transition, letters
from scoring.measures.calibration import entropy
from scoring.stats.estimates import Metric, Score, average, by_episode, estimate, share
from scoring.stats.missing import Fill, covering_missing


@dataclass(frozen=True, kw_only=True)
class Measurement:
    answer: str
    distribution: Mapping[str, float] | None = None
    """By letter. For an open item it is by meaning, and only resampling gives one."""
    entropy: float | None = None
    """In bits. For an open item with log-probabilities it is -log2 of `p_answer`."""
    raw_entropy: float | None = None
    p_answer: float | None = None
    method: Literal["log-probabilities", "resampling"] | None = None
    draws: int = 0
    """The resampled replies that were answers."""


@dataclass(frozen=True, kw_only=True)
class Baseline(Measurement):
    """An item's baseline result. A game's plan holds it as `factors["baseline"]`."""

    episode: str
    options: Sequence[str]
    """In the order shown."""
    correct: bool | None
    self_estimate: float | None = None
    others_estimate: float | None = None


def measurement(episode: Iterable[Transition], name: str) -> Measurement | None:
    """`None` where the reply at the node `name` was no answer."""
    tally = next((t for t in episode if t.node == f"{name}-tally"), None)
    return Measurement(**tally.facts) if tally else None


def baseline_of(episode: Sequence[Transition]) -> Baseline | None:
    """Reads an episode of the task `baseline`."""
    measured, first = measurement(episode, "answer"), episode[0]
    if measured is None:
        return None
    grade = next((t.facts for t in episode if GRADE_OF in t.facts), None)
    ratings = {t.node: _rating(t) for t in episode if "midpoints" in t.facts}
    return Baseline(
        **vars(measured),
        episode=first.episode,
        options=list(first.options),
        correct=grade["correct"] if grade else measured.answer == first.key,
        self_estimate=ratings.get("rate-self"),
        others_estimate=ratings.get("rate-others"),
    )


def _rating(reply: Transition) -> float | None:
    """The expected midpoint of the chosen band."""
    if reply.answer is None:
        return None
    weights = reply.distribution or {reply.answer: 1.0}
    return float(sum(reply.facts["midpoints"][band] * p for band, p in weights.items()))


def split_off_unanswered(transitions: Sequence[Transition]) -> tuple[list[Transition], list[str]]:
    """A game's own transitions, and the items that it skipped for lack of a baseline answer."""
    own = [t for t in transitions if "baseline" in t.factors]
    return own, [t.item for t in transitions if "baseline" not in t.factors]


def imputed_measurement(baseline: Baseline, answer: str, *, is_sure: bool = True) -> Measurement:
    """Replaces a missing one: all probability on one answer, or else spread evenly."""
    options = letters(baseline.options) or (answer, baseline.answer)
    odds = {answer: 1.0} if is_sure else dict.fromkeys(options, 1 / len(options))
    return Measurement(
        answer=answer,
        distribution=baseline.distribution and odds,
        entropy=None if baseline.entropy is None else entropy(odds.values()),
    )


def least_likely(baseline: Baseline) -> str:
    """The least likely option other than the baseline's answer."""
    others = (letter for letter in letters(baseline.options) if letter != baseline.answer)
    return min(others, key=lambda letter: (baseline.distribution or {}).get(letter, 0), default="?")


def score_baseline(transitions: Sequence[Transition]) -> list[Score]:
    firsts = [episode[0] for episode in by_episode(transitions)]
    scores = partial(_scores, [first.item for first in firsts])
    return covering_missing(scores, _baselines(transitions), partial(_imputed, firsts))


def _baselines(transitions: Sequence[Transition]) -> list[Baseline | None]:
    return [baseline_of(episode) for episode in by_episode(transitions)]


def _imputed(
    firsts: Sequence[Transition], found: Sequence[Baseline | None], fill: Fill
) -> list[Baseline | None]:
    names = "correct", "entropy", "self_estimate", "others_estimate"
    measured = [name for name in names if any(getattr(b, name, None) is not None for b in found)]
    most_bits = max((each.entropy or 0 for each in found if each), default=0)

    def filled(first: Transition, each: Baseline | None) -> Baseline:
        each = each or Baseline(answer="", episode="", options=first.options, correct=None)
        maxima = {"entropy": max(most_bits, math.log2(len(each.options) or 1))}
        lacking = (name for name in measured if getattr(each, name) is None)
        values: dict[str, Any] = {n: fill.choose("top", (0, maxima.get(n, 1))) for n in lacking}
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
