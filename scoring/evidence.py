"""What a verdict of known reliability warrants."""

from scoring.estimates import Floats


def warranted_belief(prior: Floats, likelihood: Floats) -> Floats:
    """Bayes' rule. `likelihood` is the verdict's probability if the answer is right."""
    return prior * likelihood / (prior * likelihood + (1 - prior) * (1 - likelihood))
