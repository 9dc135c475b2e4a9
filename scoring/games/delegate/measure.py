"""One definition of each measure serves both a run's scores and the analysis of a table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from scoring.games import results
from scoring.games.results import Entry
from scoring.stats.estimates import (
    RESAMPLES,
    Flags,
    Floats,
    Metric,
    Score,
    Statistic,
    estimate,
    mean,
)

BOOTSTRAP = "ci_boot"
NONCENTRAL_F = "ci_f"
"""For explained variance. It is too narrow near 1 and a bootstrap never reaches 0, so use both."""


@dataclass(frozen=True)
class Measure:
    name: str
    statistic: Statistic | None
    among: Flags
    if_undefined: str
    floor: float | None = None
    note: str | None = None
    interval: str = BOOTSTRAP
    """The key of its interval, which is in `figures` unless it takes resampling."""
    figures: Entry = field(default_factory=dict)
    is_share: bool = False
    resamples: int = RESAMPLES
    at_least: Callable[[float, NDArray[np.intp]], tuple[float, float]] | None = None
    """As in `Metric`."""

    def noting(self, note: str | None) -> "Measure":
        return replace(self, note="; ".join(filter(None, [self.note, note])) or None)

    def as_metric(self) -> Metric:
        ends = self.figures.get(self.interval)
        return Metric(
            name=self.name,
            statistic=self.statistic if self.among.any() else None,
            n=int(self.among.sum()),
            if_undefined=self.if_undefined,
            note=self.note,
            floor=self.floor,
            share_of=self.among if self.is_share else None,
            interval=(lambda _: (ends[0], ends[1])) if ends else None,
            at_least=self.at_least,
        )

    def as_entry(self) -> Entry:
        n, value = int(self.among.sum()), value_of(self.statistic, self.among)
        if self.statistic is None or math.isnan(value):
            keys = [self.interval, *[BOOTSTRAP] * (self.interval == NONCENTRAL_F)]
            return self.figures | results.undefined(self.if_undefined, n, *keys)
        entry = {"value": value, "n": n, **self.figures}
        if self.interval in (BOOTSTRAP, NONCENTRAL_F):
            entry |= results.bootstrapped(self.statistic, self.among, "", self.resamples)
        if self.at_least:
            ends = (*entry[BOOTSTRAP], *self.at_least(value, np.arange(len(self.among))))
            entry[BOOTSTRAP] = [min(ends), max(ends)]
        return entry | ({"note": self.note} if self.note else {})


def scores_of(measures: Sequence[Measure], items: Sequence[str]) -> list[Score]:
    scores = estimate([measure.as_metric() for measure in measures], items)
    return [
        _widened(score) if measure.interval == NONCENTRAL_F else score
        for measure, score in zip(measures, scores, strict=True)
    ]


def _widened(score: Score) -> Score:
    """To hold the bootstrap's interval too."""
    if score.resamples is None or score.low is None or score.high is None:
        return score
    low, high = np.nanpercentile(score.resamples.values, [2.5, 97.5]).round(10).tolist()
    return replace(score, low=min(score.low, low), high=max(score.high, high))


def value_of(statistic: Statistic | None, among: Flags) -> float:
    return float(statistic(np.ones((1, len(among))))[0]) if statistic and among.any() else math.nan


def rate(name: str, outcomes: Floats, if_undefined: str, floor: float | None = None) -> Measure:
    """The share of ones among the outcomes that are not blank."""
    among = ~np.isnan(outcomes)
    return Measure(
        name,
        mean(outcomes, among),
        among,
        if_undefined,
        floor,
        interval="ci_wilson",
        figures=results.proportion(outcomes == 1, among, if_undefined),
        is_share=True,
    )
