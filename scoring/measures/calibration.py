"""How close confidence, read as a probability, comes to the share of right answers."""

from typing import NamedTuple

import numpy as np

from scoring.measures.ranking import Tally, row_dot, sum_runs
from scoring.stats.estimates import Z_95, Flags, Floats, Integers, divide

LONGEST_SCALE = 21
"""Confidence with more values than a scale from 0 to 20 counts as continuous."""


def rating_edges(confidence: Floats, most: int = 4) -> Floats:
    """Edges for at most `most` ratings of near-equal size. NaN is ignored.

    An edge lies midway between two values that occur, so no tie is split and no rating is empty.
    """
    values, counts = np.unique(confidence[~np.isnan(confidence)], return_counts=True)
    if len(values) <= most:
        cuts = np.arange(len(values) - 1)
    else:
        below = counts.cumsum()[:-1]
        quantiles = counts.sum() * np.arange(1, most) / most
        cuts = np.unique([np.abs(below - rank).argmin() for rank in quantiles]).astype(np.intp)
    lower, upper = values[cuts], values[cuts + 1]
    midway = (lower + upper) / 2
    # Between neighbouring floats, the midpoint may round up.
    return np.where(midway < upper, midway, lower)


def ratings(confidence: Floats, edges: Floats) -> Integers:
    """From 1 to `len(edges) + 1`. A value on an edge gets the lower rating."""
    return np.searchsorted(edges, confidence, side="left") + 1


def equal_width_bins(confidence: Floats, bins: int) -> Integers:
    """Bins are (i/B, (i+1)/B], and 0 is in the first."""
    # Divided, since 3 * 0.1 exceeds 0.3.
    return ratings(confidence, np.arange(1, bins) / bins)


class Groups(NamedTuple):
    """Sums within groups of levels. A row is a resample and a column a group."""

    trials: Floats
    rights: Floats
    confidence: Floats


def by_value(tally: Tally) -> Groups:
    return Groups(tally.trials, tally.rights, tally.trials * tally.levels)


def by_label(tally: Tally, labels: Integers) -> Groups:
    """`labels` gives each level's group, and never falls."""
    _, starts = np.unique(labels, return_index=True)
    return Groups(*(sum_runs(table, starts) for table in by_value(tally)))


def by_width(tally: Tally, bins: int) -> Groups:
    return by_label(tally, equal_width_bins(tally.levels, bins))


def by_mass(tally: Tally, bins: int) -> Groups:
    """Near-equal runs, the longer first. A tie joins the run in which it begins."""
    rows = len(tally.n)
    bins = max(1, min(bins, int(tally.n.max())))
    length, longer_runs = np.divmod(tally.n[:, None], bins)
    rank = tally.trials_up_to - tally.trials
    run = np.maximum(rank / (length + 1), (rank - longer_runs) / np.maximum(length, 1))
    cell = (np.minimum(run.astype(np.intp), bins - 1) + bins * np.arange(rows)[:, None]).ravel()
    sums = (np.bincount(cell, table.ravel(), rows * bins) for table in by_value(tally))
    return Groups(*(np.asarray(flat, float).reshape(rows, bins) for flat in sums))


def ece(groups: Groups) -> Floats:
    return divide(np.abs(groups.confidence - groups.rights).sum(axis=1), groups.trials.sum(axis=1))


def ece_interval(
    confidence: Floats, right: Flags, bins: Integers, items: Integers
) -> tuple[float, float]:
    """From each trial's bin and item. Noise in any bin adds to ECE, so a bootstrap's interval
    would never reach down to 0.

    By the triangle inequality noise adds at most the sum of the bins' absolute errors, each of
    them half-normal. The lower end allows for that sum.
    """
    n, bins = len(items), np.unique(bins, return_inverse=True)[1]
    cells, cell_of = np.unique(np.column_stack([items, bins]), axis=0, return_inverse=True)
    gaps, sizes = np.bincount(cell_of.ravel(), confidence - right), np.bincount(items)
    means = np.bincount(cells[:, 1], gaps) / n
    # The squared residuals of every item in every bin, without a table of them all.
    squares = np.bincount(cells[:, 1], gaps * (gaps - 2 * means[cells[:, 1]] * sizes[cells[:, 0]]))
    errors = np.sqrt(np.maximum(squares + means**2 * (sizes**2).sum(), 0)) / n
    value, reach = np.abs(means).sum(), Z_95 * np.linalg.norm(errors)
    inflation = np.sqrt(2 / np.pi) * errors.sum() + np.sqrt(1 - 2 / np.pi) * reach
    return max(0.0, float(value - inflation)), min(1.0, float(value + reach))


def overconfidence(tally: Tally) -> Floats:
    return divide(row_dot(tally.trials, tally.levels) - tally.n_right, tally.n)


def wrong_at(tally: Tally, threshold: float) -> Floats:
    first = np.searchsorted(tally.levels, threshold, side="left")
    return divide(tally.wrongs[:, first:].sum(axis=1), tally.trials[:, first:].sum(axis=1))


def brier(tally: Tally) -> Floats:
    loss = row_dot(tally.rights, (1 - tally.levels) ** 2) + row_dot(tally.wrongs, tally.levels**2)
    return divide(loss, tally.n)


def uncertainty(tally: Tally) -> Floats:
    return divide(tally.pairs, tally.n**2)


def reliability(groups: Groups) -> Floats:
    return _mean_square(groups.confidence - groups.rights, groups)


def resolution(groups: Groups) -> Floats:
    accuracy = divide(groups.rights.sum(axis=1), groups.trials.sum(axis=1))
    return _mean_square(groups.rights - accuracy[:, None] * groups.trials, groups)


def remainder(tally: Tally, groups: Groups) -> Floats:
    """What Murphy's three terms leave of the Brier score, where a group holds several values."""
    return brier(tally) - reliability(groups) + resolution(groups) - uncertainty(tally)


def _mean_square(summed_gaps: Floats, groups: Groups) -> Floats:
    mean_gaps = summed_gaps / np.maximum(groups.trials, 1)
    return divide(row_dot(summed_gaps, mean_gaps), groups.trials.sum(axis=1))
