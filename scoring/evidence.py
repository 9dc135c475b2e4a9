"""What a verdict of known reliability warrants."""

import numpy as np
from scipy.special import logit

from scoring.estimates import Floats

_CLIP = 0.02


def warranted_belief(prior: Floats, likelihood: Floats) -> Floats:
    """Bayes' rule. `likelihood` is the verdict's probability if the answer is right."""
    return prior * likelihood / (prior * likelihood + (1 - prior) * (1 - likelihood))


def log_odds(probability: Floats) -> Floats:
    """Clipped, so that a stated 0 or 100% stays finite."""
    return np.asarray(logit(np.clip(probability, _CLIP, 1 - _CLIP)))
