"""The metrics of any task whose trials have a confidence and are right or wrong."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from scoring.measures import calibration as probabilities
from scoring.measures import information, ranking
from scoring.measures.calibration import LONGEST_SCALE, Groups, equal_width_bins
from scoring.measures.ranking import Tally, once_per_matrix, tallier
from scoring.stats.estimates import Flags, Floats, Integers, Metric, Statistic, share

Summary = TypeVar("Summary")
Outcome = TypeVar("Outcome")

_NO_TRIALS = "no answer has both a confidence and a grade"
_BIASED = "biased upward, which the interval allows for: perfect calibration shows 0.06 at n = 200"
_HIGH_CONFIDENCE = 0.9


def confidence_metrics(
    confidence: Floats, correct: Flags, among: Flags, *, bins: int = 10
) -> list[Metric]:
    """For confidence that is a probability."""
    tally = once_per_matrix(tallier(confidence, correct, among))
    binned = once_per_matrix(_of(tally, partial(probabilities.by_width, bins=bins)))
    by_mass = _of(tally, partial(probabilities.by_mass, bins=bins))
    by_value = _of(tally, probabilities.by_value)
    calibration: dict[str, Statistic] = {
        "overconfidence": _of(tally, probabilities.overconfidence),
        "ece_equal_width": _of(binned, probabilities.ece),
        "ece_equal_mass": _of(by_mass, probabilities.ece),
        "brier": _of(tally, probabilities.brier),
        "uncertainty": _of(tally, probabilities.uncertainty),
        "reliability_by_value": _of(by_value, probabilities.reliability),
        "resolution_by_value": _of(by_value, probabilities.resolution),
        "reliability_binned": _of(binned, probabilities.reliability),
        "resolution_binned": _of(binned, probabilities.resolution),
        "remainder_binned": lambda weights: probabilities.remainder(
            tally(weights), binned(weights)
        ),
    }
    n = int(among.sum())

    def lower_end(
        labels: Integers, power: int, value: float, items: Integers
    ) -> tuple[float, float]:
        trials = confidence[among], correct[among], labels[among], items[among]
        return probabilities.ece_interval(*trials)[0] ** power, value

    of_width = equal_width_bins(confidence, bins)
    of_mass = np.searchsorted(np.sort(confidence[among]), confidence) * min(bins, n) // max(n, 1)
    # Reliability is a mean square, and so at least the square of ECE.
    lower_ends = {
        "ece_equal_width": partial(lower_end, of_width, 1),
        "ece_equal_mass": partial(lower_end, of_mass, 1),
        "reliability_binned": partial(lower_end, of_width, 2),
        "reliability_by_value": partial(lower_end, of_width, 2),
    }
    confident = among & (confidence >= _HIGH_CONFIDENCE)
    return [
        *_order_metrics(tally, binned, correct, among),
        *(
            Metric(
                name=name,
                statistic=statistic if n else None,
                n=n,
                if_undefined=_NO_TRIALS,
                note=_BIASED if name.startswith("ece") else None,
                at_least=lower_ends.get(name),
            )
            for name, statistic in calibration.items()
        ),
        Metric(
            name=f"wrong_at_{_HIGH_CONFIDENCE}",
            statistic=_of(tally, partial(probabilities.wrong_at, threshold=_HIGH_CONFIDENCE)),
            n=int(confident.sum()),
            if_undefined=f"no confidence is {_HIGH_CONFIDENCE} or more" if n else _NO_TRIALS,
            share_of=confident,
        ),
    ]


def rating_metrics(rating: Floats, correct: Flags, among: Flags, *, bins: int = 10) -> list[Metric]:
    """For confidence that is only an order. Meta-I2r takes a short scale as it is."""
    tally = once_per_matrix(tallier(rating, correct, among))
    groups = _of(tally, probabilities.by_value)
    if len(np.unique(rating[among])) > LONGEST_SCALE:
        groups = _of(tally, partial(probabilities.by_mass, bins=bins))
    return _order_metrics(tally, once_per_matrix(groups), correct, among)


def _order_metrics(
    tally: Callable[[Floats], Tally],
    groups: Callable[[Floats], Groups],
    correct: Flags,
    among: Flags,
) -> list[Metric]:
    n, n_right = int(among.sum()), int((correct & among).sum())
    # Once there are right and wrong answers, only gamma and phi can be undefined.
    reasons = {n: "every answer is right", 0: "every answer is wrong"}
    reason = reasons.get(n_right, "confidence never varies") if n else _NO_TRIALS
    statistics: list[tuple[str, Statistic, float | None]] = [
        ("auroc2", _of(tally, ranking.auroc2), 0.5),
        ("aupr_correct", _of(tally, ranking.aupr_correct), None),
        ("aupr_error", _of(tally, ranking.aupr_error), None),
        ("gamma", _of(tally, ranking.gamma), 0.0),
        ("phi", _of(tally, ranking.phi), 0.0),
        ("aurc", _of(tally, ranking.aurc), None),
        ("e_aurc", _of(tally, ranking.e_aurc), None),
        ("meta_i2r", _of(groups, information.meta_i2r), 0.0),
        ("meta_i2r_binned", _of(groups, information.plug_in_meta_i2r), None),
    ]
    return [
        share("accuracy", correct, among, _NO_TRIALS),
        *(
            Metric(
                name=name,
                statistic=measure,
                n=n,
                if_undefined=reason,
                floor=floor,
                recentre=name == "meta_i2r",
            )
            for name, measure, floor in statistics
        ),
    ]


def _of(
    summarise: Callable[[Floats], Summary], measure: Callable[[Summary], Outcome]
) -> Callable[[Floats], Outcome]:
    return lambda weights: measure(summarise(weights))
