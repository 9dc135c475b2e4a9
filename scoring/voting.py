"""Plurality votes. A tie is shared, so that neither an option's place nor chance decides it."""

import numpy as np
from numpy.typing import NDArray

from scoring.stats.estimates import Floats, divide

Ballots = NDArray[np.intp]
"""Answers as codes, with the voters on the last axis. Each wrong answer has a code above 0."""

RIGHT = 0
ABSENT = -1


def vote_for(
    ballots: Ballots, answer: Ballots | int = RIGHT, weights: Floats | None = None
) -> Floats:
    """1 where `answer` wins, 1/T where it is one of T that tie, else 0. NaN where nobody votes."""
    codes = np.arange(ballots.max(initial=RIGHT) + 1)
    backs = ballots[..., None] == codes
    support = (backs if weights is None else np.where(backs, weights[..., None], 0)).sum(axis=-2)
    # An answer that nobody gave cannot win, even where every weight is 0 or less.
    support = np.where(backs.any(axis=-2), np.round(support, 9), -np.inf)
    leads = np.isfinite(support) & (support == support.max(axis=-1, keepdims=True))
    wins = (leads & (codes == np.asarray(answer)[..., None])).sum(axis=-1)
    return divide(wins.astype(float), leads.sum(axis=-1).astype(float))
