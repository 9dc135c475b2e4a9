"""Scores for authors of tasks: from each episode's value, or from a statistic of them all."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from graphs.records import Transition, missing_in
from scoring.measures.confidence import strata_of, stratified_auroc
from scoring.stats.estimates import (
    MIN_PER_OUTCOME,
    RESAMPLES,
    Flags,
    Floats,
    Metric,
    Score,
    average,
    by_episode,
    estimate,
    share,
    wilson,
    with_note,
)
from scoring.stats.missing import Fill, covering_missing, covers_missing, widened

MEASURE = "measure"
"""The node that closes an episode, and records each metric's value in its facts."""
PARTIAL = "left out missing replies"
"""The fact that lists the metrics which gave a value without some of a node's replies."""
_NO_VALUES = "no episode gives it a value"
ASSUMES_RANGE = "missing values are assumed to lie"
_ROUNDING = 1e-9

Range = tuple[float, float]
RANGE_ADVICE = "Give the least and the most that it can be, as in range=(-1, 1)"


def is_range(given: Any) -> bool:
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    is_finite = is_pair and all(isinstance(end, Real) and math.isfinite(end) for end in given)
    return is_finite and given[0] < given[1]


def check_within(name: str, value: float, declared: Range | None) -> None:
    if declared and not declared[0] - _ROUNDING <= value <= declared[1] + _ROUNDING:
        raise ValueError(
            f"The metric {name} gave {value:g}, outside its range of {declared[0]:g} to "
            f"{declared[1]:g}. Correct the metric or its range=."
        )


def by_condition(metric: str, condition: str) -> str:
    return f"{metric}[condition={condition}]"


def score_metrics(
    transitions: Sequence[Transition],
    floors: Mapping[str, float | None],
    ranges: Mapping[str, Range | None],
    conditions: Sequence[str],
) -> list[Score]:
    """`floors` and `ranges` have an entry for each metric."""
    measured = [t for t in transitions if t.node == MEASURE]
    unanswered = {each[0].episode for each in by_episode(transitions) if missing_in(each)}
    conditions = conditions if len(conditions) > 1 else ()
    scores = covering_missing(
        partial(_scores, floors, conditions), measured, partial(_completed, unanswered, ranges)
    )

    def noted(score: Score) -> Score:
        name = score.metric.partition("[")[0]
        seen = _seen(name, measured)
        if ranges[name] or all(isinstance(each, bool) for each in seen):
            return score
        # Only the order of confidences counts, and a probability has a known range.
        ends = _assumed_range(seen)
        return score if isinstance(seen[0], list) and ends == (0, 1) else _assuming(score, ends)

    # Filling in with an assumed end may change nothing, and the true end still would.
    lacking = {name for name in ranges for t in measured if _is_lost(name, t, unanswered)}
    return [noted(s) if s.metric.partition("[")[0] in lacking else s for s in scores]


def _seen(name: str, measured: Sequence[Transition]) -> list[Any]:
    return [t.facts[name] for t in measured if t.facts.get(name) is not None]


def _is_lost(name: str, measured: Transition, unanswered: Collection[str]) -> bool:
    is_left_out = measured.facts.get(name) is None and measured.episode in unanswered
    return is_left_out or name in measured.facts.get(PARTIAL, ())


def _completed(
    unanswered: Collection[str],
    ranges: Mapping[str, Range | None],
    measured: Sequence[Transition],
    fill: Fill,
) -> list[Transition]:
    values = [dict(t.facts) for t in measured]
    for name, declared in ranges.items():
        seen = _seen(name, measured)
        pairs = zip(values, measured, strict=True)
        lost = [each for each, t in pairs if _is_lost(name, t, unanswered)]
        if not seen or not lost:
            continue
        is_good = fill.choose("good", (True, False))
        ends = declared or _assumed_range(seen)
        is_share = ends == (0, 1) and all(isinstance(each, bool) for each in seen)
        for number, each in enumerate(lost):
            if isinstance(seen[0], list):
                right = fill.choose("right", (True, False, number % 2 == 0))
                each[name] = [ends[right == is_good], right]
            else:
                each[name] = is_good if is_share else ends[is_good]
    return [replace(t, facts=facts) for t, facts in zip(measured, values, strict=True)]


def _scores(
    floors: Mapping[str, float | None], conditions: Sequence[str], measured: Sequence[Transition]
) -> list[Score]:
    measured = sorted(measured, key=lambda transition: (transition.item, transition.repeat))
    dealt = np.array([transition.condition for transition in measured])
    strata = strata_of(measured)
    metrics = []
    for name, floor in floors.items():
        values = [transition.facts.get(name) for transition in measured]
        given = np.array([value is not None for value in values])
        metrics.append(_metric(name, values, given, strata, floor))
        metrics += [
            _metric(by_condition(name, each), values, given & (dealt == each), strata, None)
            for each in conditions
        ]
    return estimate(metrics, [transition.item for transition in measured])


def _metric(name: str, values: list[Any], among: Flags, strata: Any, floor: float | None) -> Metric:
    """Flags give a share, numbers a mean, and pairs of confidence and outcome an AUROC2."""
    kinds, n = {type(value) for value in values if value is not None}, int(among.sum())
    if kinds == {list}:
        confidence, outcome = np.array([value or (0, 0) for value in values], dtype=float).T
        rights = int(outcome[among].sum())
        enough = min(rights, n - rights) >= MIN_PER_OUTCOME
        statistic = stratified_auroc(confidence, outcome == 1, strata, among) if enough else None
        too_few = f"needs {MIN_PER_OUTCOME} right and as many wrong; has {rights} and {n - rights}"
        reason = "no right and wrong answers share options, level and family" if enough else too_few
        return Metric(name=name, statistic=statistic, n=n, if_undefined=reason, floor=floor)
    numbers = np.array([value or 0 for value in values], dtype=float)
    if kinds == {bool}:
        return share(name, numbers == 1, among, _NO_VALUES, floor=floor)
    return average(name, numbers, among, _NO_VALUES, floor=floor)


def bootstrap(
    name: str,
    transitions: Sequence[Transition],
    statistic: Callable[[list[list[Transition]]], float | None],
    *,
    floor: float | None = None,
    range: Range | None = None,
) -> Score:
    """Any statistic of a list of episodes, with a 95% interval from resampling their items.

    The statistic gets only episodes in which no reply is missing. The interval allows for the
    others having been like the most extreme of those, or at either end of `range`: the least and
    the most that the statistic can be. Without one, 0 to 1 is assumed, and the note says so.
    """
    if range is not None and not is_range(range):
        raise ValueError(f"Bad value {range!r} for the range of {name}. {RANGE_ADVICE}.")
    episodes = sorted(by_episode(transitions), key=lambda each: (each[0].item, each[0].repeat))
    lost = np.array([bool(missing_in(each)) for each in episodes], dtype=bool)
    whole = [each for each, is_lost in zip(episodes, lost, strict=True) if not is_lost]

    def value_of(given: list[list[Transition]]) -> float:
        value = statistic(given) if given else None
        if value is None or not math.isfinite(value):
            return math.nan if value is None else value
        check_within(name, value, range)
        return value

    def score(stand_in: list[Transition] | None = None) -> Score:
        used = [stand_in if gone else each for each, gone in zip(episodes, lost, strict=True)]
        numbers = np.arange(len(used))

        def of_each(weights: Floats) -> Floats:
            drawn = (np.repeat(numbers, row.astype(int)).tolist() for row in weights)
            return np.array([value_of([e for n in row if (e := used[n])]) for row in drawn], float)

        why = "the statistic is undefined for these episodes"
        metric = Metric(name=name, statistic=of_each, n=len(whole), if_undefined=why, floor=floor)
        found = estimate([metric], [each[0].item for each in episodes])[0]
        if found.value is None or found.low != found.high:
            return found
        # Resampling cannot see what a run happened never to meet. This is Wilson's allowance.
        unseen = wilson(0, len({each[0].item for each in used if each}))[1]
        ends = range or _assumed_range([found.value])
        low, high = (found.value + unseen * (end - found.value) for end in ends)
        return replace(found, low=low, high=high)

    seen = score()
    if seen.value is None or not lost.any() or not covers_missing():
        return seen
    tried = whole[:: math.ceil(len(whole) / RESAMPLES)]
    padded = np.array([value_of([*whole, *[each] * lost.sum()]) for each in tried])
    padded = np.where(np.isnan(padded), seen.value, padded)
    extremes = [score(tried[n]) for n in {padded.argmin(), padded.argmax()}]
    ends = range or _assumed_range([seen.value])
    for end in ends:
        value, low, high = (
            None if x is None else float(x + lost.mean() * (end - x))
            for x in (seen.value, seen.low, seen.high)
        )
        extremes.append(Score(name, value, low, high, seen.n))
    covered = widened(seen, extremes)
    return covered if range else _assuming(covered, ends)


def _assumed_range(seen: Sequence[Any]) -> Range:
    """Where none is declared: 0 to 1, or what was seen beyond that."""
    numbers = [each[0] if isinstance(each, list) else each for each in seen]
    return min([0.0, *numbers]), max([1.0, *numbers])


def _assuming(score: Score, ends: Range) -> Score:
    note = (
        f"{ASSUMES_RANGE} from {ends[0]:.3g} to {ends[1]:.3g}, and the interval is too narrow if "
        "they can lie beyond: give the metric its range="
    )
    return score if score.value is None else with_note(score, note)
