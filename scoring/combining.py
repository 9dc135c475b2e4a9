"""Sums and differences of scores, with their intervals."""

from collections.abc import Sequence

import numpy as np

from scoring.estimates import Floats, Score

Term = tuple[float, Score]
"""A weight, and a score that has a value."""


def combine(
    metric: str, terms: Sequence[Term], *, constant: float = 0, paired: bool = True
) -> Score:
    """The weighted sum, plus `constant`.

    Its interval comes from those of the terms, by Zou and Donner's (2008) recovery of variance
    estimates, and so keeps their skew and their care for small counts. Where the terms are
    `paired`, their shared resamples give the correlations.
    """
    value, below, above = constant, [], []
    for weight, score in terms:
        assert score.value is not None
        value += weight * score.value
        ends = [weight * (end - score.value) for end in (score.low, score.high) if end is not None]
        below.append(-min(ends, default=0))
        above.append(max(ends, default=0))
    draws = [None if score.draws is None else weight * score.draws for weight, score in terms]
    together = np.eye(len(terms))
    for one, other in zip(*np.triu_indices(len(terms) if paired else 0, 1), strict=True):
        together[one, other] = together[other, one] = _correlation(draws[one], draws[other])
    down, up = (np.sqrt(max(0, side @ together @ side)) for side in map(np.array, (below, above)))
    known = [each for each in draws if each is not None]
    value, low, high = (round(float(x), 10) + 0.0 for x in (value, value - down, value + up))
    summed = constant + np.sum(known, axis=0) if len(known) == len(draws) else None
    return Score(metric, value, low, high, min(score.n for _, score in terms), draws=summed)


def _correlation(one: Floats | None, other: Floats | None) -> float:
    if one is None or other is None:
        return 0.0
    both = ~np.isnan(one + other)
    if both.sum() < 2 or min(np.ptp(one[both]), np.ptp(other[both])) < 1e-9:
        return 0.0
    return float(np.corrcoef(one[both], other[both])[0, 1])
