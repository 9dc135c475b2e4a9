"""Partial correlation, as a statistic of trial weights."""

import numpy as np

from scoring.stats.estimates import Flags, Floats, Statistic, divide

_NOTHING_LEFT = 1e-10
"""A share of variance so small that it is rounding error."""


def partial_correlation(x: Floats, y: Floats, controls: Floats, among: Flags) -> Statistic:
    """Of what least squares on an intercept and the columns of `controls` leaves of x and y."""
    table = np.column_stack([np.ones(len(x)), controls, x, y])[among]
    if len(table):
        # Standardised, so that units and offsets cost no digits.
        varying = table[:, 1:] - np.median(table[:, 1:], axis=0)
        spread = varying.std(axis=0)
        table[:, 1:] = varying / np.where(spread > 0, spread, 1)

    def statistic(weights: Floats) -> Floats:
        chosen = weights[:, among]
        products = np.stack(
            [np.einsum("ij,jk", chosen, table * column[:, None]) for column in table.T], axis=1
        )
        sizes = np.diagonal(products, axis1=1, axis2=2) * _NOTHING_LEFT
        # Sweep out one control at a time, passing over any that earlier ones explain.
        for control in range(table.shape[1] - 2):
            shared, own = products[:, control], products[:, control, control]
            slopes = shared / np.where(own > sizes[:, control], own, np.inf)[:, None]
            products = products - shared[:, :, None] * slopes[:, None, :]
        left = np.diagonal(products, axis1=1, axis2=2)[:, -2:]
        scale = np.sqrt(np.where(left > sizes[:, -2:], left, 0).prod(axis=1))
        return np.clip(divide(products[:, -2, -1], scale), -1, 1)

    return statistic


def within(columns: Floats, strata: Floats, among: Flags) -> Floats:
    """Each column less its stratum's mean, which is as good as a control for each stratum."""
    kinds = np.unique(strata[among])
    if len(kinds) < 2:
        return columns
    centred = columns.astype(float)
    for rows in (among & (strata == kind) for kind in kinds):
        centred[rows] -= centred[rows].mean(axis=0)
    # Or rounding error would pass for variation.
    return np.round(centred, 12)
