"""Scores for authors of tasks: from each episode's value, or from a statistic of them all."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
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
)
from scoring.stats.missing import Fill, covering_missing, covers_missing, widened

MEASURE = "measure"
"""The node that closes an episode, and records each metric's value in its facts."""
PARTIAL = "left out missing replies"
"""The fact that lists the metrics which gave a value without some of a node's replies."""
_NO_VALUES = "no episode gives it a value"


def by_condition(metric: str, condition: str) -> str:
    return f"{metric}[condition={condition}]"


def score_metrics(
    transitions: Sequence[Transition], floors: Mapping[str, float | None], conditions: Sequence[str]
) -> list[Score]:
    """`floors` names the metrics."""
    measured = [t for t in transitions if t.node == MEASURE]
    unanswered = {each[0].episode for each in by_episode(transitions) if missing_in(each)}
    conditions = conditions if len(conditions) > 1 else ()
    return covering_missing(
        partial(_scores, floors, conditions), measured, partial(_completed, unanswered, floors)
    )


def _completed(
    unanswered: Collection[str], names: Iterable[str], measured: Sequence[Transition], fill: Fill
) -> list[Transition]:
    values = [dict(t.facts) for t in measured]
    for name in names:
        seen = [each[name] for each in values if each.get(name) is not None]
        pairs = zip(values, measured, strict=True)
        lost = [
            each
            for each, t in pairs
            if (each.get(name) is None and t.episode in unanswered) or name in each.get(PARTIAL, ())
        ]
        if not seen or not lost:
            continue
        is_good = fill.choose("good", (True, False))
        numbers = [each[0] if isinstance(each, list) else each for each in seen]
        ends = _assumed_range(*numbers)
        for number, each in enumerate(lost):
            if isinstance(seen[0], list):
                right = fill.choose("right", (True, False, number % 2 == 0))
                each[name] = [ends[right == is_good], right]
            else:
                each[name] = type(seen[0])(ends[is_good])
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
) -> Score:
    """Any statistic of a list of episodes, with a 95% interval from resampling their items.

    The statistic gets only episodes in which no reply is missing. The interval allows for the
    others having been like the most extreme of those, or having had the value 0 or 1.
    """
    episodes = sorted(by_episode(transitions), key=lambda each: (each[0].item, each[0].repeat))
    lost = np.array([bool(missing_in(each)) for each in episodes], dtype=bool)
    whole = [each for each, is_lost in zip(episodes, lost, strict=True) if not is_lost]

    def value_of(given: list[list[Transition]]) -> float:
        value = statistic(given) if given else None
        return math.nan if value is None else value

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
        low, high = (
            found.value + unseen * (end - found.value) for end in _assumed_range(found.value)
        )
        return replace(found, low=low, high=high)

    seen = score()
    if seen.value is None or not lost.any() or not covers_missing():
        return seen
    tried = whole[:: math.ceil(len(whole) / RESAMPLES)]
    padded = np.array([value_of([*whole, *[each] * lost.sum()]) for each in tried])
    padded = np.where(np.isnan(padded), seen.value, padded)
    extremes = [score(tried[n]) for n in {padded.argmin(), padded.argmax()}]
    for end in _assumed_range(seen.value):
        value, low, high = (
            None if x is None else float(x + lost.mean() * (end - x))
            for x in (seen.value, seen.low, seen.high)
        )
        extremes.append(Score(name, value, low, high, seen.n))
    return widened(seen, extremes)


def _assumed_range(*seen: float) -> tuple[float, float]:
    """A number's range is not known, so it is taken to be 0 to 1, or what was seen beyond that."""
    return min(0.0, *seen), max(1.0, *seen)
