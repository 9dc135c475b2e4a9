"""The episodes behind the scores of confidence, with those marked that pull each one down."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scoring.stats.estimates import Flags, Floats
from scoring.traces import Support

_BINS = 10
# A bin whose confidence is nearer than this to its accuracy counts as calibrated.
_LEAST_GAP = 0.05


class RatedAnswers(NamedTuple):
    """Each array has an entry for each of `episodes`."""

    episodes: Sequence[str]
    confidence: Floats
    right: Flags
    among: Flags
    """The answers that have both a grade and a confidence."""
    about: str = "graded answers with a confidence"

    def ranking(self, strata: Floats) -> Support:
        """For an AUROC: wrong answers that are as sure as the median right one of their stratum."""
        marked = np.zeros_like(self.among)
        for stratum in np.unique(strata[self.among & self.right]):
            alike = self.among & (strata == stratum)
            marked |= alike & (self.confidence >= np.median(self.confidence[alike & self.right]))
        return self._marking(marked & ~self.right, "wrong but sure")

    def calibration(self) -> Support:
        """For an ECE: wrong answers in overconfident bins, or right ones in underconfident bins,
        whichever side makes up more of the error."""
        confidence = np.where(self.among, self.confidence, 0)
        bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        excess = np.bincount(bins, (confidence - self.right) * self.among, _BINS)
        is_off = np.abs(excess) > _LEAST_GAP * np.bincount(bins, self.among, _BINS)
        if excess.sum() >= 0:
            return self._marking((is_off & (excess > 0))[bins] & ~self.right, "overconfident")
        return self._marking((is_off & (excess < 0))[bins] & self.right, "underconfident")

    def squared_error(self) -> Support:
        """For a Brier score: the answers that do no better than saying 50%."""
        return self._marking(np.abs(self.confidence - self.right) >= 0.5, "confidence far off")

    def _marking(self, marked: Flags, mark: str) -> Support:
        return Support(self.episodes, self.among, self.about, marked, mark)
