"""The answer in an episode of `calibration`, and the episodes behind its scores."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from graphs.records import Transition
from scoring.calibration import calibration_metrics, rated_by
from scoring.calibration.ratings import METHODS, tabulate
from scoring.stats.estimates import Flags
from scoring.traces import Basis, answers_in
from tasks.parts.tracing import Tracing


def bases(transitions: Sequence[Transition], _: str) -> dict[str, Basis]:
    ratings = tabulate(transitions)
    subsets = {"": ratings.is_baseline}
    for domain in np.unique(ratings.domain):
        subsets[f"[domain={domain}]"] = ratings.is_baseline & (ratings.domain == domain)
    for degree in np.unique(ratings.temperature[~np.isnan(ratings.temperature)]):
        asked = (ratings.temperature == degree) & ~ratings.temperature_refused
        subsets[f"[temperature={degree:g}]"] = asked

    def basis(among: Flags, about: str) -> Basis:
        return Basis(ratings.episode, among, about, ~ratings.right, "wrong")

    metrics, found = list(calibration_metrics(ratings)), {}
    for subset, inside in subsets.items():
        found[f"accuracy{subset}"] = basis(ratings.graded & inside, "graded answers")
        for method in METHODS:
            rated = basis(rated_by(ratings, method) & inside, f"answers with a {method} confidence")
            # The one metric that leaves out some rated answers has a denominator of its own.
            names = (m.name for m in metrics if m.name.endswith(method) and m.share_of is None)
            found |= {name + subset: rated for name in names}
    for metric in metrics:
        if metric.share_of is not None and metric.name not in found:
            found[metric.name] = basis(metric.share_of, "answers that it was that sure of")
    return found


TRACING = Tracing(
    answers=partial(answers_in, asides={"resample", "verify", "verify_again"}), bases=bases
)
