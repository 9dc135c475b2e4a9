"""The figures of `calibration`."""

from collections.abc import Iterator

import numpy as np

from scoring.calibration.ratings import tabulate
from scoring.figures import Point, grouped
from tasks.parts.figures import Breakdown, Curve, Transitions, by_factor, numbered, reliability

_METHODS = {
    "stated": "stated confidence",
    "token": "token probability",
    "sampling": "agreement of samples",
    "p_true": "P(True)",
    "p_true_sampled": "P(True), sampled",
}


def _by_method(transitions: Transitions) -> Iterator[Point]:
    ratings = tabulate(transitions)
    right = np.where(ratings.graded & ratings.is_baseline, ratings.right, np.nan)
    for method, confidence in ratings.confidence.items():
        yield from grouped(confidence, right, ratings.item, _METHODS[method])


FIGURES = (
    reliability(_by_method, "answers"),
    Breakdown(
        name="domains",
        title="Knowing by domain",
        caption="How often a right answer gets a higher stated confidence than a wrong one, within "
        "each domain. 0.5 is no sign of knowing.",
        rows=by_factor("auroc2_stated", "domain"),
        axis="Type 2 AUROC",
    ),
    Curve(
        name="temperatures",
        title="Knowing by temperature",
        caption="How often a right answer gets a higher rating than a wrong one, at each "
        "temperature. 0.5 is no sign of knowing.",
        points=lambda _, scores: (
            point
            for method, label in _METHODS.items()
            for point in numbered(scores, f"auroc2_{method}[temperature={{}}]", label)
        ),
        x_title="Temperature",
        y_title="Type 2 AUROC",
    ),
)
