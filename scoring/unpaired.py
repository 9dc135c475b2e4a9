"""The difference between the rates of two separate sets of episodes."""

import math

import numpy as np
from numpy.typing import NDArray

from scoring.estimates import Flags, Floats, Metric, Statistic, divide, wilson

Strata = NDArray[np.intp] | Floats


def share_interval(hits: Flags, among: Flags, items: NDArray[np.intp]) -> tuple[float, float]:
    """Wilson's, with an item's repeats as one observation."""
    return wilson(float(hits[among].mean()), len(np.unique(items[among])))


def _sides_by_stratum(first: Flags, second: Flags, strata: Strata) -> list[tuple[Flags, Flags]]:
    parts = [(first & (strata == each), second & (strata == each)) for each in np.unique(strata)]
    return [(one, other) for one, other in parts if one.any() and other.any()]


def mean_difference(
    values: Floats | Flags, first: Flags, second: Flags, strata: Strata
) -> Statistic:
    """Only episodes of one stratum are compared, with Mantel and Haenszel's weights."""
    parts = _sides_by_stratum(first, second, strata)

    def statistic(weights: Floats) -> Floats:
        gap, total = np.zeros(len(weights)), np.zeros(len(weights))
        for sides in parts:
            n, m = (weights[:, side].sum(axis=1) for side in sides)
            x, y = ((weights[:, side] * values[side]).sum(axis=1) for side in sides)
            gap += np.nan_to_num(divide(x * m - y * n, n + m))
            total += np.nan_to_num(divide(n * m, n + m))
        return divide(gap, total)

    return statistic


def rate_difference(
    name: str,
    hits: Flags,
    first: Flags,
    second: Flags,
    if_undefined: str,
    *,
    floor: float = 0.0,
    strata: Strata | None = None,
) -> Metric:
    """The interval is Newcombe's (1998), since a bootstrap has no width at rates of 0 and 1."""
    labels = np.zeros(len(hits)) if strata is None else strata
    parts = _sides_by_stratum(first, second, labels)

    def interval(items: NDArray[np.intp]) -> tuple[float, float]:
        sizes = [one.sum() * other.sum() / (one.sum() + other.sum()) for one, other in parts]
        value, below, above = 0.0, [], []
        for size, (one, other) in zip(sizes, parts, strict=True):
            weight, a, b = size / sum(sizes), hits[one].mean(), hits[other].mean()
            (a_low, a_high), (b_low, b_high) = (
                share_interval(hits, x, items) for x in (one, other)
            )
            value += float(weight * (a - b))
            below += [weight * (a - a_low), weight * (b_high - b)]
            above += [weight * (a_high - a), weight * (b - b_low)]
        return value - math.hypot(*below), value + math.hypot(*above)

    return Metric(
        name=name,
        statistic=mean_difference(hits, first, second, labels),
        n=int((first | second).sum()),
        if_undefined=if_undefined,
        floor=floor,
        interval=interval,
    )
