"""Test the difference between two agents' scores, and correct for making many tests."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from scoring.stats.combining import combine
from scoring.stats.estimates import Z_95, Score

ALPHA = 0.05
SMALLEST_OF_INTEREST = 0.05
_POWER = 0.8
# Below this lies the rounding of stated probabilities.
_NEGLIGIBLE = 5e-4


class Difference(NamedTuple):
    value: float
    low: float
    high: float
    p: float
    unknown: float = 0
    """How much of the interval's width is owed to missing replies. More items leave it as it is."""

    def items_to_settle(self, items: int, tests: int) -> int | None:
        """How many would likely show this difference, or the smallest of interest, among `tests`.

        `None` if the interval already lies within that smallest one, or missing replies hide it.
        """
        if max(-self.low, self.high, 3 / items) < SMALLEST_OF_INTEREST:
            return None
        error = (self.high - self.low - self.unknown) / (2 * Z_95)
        reach = ndtri(1 - ALPHA / (2 * tests)) + ndtri(_POWER)
        sought = max(abs(self.value), SMALLEST_OF_INTEREST) - self.unknown
        if sought <= 0:
            return None
        needed: float = items * (reach * error / sought) ** 2
        needed = max(needed, items + 1, 3 / SMALLEST_OF_INTEREST + 1)
        step = 10 ** max(0, int(math.log10(needed)) - 1)
        return int(math.ceil(needed / step) * step)


def difference(one: Score, other: Score, *, paired: bool) -> Difference | None:
    """`one` less `other`. The p-value is the one at which the interval would just reach 0."""
    if one.value is None or other.value is None:
        return None
    if one.has_no_real_interval or other.has_no_real_interval:
        return None
    gap = combine(one.metric, [(1, one), (-1, other)], paired=paired)
    value, low, high = gap.value or 0.0, gap.low or 0.0, gap.high or 0.0
    beyond_chance = gap.least if value > 0 else -gap.most
    towards_zero = gap.margins[0 if value > 0 else 1]
    if paired and one.resamples and one.resamples.is_share:
        # Few items may tell the two apart: correct for continuity, and apply the rule of three.
        step = 1 / gap.n
        beyond_chance -= step
        low, high = (
            max(-1, min(low - step, gap.least - 3 * step)),
            min(1, max(high + step, gap.most + 3 * step)),
        )
    if beyond_chance < _NEGLIGIBLE:
        return Difference(value, low, high, 1.0, gap.most - gap.least)
    p = 2 * float(ndtr(-Z_95 * beyond_chance / towards_zero)) if towards_zero else 0.0
    return Difference(value, low, high, p, gap.most - gap.least)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down adjustment."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    stepped = np.array(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(stepped))
    return list(map(float, adjusted))
