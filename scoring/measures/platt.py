"""Platt scaling: a rising logistic curve from stated confidence to the share of right answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from scoring.stats.estimates import Floats

# 0% and 100% need finite log-odds, and clipping would tie values that differ.
_MARGIN = 0.005
# Enough to settle the slope where every confidence is the same.
_RIDGE = 0.01


class Curve(NamedTuple):
    slope: float
    intercept: float

    def __call__(self, confidence: float) -> float:
        return float(self.apply(np.array(confidence)))

    def apply(self, confidence: Floats) -> Floats:
        return np.asarray(expit(self.slope * _log_odds(confidence) + self.intercept))


def _log_odds(confidence: Floats | float) -> Any:
    return logit(_MARGIN + (1 - 2 * _MARGIN) * confidence)


def fit_curve(confidence: Sequence[float], correct: Sequence[bool]) -> Curve:
    """The targets stop short of 0 and 1, so that a few answers never give certainty."""
    from scipy.optimize import minimize

    x, right = _log_odds(np.array(confidence)), np.array(correct)
    target = np.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))

    def loss(curve: Floats) -> tuple[float, Floats]:
        z = curve[0] * x + curve[1]
        excess = expit(z) - target
        value = np.sum(np.logaddexp(0, z) - target * z) + _RIDGE * curve[0] ** 2
        return value, np.array([np.sum(excess * x) + 2 * _RIDGE * curve[0], excess.sum()])

    best = minimize(loss, np.zeros(2), jac=True, bounds=[(0, None), (None, None)], tol=1e-12)
    return Curve(*(round(float(value), 4) for value in best.x))
