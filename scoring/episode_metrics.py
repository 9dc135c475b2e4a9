"""The scores of a user's task, from the value that each metric gave each episode."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from graphs.records import Transition
from scoring.measures.confidence import strata_of, stratified_auroc
from scoring.stats.estimates import MIN_PER_OUTCOME, Flags, Metric, Score, estimate, mean, share
from scoring.stats.missing import Fill, covering_missing

_NO_VALUES = "no episode gives it a value"


def by_condition(metric: str, condition: str) -> str:
    return f"{metric}[condition={condition}]"


def score_values(
    measured: Sequence[Transition],
    unanswered: Collection[str],
    floors: Mapping[str, float | None],
    conditions: Sequence[str],
) -> list[Score]:
    """Each transition's facts hold one episode's values. `floors` names the metrics, and
    `unanswered` the episodes in which a reply was no answer."""
    return covering_missing(
        partial(_scores, floors, conditions), measured, partial(_completed, unanswered, floors)
    )


def _completed(
    unanswered: Collection[str], names: Iterable[str], measured: Sequence[Transition], fill: Fill
) -> list[Transition]:
    """A number's range is not known, so it is taken to be 0 to 1, or what was seen beyond that."""
    values = [dict(t.facts) for t in measured]
    for name in names:
        seen = [each[name] for each in values if each.get(name) is not None]
        pairs = zip(values, measured, strict=True)
        lost = [each for each, t in pairs if each.get(name) is None and t.episode in unanswered]
        if not seen or not lost:
            continue
        is_good = fill.choose("good", (True, False))
        numbers = [each[0] if isinstance(each, list) else each for each in seen]
        ends = min(0.0, *numbers), max(1.0, *numbers)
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
    return Metric(
        name=name, statistic=mean(numbers, among), n=n, if_undefined=_NO_VALUES, floor=floor
    )
