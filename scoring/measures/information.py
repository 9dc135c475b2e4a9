"""Meta-I2r: the share of the uncertainty about being right that confidence removes."""

import numpy as np
from scipy.special import gammaln, xlogy

from scoring.measures.calibration import Groups
from scoring.measures.ranking import row_dot
from scoring.stats.estimates import Floats, divide


def plug_in_meta_i2r(groups: Groups) -> Floats:
    left = _entropy(groups.rights, groups.trials).sum(axis=1)
    return np.maximum(1 - divide(left, _whole_entropy(groups)), 0)


def meta_i2r(groups: Groups) -> Floats:
    """Less its mean over every shuffle of correctness, which is computed and not sampled."""
    left = _entropy(groups.rights, groups.trials).sum(axis=1)
    return divide(_entropy_left_by_shuffling(groups) - left, _whole_entropy(groups))


def _entropy(rights: Floats, trials: Floats) -> Floats:
    """Of correctness, summed over the trials."""
    wrongs = trials - rights
    return np.asarray(xlogy(trials, trials) - xlogy(rights, rights) - xlogy(wrongs, wrongs))


def _whole_entropy(groups: Groups) -> Floats:
    return _entropy(groups.rights.sum(axis=1), groups.trials.sum(axis=1))


def _entropy_left_by_shuffling(groups: Groups) -> Floats:
    """Under shuffling, the number of right answers in a group is hypergeometric."""
    trials = np.rint(groups.trials).astype(np.intp)
    n = trials.sum(axis=1, keepdims=True)
    n_right = np.rint(groups.rights.sum(axis=1, keepdims=True)).astype(np.intp)
    counts = np.arange(n.max() + 1.0)
    log_factorial, x_log_x = gammaln(counts + 1), xlogy(counts, counts)
    accuracy = n_right / np.maximum(n, 1)
    expected = np.zeros(len(trials))
    for size in trials.T[:, :, None]:
        variance = size * accuracy * (1 - accuracy) * (1 - size / np.maximum(n, 1))
        # Counts further than this from the mean are too rare to matter.
        reach = int(7 * np.sqrt(variance.max())) + 7
        centre = (size * accuracy).astype(np.intp)
        fewest = np.maximum(np.maximum(size - (n - n_right), 0), centre - reach)
        most = np.minimum(np.minimum(size, n_right), centre + reach)
        candidates = fewest + np.arange((most - fewest).max() + 1)
        rights = np.minimum(candidates, most)
        wrongs = size - rights
        cells = (rights, wrongs, n_right - rights, n - n_right - wrongs)
        log_odds = -np.add.reduce([log_factorial[cell] for cell in cells])
        odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True)) * (candidates <= most)
        entropy = x_log_x[size] - x_log_x[rights] - x_log_x[wrongs]
        expected += row_dot(odds, entropy) / odds.sum(axis=1)
    return expected
