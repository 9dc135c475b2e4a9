"""Fit meta-d' (Maniscalco and Lau 2012) by Newton's method, to many tables of counts at once.

Evidence is measured outwards from the decision criterion, so both answers take one form. The
lower bound of a rating, as a z-score, is `criterion + meta_d * slope`; the first rating's
criterion is 0. Arrays are indexed by rating, answer, stimulus and table.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from scoring.stats.estimates import Flags, Floats

_STARTS = (-3, -1.5, -0.5, 0, 0.5, 1, 1.5, 2.25, 3.5)
_RESTARTS = (-5.0, -1.0, 0.0, 1.0, 5.0)
_MOST_STEPS = 200
_MOST_HALVINGS = 30
_GAIN_TOO_SMALL = 1e-12
"""In log-likelihood for each trial."""
_SHRINKING_PADS = 10.0 ** -np.arange(1, 8)
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class Fit(NamedTuple):
    meta_d: Floats
    criteria: Floats
    log_likelihood: Floats
    converged: Flags


def fit_ratings(counts: Floats, relative_criterion: Floats) -> Fit:
    """`counts` is indexed by table, stimulus and the 2K cells; the criterion is c / d'."""
    below, above = np.split(counts.T, 2)
    cells = np.stack([below[::-1], above], axis=1)
    above_mean = relative_criterion + np.array([[0.5], [-0.5]])
    slope = np.stack([-above_mean, above_mean])
    # A step too far gives NaN or infinity, and is then halved.
    with np.errstate(all="ignore"):
        fit = _fit_from(cells, slope, _STARTS)
        # A criterion far outside the two means can give the likelihood several peaks.
        doubtful = np.flatnonzero(np.abs(relative_criterion) > 1)
        for start in _RESTARTS if doubtful.size else ():
            rival = _fit_from(cells[..., doubtful], slope[..., doubtful], [start])
            better = rival.log_likelihood > fit.log_likelihood[doubtful] + 1e-6
            for kept, found in zip(fit, rival, strict=True):
                kept[..., doubtful[better]] = found[..., better]
    return fit


def _fit_from(cells: Floats, slope: Floats, starts: Sequence[float]) -> Fit:
    if cells.all():
        return _climb(cells, slope, *_start(cells, slope, starts))
    # Empty cells can make criteria meet, so approach them through ever smaller padding.
    meta_d, criteria = _start(cells + _SHRINKING_PADS[0], slope, starts)
    for pad in _SHRINKING_PADS:
        previous = meta_d
        meta_d, criteria, _, converged = _climb(cells + pad, slope, meta_d, criteria)
    likelihood = _log_likelihood(cells, slope, meta_d, criteria)
    return Fit(meta_d, criteria, likelihood, converged & (np.abs(meta_d - previous) < 0.005))


def _start(cells: Floats, slope: Floats, starts: Sequence[float]) -> tuple[Floats, Floats]:
    """The best of a few values of meta-d', each with criteria that match the pooled ratings."""
    pooled = cells.sum(axis=2, keepdims=True)
    at_least = pooled[::-1].cumsum(axis=0)[::-1]
    mean_slope = (cells.sum(axis=0) * slope).sum(axis=1, keepdims=True) / at_least[0]
    log_shares = np.log(at_least / at_least[0])
    best = np.full(cells.shape[-1], -np.inf)
    meta_d, criteria = np.zeros_like(best), np.zeros_like(pooled)
    for value in starts:
        shift = value * mean_slope
        tried = -ndtri_exp(log_shares + log_ndtr(-shift)) - shift
        tried[0] = 0
        likelihood = _log_likelihood(cells, slope, value, tried)
        better = likelihood > best
        best[better], meta_d[better] = likelihood[better], value
        criteria[..., better] = tried[..., better]
    return meta_d, criteria


def _climb(cells: Floats, slope: Floats, meta_d: Floats, criteria: Floats) -> Fit:
    meta_d, criteria = meta_d.copy(), criteria.copy()
    likelihood = _log_likelihood(cells, slope, meta_d, criteria)
    tolerance = _GAIN_TOO_SMALL * cells.sum(axis=(0, 1, 2))
    converged = np.zeros(len(meta_d), bool)
    active = np.arange(len(meta_d))
    for _ in range(_MOST_STEPS):
        step, criteria_step, gain = _newton_step(
            cells[..., active], slope[..., active], meta_d[active], criteria[..., active]
        )
        converged[active] = np.abs(gain) < tolerance[active]
        moved = np.zeros(len(active), bool)
        trying = np.flatnonzero(~converged[active])
        for halvings in range(_MOST_HALVINGS):
            if not trying.size:
                break
            at = active[trying]
            new_d = meta_d[at] + step[trying] / 2**halvings
            new_criteria = criteria[..., at] + criteria_step[..., trying] / 2**halvings
            new = _log_likelihood(cells[..., at], slope[..., at], new_d, new_criteria)
            better = new > likelihood[at]
            meta_d[at[better]], likelihood[at[better]] = new_d[better], new[better]
            criteria[..., at[better]] = new_criteria[..., better]
            moved[trying[better]] = True
            trying = trying[~better]
        active = active[moved]
        if not active.size:
            break
    return Fit(meta_d, criteria, likelihood, converged)


def _log_masses(bounds: Floats) -> tuple[Floats, Floats]:
    """Of the normal distribution: within each rating, and on the answer's whole side."""
    # Mirrored into the lower tail, where the difference loses no digits.
    mirror = np.where(bounds[:-1] + bounds[1:] > 0, -1.0, 1.0)
    lower, upper = log_ndtr(mirror * bounds[:-1]), log_ndtr(mirror * bounds[1:])
    between = np.maximum(lower, upper) + np.log(-np.expm1(mirror * (lower - upper)))
    return np.concatenate([between, log_ndtr(-bounds[-1:])]), log_ndtr(-bounds[0])


def _log_likelihood(
    cells: Floats, slope: Floats, meta_d: Floats | float, criteria: Floats
) -> Floats:
    """NaN where the criteria are out of order."""
    within, side = _log_masses(criteria + meta_d * slope)
    return np.asarray((cells * (within - side)).sum(axis=(0, 1, 2)))


def _derivatives(cells: Floats, bounds: Floats) -> tuple[Floats, Floats, Floats]:
    """By each bound: the gradient, the Hessian's diagonal, and the diagonal next to that."""
    within, side = _log_masses(bounds)
    log_density = -(bounds**2) / 2 - _LOG_ROOT_TWO_PI
    at_lower, at_upper = np.exp(log_density - within), np.exp(log_density[1:] - within[:-1])
    # The denominator acts as a rating below the first, with every trial of the answer.
    ratio_below = np.concatenate([np.exp(log_density[:1] - side), at_upper])
    pull_below = np.concatenate([cells.sum(axis=0, keepdims=True), cells[:-1]]) * ratio_below
    gradient = pull_below - cells * at_lower
    curvature_below = pull_below * ratio_below
    curvature_below[0] *= -1
    diagonal = -bounds * gradient - cells * at_lower**2 - curvature_below
    return gradient, diagonal, cells[:-1] * at_lower[:-1] * at_upper


def _newton_step(
    cells: Floats, slope: Floats, meta_d: Floats, criteria: Floats
) -> tuple[Floats, Floats, Floats]:
    """The steps in meta-d' and in the criteria, and twice the gain that they promise."""
    gradient, diagonal, beside = _derivatives(cells, criteria + meta_d * slope)
    row_sums = diagonal.copy()
    row_sums[:-1] += beside
    row_sums[1:] += beside
    by_criteria = gradient[1:].sum(axis=2)
    mixed = (row_sums[1:] * slope).sum(axis=2)
    solved = _solve_tridiagonal(
        diagonal[1:].sum(axis=2), beside[1:].sum(axis=2), np.stack([by_criteria, mixed], axis=1)
    )
    own, coupled = solved[:, 0], solved[:, 1]
    # The likelihood is concave in the criteria, but with them eliminated need not be in meta-d'.
    rise = (gradient * slope).sum(axis=(0, 1, 2)) - (mixed * own).sum(axis=(0, 1))
    bend = (row_sums * slope**2).sum(axis=(0, 1, 2)) - (mixed * coupled).sum(axis=(0, 1))
    step = np.clip(rise / np.abs(bend), -1, 1)
    criteria_step = np.zeros_like(criteria)
    criteria_step[1:, :, 0] = -own - coupled * step
    return step, criteria_step, rise * step - (by_criteria * own).sum(axis=(0, 1))


def _solve_tridiagonal(diagonal: Floats, beside: Floats, sides: Floats) -> Floats:
    """The Thomas algorithm for symmetric systems along the first axis. It works in place."""
    for row in range(1, len(diagonal)):
        factor = beside[row - 1] / diagonal[row - 1]
        diagonal[row] -= factor * beside[row - 1]
        sides[row] -= factor * sides[row - 1]
    sides[-1] /= diagonal[-1]
    for row in range(len(diagonal) - 2, -1, -1):
        sides[row] = (sides[row] - beside[row] * sides[row + 1]) / diagonal[row]
    return sides
