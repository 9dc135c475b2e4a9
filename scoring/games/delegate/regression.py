"""Regressions on the controls."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scoring.stats.estimates import Flags, Floats, Statistic

_NOTHING_LEFT = 1e-10
"""A share of variance so small that it is rounding error."""


def standardised(columns: Floats) -> Floats:
    if not len(columns):
        return columns
    centred = columns - np.median(columns, axis=0)
    spread = centred.std(axis=0)
    return np.asarray((centred - centred.mean(axis=0)) / np.where(spread > 0, spread, 1))


def rank(columns: Floats) -> int:
    """Beside an intercept."""
    if not columns.size:
        return 0
    tolerance = np.sqrt(_NOTHING_LEFT * len(columns))
    return int(np.linalg.matrix_rank(standardised(columns), tol=tolerance))


def explained(outcome: Floats, given: Floats, added: Floats, among: Flags) -> Statistic:
    """Of the variance that the columns of `given` leave, the share that those of `added` take."""
    columns = standardised(np.column_stack([given, added, outcome])[among])
    table = np.column_stack([np.ones(len(columns)), columns])
    upper = np.triu_indices(table.shape[1])
    pairs = np.ascontiguousarray((table[:, upper[0]] * table[:, upper[1]]).T)

    def left_by(products: Floats, first: int) -> Floats:
        shared = products[:, :first, -1:]
        # So slight a ridge only settles columns that others explain, or a resample lacks.
        ridge = 1e-12 * len(table) * np.eye(first)
        slopes = np.linalg.solve(products[:, :first, :first] + ridge, shared)
        left = products[:, -1, -1] - (shared * slopes).sum(axis=(1, 2))
        return np.where(left > _NOTHING_LEFT * len(table), left, 0)

    def statistic(weights: Floats) -> Floats:
        products = np.empty((len(weights), table.shape[1], table.shape[1]))
        sums = np.einsum("ij,kj", np.ascontiguousarray(weights[:, among]), pairs)
        products[:, upper[0], upper[1]] = products[:, upper[1], upper[0]] = sums
        before, after = (left_by(products, n) for n in (1 + given.shape[1], table.shape[1] - 1))
        return np.asarray(np.clip(1 - after / np.where(before > 0, before, np.nan), 0, 1))

    return statistic


class Logistic(NamedTuple):
    slopes: Floats
    errors: Floats
    method: str


def logistic(outcome: Floats, columns: Floats) -> Logistic | None:
    """By maximum likelihood; or by Firth's (1993) method where the columns separate the outcomes.

    The columns must be independent of each other.
    """
    design, scale = np.column_stack([np.ones(len(outcome)), standardised(columns)]), columns.std(0)
    for method in ("maximum likelihood", "Firth"):
        if fit := _newton(outcome, design, is_penalised=method == "Firth"):
            return Logistic(fit[0][1:] / scale, fit[1][1:] / scale, method)
    return None


def _newton(outcome: Floats, design: Floats, *, is_penalised: bool) -> tuple[Floats, Floats] | None:
    slopes = np.zeros(design.shape[1])
    for _ in range(500 if is_penalised else 25):
        fitted = expit(design @ slopes)
        weighted = design * (fitted * (1 - fitted))[:, None]
        try:
            covariance = np.linalg.inv(np.einsum("ij,ik", weighted, design))
        except np.linalg.LinAlgError:
            return None
        leverage = (np.einsum("ij,jk", weighted, covariance) * design).sum(axis=1) * is_penalised
        # Firth's method adds `leverage` trials to each row, half of them successes.
        information = np.einsum("ij,ik", weighted * (1 + leverage)[:, None], design)
        gradient = (outcome - fitted + leverage * (0.5 - fitted)) @ design
        step = np.linalg.lstsq(information, gradient, rcond=1e-15)[0]
        slopes = slopes + step
        if np.abs(step).max() < 1e-6:
            variances = np.diag(covariance)
            return (slopes, np.sqrt(variances)) if (variances > 0).all() else None
    return None
