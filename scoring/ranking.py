"""Whether right answers get more confidence than wrong ones. No measure here needs a scale."""

import numpy as np
from scipy.special import digamma

from scoring.estimates import Floats, divide
from scoring.tallies import Tally, row_dot


def pairs_won(tally: Tally) -> Floats:
    """The pairs in which the right answer is the more confident. A tie counts half."""
    return row_dot(tally.rights, tally.wrongs_up_to) - pairs_tied(tally) / 2


def pairs_tied(tally: Tally) -> Floats:
    return row_dot(tally.rights, tally.wrongs)


def auroc2(tally: Tally) -> Floats:
    return divide(pairs_won(tally), tally.pairs)


def gamma(tally: Tally) -> Floats:
    return divide(2 * pairs_won(tally) - tally.pairs, tally.pairs - pairs_tied(tally))


def phi(tally: Tally) -> Floats:
    n = np.maximum(tally.n, 1)
    centred = tally.levels - (row_dot(tally.trials, tally.levels) / n)[:, None]
    spread = row_dot(tally.trials, centred**2) * tally.pairs / n
    # Counted, since rounding can leave a constant some variance.
    varies = np.count_nonzero(tally.trials, axis=1) > 1
    return np.clip(divide(row_dot(tally.rights, centred), np.sqrt(spread) * varies), -1, 1)


def aupr_correct(tally: Tally) -> Floats:
    return _average_precision(tally.rights[:, ::-1], tally.trials[:, ::-1], tally.pairs)


def aupr_error(tally: Tally) -> Floats:
    return _average_precision(tally.wrongs, tally.trials, tally.pairs)


def _average_precision(positives: Floats, trials: Floats, pairs: Floats) -> Floats:
    precision = positives.cumsum(axis=1) / np.maximum(trials.cumsum(axis=1), 1)
    return divide(row_dot(positives, precision), positives.sum(axis=1) * (pairs > 0))


def aurc(tally: Tally) -> Floats:
    """The mean risk over coverages 1 to n, where tied trials carry their level's error rate.

    Within a level the risk at k is rate + surplus / k, so its sum needs only harmonic numbers.
    """
    trials_above = tally.n[:, None] - tally.trials_up_to
    wrongs_above = tally.n_wrong[:, None] - tally.wrongs_up_to
    surplus = wrongs_above - trials_above * tally.wrongs / np.maximum(tally.trials, 1)
    harmonic = digamma(np.column_stack([tally.n, trials_above]) + 1)
    return divide(tally.n_wrong - row_dot(surplus, np.diff(harmonic, axis=1)), tally.n)


def e_aurc(tally: Tally) -> Floats:
    harmonic = digamma(tally.n + 1) - digamma(tally.n_right + 1)
    perfect = divide(tally.n_wrong - tally.n_right * harmonic, tally.n)
    return np.maximum(aurc(tally) - perfect, 0)
