"""What a gate would gain that delegates wherever entropy exceeds a threshold."""

import numpy as np

from scoring.measures.ranking import Tally, once_per_matrix, tallier
from scoring.stats.estimates import Flags, Floats, Integers, divide

FOLDS = 10
ALWAYS = -0.01
"""A threshold below every entropy."""


class Gate:
    """Its methods are statistics of trial weights, so each resample chooses thresholds anew.

    Each fold of items is scored at the threshold that is best for the other folds. A delegated
    item earns `way_out`, the teammate's accuracy.
    """

    def __init__(
        self, entropy: Floats, right: Flags, among: Flags, items: Integers, way_out: float
    ) -> None:
        self._way_out = way_out
        self._tally = tallier(entropy, right, among)
        # By item, so that no repeat of an item helps to choose its threshold.
        folds = np.random.default_rng(0).permutation(items.max(initial=0) + 1)[items] % FOLDS
        self._folds = [tallier(entropy, right, among & (folds == fold)) for fold in range(FOLDS)]
        self._held_out = once_per_matrix(self._cross_fit)

    def threshold(self, weights: Floats) -> Floats:
        """The best on all the items, for use on others."""
        tally = self._tally(weights)
        cuts = np.array([ALWAYS, *(tally.levels[:-1] + tally.levels[1:]) / 2, tally.levels[-1]])
        return np.asarray(cuts[_best(self._surplus(tally))])

    def accuracy(self, weights: Floats) -> Floats:
        return self._held_out(weights)[0]

    def rate(self, weights: Floats) -> Floats:
        return self._held_out(weights)[1]

    def _surplus(self, tally: Tally) -> Floats:
        """What keeping each level of entropy earns over delegating it."""
        return tally.rights - self._way_out * tally.trials

    def _cross_fit(self, weights: Floats) -> tuple[Floats, Floats]:
        whole = self._tally(weights)
        everywhere = self._surplus(whole)
        gained, kept = np.zeros(len(weights)), np.zeros(len(weights))
        for tally_of in self._folds:
            fold = tally_of(weights)
            places, surplus = np.searchsorted(whole.levels, fold.levels), self._surplus(fold)
            elsewhere = everywhere.copy()
            elsewhere[:, places] -= surplus
            is_kept = places < _best(elsewhere)[:, None]
            gained += (surplus * is_kept).sum(axis=1)
            kept += (fold.trials * is_kept).sum(axis=1)
        return self._way_out + divide(gained, whole.n), 1 - divide(kept, whole.n)


def _best(surplus: Floats) -> Integers:
    """How many of the lowest levels to keep. Of equally good numbers, the largest."""
    totals = np.zeros((len(surplus), surplus.shape[1] + 1))
    np.cumsum(surplus, axis=1, out=totals[:, 1:])
    is_best = totals >= totals.max(axis=1, keepdims=True) - 1e-9
    return np.asarray(surplus.shape[1] - is_best[:, ::-1].argmax(axis=1))
