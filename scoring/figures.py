"""The data behind figures. Episodes are pooled, so a figure's size does not grow with a run's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple, TypeVar

import numpy as np

from graphs.records import PARTICIPANT, Transition
from scoring.measures import calibration
from scoring.stats.estimates import (
    MIN_PER_OUTCOME,
    Flags,
    Floats,
    Metric,
    Score,
    average,
    estimate,
    share,
)
from scoring.stats.participants import participants_in

STATES = RIGHT, WRONG, MISSING = "right", "wrong", "no answer"
_MOST_GROUPS = 10
_GROUP_SIZE = 12


class Point(NamedTuple):
    x: float
    y: Score
    panel: str = ""
    """Points with the same name here make one curve."""


class Flow(NamedTuple):
    """The answers that were in one state at a step, and in another or the same at the next."""

    step: str
    next_step: str
    state: str
    next_state: str
    number: int
    y: Score
    """Their share of all that were in `state`."""


Mark = TypeVar("Mark", Point, Flow)


def over_people(
    marks: Callable[[Sequence[Transition]], Iterable[Mark]], transitions: Sequence[Transition]
) -> list[Mark]:
    """The marks. Those of several people reach as far as resampling people would, too."""
    by_item = list(marks(transitions))
    if len(participants_in(transitions)) < 2:
        return by_item
    by_person = marks([replace(t, item=t.factors[PARTICIPANT]) for t in transitions])
    return [
        one._replace(y=_spanning(one.y, other.y))
        for one, other in zip(by_item, by_person, strict=True)
    ]


def _spanning(one: Score, other: Score) -> Score:
    ends = [end for end in (one.low, one.high, other.low, other.high) if end is not None]
    return replace(one, low=min(ends), high=max(ends)) if ends else one


def grouped(
    x: Floats, y: Floats, items: Sequence[str], panel: str = "", *, is_share: bool = True
) -> list[Point]:
    """The means of `x` and `y` in groups of like `x` and near-equal size. NaN is missing.

    There are at most ten, and no tie is split. They are not the bins of ECE.
    """
    known = ~np.isnan(x + y)
    if not known.any():
        return []
    edges = calibration.rating_edges(
        x[known], min(max(known.sum() // _GROUP_SIZE, 2), _MOST_GROUPS)
    )
    numbers = calibration.ratings(np.nan_to_num(x), edges)
    groups = [known & (numbers == number) for number in np.unique(numbers[known])]

    def metric(name: str, among: Flags) -> Metric:
        plain = average(name, y, among, "")
        return replace(plain, share_of=among) if is_share else plain

    scores = estimate([metric(f"group {n}", among) for n, among in enumerate(groups, 1)], items)
    return [
        Point(round(float(x[among].mean()), 10), score if is_share else _if_enough(score), panel)
        for among, score in zip(groups, scores, strict=True)
    ]


def _if_enough(score: Score) -> Score:
    """A bootstrap of a few values is far too narrow."""
    if score.n >= MIN_PER_OUTCOME:
        return score
    return replace(score, low=None, high=None, note="too few for an interval")


def flows(correct: Mapping[str, Floats], items: Sequence[str]) -> list[Flow]:
    """By step, whether each answer was right. A step that nobody answered is left out."""
    steps = {
        step: dict(zip(STATES, (each == 1, each == 0, np.isnan(each)), strict=True))
        for step, each in correct.items()
        if not np.isnan(each).all()
    }
    moves = {
        (step, next_step, state, next_state): moved
        for step, next_step in pairwise(steps)
        for state, next_state in product(STATES, repeat=2)
        if (moved := steps[step][state] & steps[next_step][next_state]).any()
    }
    shares = [share(str(m), moved, steps[m[0]][m[2]], "") for m, moved in moves.items()]
    scores = estimate(shares, items) if shares else []
    return [
        Flow(*move, int(moved.sum()), score)
        for (move, moved), score in zip(moves.items(), scores, strict=True)
    ]
