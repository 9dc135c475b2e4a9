"""Cut continuous confidence into ratings, or into the bins of a calibration measure."""

import numpy as np
from numpy.typing import NDArray

from scoring.estimates import Floats

Integers = NDArray[np.intp]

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
