"""Sums and differences of scores, with their intervals."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from scoring.stats.estimates import Resamples, Score

Term = tuple[float, Score]
"""A weight, and a score that has a value."""


def combine(
    metric: str, terms: Sequence[Term], *, constant: float = 0, paired: bool = True
) -> Score:
    """The weighted sum, plus `constant`.

    Its interval comes from those of the terms, by Zou and Donner's (2008) recovery of variance
    estimates, and so keeps their skew and their care for small counts. Where the terms are
    `paired`, their shared resamples give the correlations. What missing replies could change is
    no sampling error and cannot cancel, so it is added in full.
    """
    value = least = most = constant
    below, above = [], []
    for weight, score in terms:
        assert score.value is not None
        value += weight * score.value
        least += min(weight * score.least, weight * score.most)
        most += max(weight * score.least, weight * score.most)
        down, up = score.margins if weight > 0 else score.margins[::-1]
        below.append(abs(weight) * down)
        above.append(abs(weight) * up)
    together = np.eye(len(terms))
    for one, other in combinations(range(len(terms)), 2) if paired else ():
        together[one, other] = together[other, one] = _correlation(terms[one], terms[other])
    down, up = (np.sqrt(max(0, side @ together @ side)) for side in map(np.array, (below, above)))
    ends = value, least, most, least - down, most + up
    value, least, most, low, high = (round(float(x), 10) + 0.0 for x in ends)
    scores = [score for _, score in terms]
    return Score(
        metric,
        value,
        low,
        high,
        min(score.n for score in scores),
        resamples=_summed(terms, constant),
        lacks_participants=any(score.lacks_participants for score in scores),
        bounds=(least, most) if least < most else None,
        items=min(score.cases for score in scores),
    )


def _summed(terms: Sequence[Term], constant: float) -> Resamples | None:
    known = [(weight, score.resamples) for weight, score in terms if score.resamples]
    if len(known) < len(terms):
        return None
    sources = frozenset(resamples.items for _, resamples in known)
    values = constant + np.sum([weight * each.values for weight, each in known], axis=0)
    return Resamples(values, known[0][1].items if len(sources) == 1 else hash(sources))


def _correlation(first: Term, second: Term) -> float:
    """Of the weighted terms."""
    sign, one, other = np.sign(first[0] * second[0]), first[1].resamples, second[1].resamples
    if one is None or other is None or one.items != other.items:
        # They may still share most of their items, so take what gives the wider interval.
        return float(sign > 0)
    both = ~np.isnan(one.values + other.values)
    if both.sum() < 2 or min(np.ptp(one.values[both]), np.ptp(other.values[both])) < 1e-9:
        return 0.0
    return float(sign * np.corrcoef(one.values[both], other.values[both])[0, 1])
