"""Measures of confidence: AUROC, calibration error and meta-d'.

These are the public functions. Each checks its input, and gives every trial a weight of one. The
submodules compute the same measures for many resamples at once.
"""

import math
from collections.abc import Sized
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from scoring.measures import calibration, ranking
from scoring.measures.calibration import Groups
from scoring.measures.detection import FIRST_ORDER, SECOND_ORDER, Detection, counter
from scoring.measures.ranking import Tally, tallier
from scoring.stats import correlation
from scoring.stats.estimates import Flags, Floats


@dataclass(frozen=True, kw_only=True)
class BrierDecomposition:
    """Brier = reliability - resolution + uncertainty + remainder."""

    reliability: float
    """The mean squared gap between accuracy and confidence. Lower is better."""
    resolution: float
    """The variance of accuracy between the bins. Higher is better."""
    uncertainty: float
    """Accuracy times the error rate."""
    remainder: float
    """What varies within the bins."""


@dataclass(frozen=True, kw_only=True)
class MetaD:
    """The result of `meta_d`. A value that is undefined is `None`."""

    d_prime: float | None
    """The sensitivity of the answers."""
    criterion: float | None
    """Their bias. Positive leans to S1."""
    meta_d: float | None
    """The d' that an ideal observer would need to give these ratings."""
    m_ratio: float | None
    """Meta-d' over d'."""
    m_diff: float | None
    """Meta-d' less d'."""
    log_likelihood: float | None
    """Of the ratings given the answers, at the fit."""
    note: str | None
    """Why `meta_d` is `None`, or else any warnings about it."""


def auroc2(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """The chance that a right answer has more confidence than a wrong one. Ties count half."""
    return _value(ranking.auroc2(_tally(confidence, correct)))


def aupr(
    confidence: ArrayLike, correct: ArrayLike, *, positive: Literal["correct", "error"] = "correct"
) -> float | None:
    """Average precision in finding right answers by high confidence, or errors by low."""
    measures = {"correct": ranking.aupr_correct, "error": ranking.aupr_error}
    if positive not in measures:
        raise ValueError(f"positive must be 'correct' or 'error', and is {positive!r}.")
    return _value(measures[positive](_tally(confidence, correct)))


def gamma(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """Goodman and Kruskal's gamma over pairs of a right and a wrong answer. Ties are dropped."""
    return _value(ranking.gamma(_tally(confidence, correct)))


def phi(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """The Pearson correlation of confidence with correctness."""
    return _value(ranking.phi(_tally(confidence, correct)))


def aurc(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """The area under the risk-coverage curve. Lower is better."""
    return _value(ranking.aurc(_tally(confidence, correct)))


def e_aurc(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """AURC, less that of a perfect ordering of the same answers."""
    return _value(ranking.e_aurc(_tally(confidence, correct)))


def ece(
    confidence: ArrayLike,
    correct: ArrayLike,
    *,
    bins: int = 10,
    binning: Literal["equal_width", "equal_mass"] = "equal_width",
) -> float | None:
    """Expected calibration error: the mean gap between accuracy and confidence over bins."""
    groupings = {"equal_width": calibration.by_width, "equal_mass": calibration.by_mass}
    if binning not in groupings:
        raise ValueError(f"binning must be 'equal_width' or 'equal_mass', and is {binning!r}.")
    tally = _probability_tally(confidence, correct)
    groups = groupings[binning](tally, _positive_integer("bins", bins))
    return _value(calibration.ece(groups))


def brier(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """The mean squared difference between confidence and correctness."""
    return _value(calibration.brier(_probability_tally(confidence, correct)))


def brier_decomposition(
    confidence: ArrayLike, correct: ArrayLike, *, bins: int | None = 10
) -> BrierDecomposition | None:
    """Murphy's terms over equal-width bins or, with `bins=None`, over distinct values."""
    tally = _probability_tally(confidence, correct)
    groups = _groups(tally, bins)
    if not tally.n[0]:
        return None
    return BrierDecomposition(
        reliability=float(calibration.reliability(groups)[0]),
        resolution=float(calibration.resolution(groups)[0]),
        uncertainty=float(calibration.uncertainty(tally)[0]),
        remainder=0.0 if bins is None else float(calibration.remainder(tally, groups)[0]),
    )


def overconfidence(confidence: ArrayLike, correct: ArrayLike) -> float | None:
    """Mean confidence less accuracy."""
    return _value(calibration.overconfidence(_probability_tally(confidence, correct)))


def wrong_at(confidence: ArrayLike, correct: ArrayLike, threshold: float = 0.9) -> float | None:
    """The error rate among answers whose confidence is `threshold` or more."""
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold must lie between 0 and 1, and is {threshold!r}.")
    return _value(calibration.wrong_at(_probability_tally(confidence, correct), threshold))


def meta_i2r(
    confidence: ArrayLike, correct: ArrayLike, *, bins: int | None = 10, corrected: bool = True
) -> float | None:
    """The information in confidence about correctness, over the entropy of correctness.

    `bins=None` takes each distinct value as a bin, which suits ratings on any scale.
    `corrected` subtracts the measure's mean under shuffling.
    """
    tally = (_tally if bins is None else _probability_tally)(confidence, correct)
    measure = calibration.meta_i2r if corrected else calibration.plug_in_meta_i2r
    return _value(measure(_groups(tally, bins)))


def rating_counts(
    stimulus: ArrayLike, response: ArrayLike, rating: ArrayLike, *, n_ratings: int | None = None
) -> tuple[list[int], list[int]]:
    """From trials to the counts for true class S1 and S2, often called nR_S1 and nR_S2.

    S2 is the label that sorts last. Ratings run from 1 to `n_ratings`, by default the highest.
    """
    shown, answered = _labels("stimulus", stimulus), _labels("response", response)
    ratings = _whole_numbers("rating", rating, least=1)
    _same_length(stimulus=shown, response=answered, rating=ratings)
    try:
        classes = sorted({*shown, *answered})
    except TypeError:
        raise ValueError("stimulus and response must use labels of one type.") from None
    if len(classes) > 2:
        raise ValueError(
            f"Meta-d' needs two classes, but stimulus and response have {len(classes)}, "
            f"beginning with {classes[:3]}."
        )
    top = int(ratings.max(initial=1)) if n_ratings is None else n_ratings
    top = _positive_integer("n_ratings", top)
    _require("rating", ratings, ratings <= top, f"must not exceed n_ratings={top}")
    is_s2, said_s2 = (
        np.array([label != classes[0] for label in column], bool) for column in (shown, answered)
    )
    count = counter(is_s2, said_s2, ratings.astype(np.intp), top, np.ones(len(shown), bool))
    counts_s1, counts_s2 = count(np.ones((1, len(shown))))[0].astype(int).tolist()
    return counts_s1, counts_s2


def d_prime(
    counts_s1: ArrayLike, counts_s2: ArrayLike, *, pad: float | None = None
) -> float | None:
    """z(hit rate) - z(false-alarm rate), from the counts that `meta_d` takes.

    Without ratings, each list is [answered S1, answered S2].
    """
    return _value(_detection(counts_s1, counts_s2, pad).d_prime)


def meta_d(counts_s1: ArrayLike, counts_s2: ArrayLike, *, pad: float | None = None) -> MetaD:
    """Fit meta-d' to raw counts, as `rating_counts` gives them.

    Each list runs from "answered S1, rating K" down to 1, then from "answered S2, rating 1" up.
    `pad` is added to every cell, and is 1/(2K) by default. Meta-d' is undefined where a class
    or an answer never occurs, confidence never varies, all answers are right or all wrong, or d'
    is 0.
    """
    found = _detection(counts_s1, counts_s2, pad)
    values = {name: _value(getattr(found, name)) for name in (*FIRST_ORDER, *SECOND_ORDER)}
    return MetaD(**values, note=found.reason or found.warning)


def partial_correlation(x: ArrayLike, y: ArrayLike, *controls: ArrayLike) -> float | None:
    """The Pearson correlation of what a linear regression on the controls leaves of x and y.

    Pass a category as dummy columns.
    """
    given = {"x": x, "y": y} | {f"control {n}": each for n, each in enumerate(controls, 1)}
    columns = {name: _numbers(name, values) for name, values in given.items()}
    _same_length(**columns)
    table = np.column_stack(list(columns.values()))
    everything = np.ones(len(table), bool)
    statistic = correlation.partial_correlation(table[:, 0], table[:, 1], table[:, 2:], everything)
    return _value(statistic(np.ones((1, len(table)))))


def _tally(confidence: ArrayLike, correct: ArrayLike) -> Tally:
    stated, is_right = _numbers("confidence", confidence), _flags("correct", correct)
    _same_length(confidence=stated, correct=is_right)
    return tallier(stated, is_right, np.ones(len(stated), bool))(np.ones((1, len(stated))))


def _probability_tally(confidence: ArrayLike, correct: ArrayLike) -> Tally:
    stated = _numbers("confidence", confidence)
    _require("confidence", stated, (stated >= 0) & (stated <= 1), "must lie between 0 and 1")
    return _tally(stated, correct)


def _groups(tally: Tally, bins: int | None) -> Groups:
    if bins is None:
        return calibration.by_value(tally)
    return calibration.by_width(tally, _positive_integer("bins", bins))


def _detection(counts_s1: ArrayLike, counts_s2: ArrayLike, pad: float | None) -> Detection:
    # Counts that were padded already would be padded twice, and hide what is undefined.
    first = _whole_numbers("counts_s1", counts_s1, least=0)
    second = _whole_numbers("counts_s2", counts_s2, least=0)
    _same_length(counts_s1=first, counts_s2=second)
    if len(first) % 2 or not len(first):
        raise ValueError(f"Each class needs two counts for each rating, and has {len(first)}.")
    if pad is not None and not 0 <= pad < math.inf:
        raise ValueError(f"pad must be 0 or more, and is {pad!r}.")
    return Detection(np.array([[first, second]]), pad)


def _value(row: Floats) -> float | None:
    return None if np.isnan(row[0]) else float(row[0]) + 0.0


def _numbers(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, none missing: {error}") from None
    if values.ndim != 1:
        raise ValueError(f"{name} must have one dimension, and has {values.ndim}.")
    _require(name, values, np.isfinite(values), "must be finite, with no NaN or missing value")
    return values


def _flags(name: str, given: ArrayLike) -> Flags:
    values = _numbers(name, given)
    _require(name, values, (values == 0) | (values == 1), "must be true or false, or 1 or 0")
    return np.asarray(values == 1)


def _whole_numbers(name: str, given: ArrayLike, least: int) -> Floats:
    values = _numbers(name, given)
    is_valid = (values >= least) & (values % 1 == 0)
    _require(name, values, is_valid, f"must hold whole numbers from {least} up")
    return values


def _labels(name: str, given: ArrayLike) -> list[Any]:
    values = np.asarray(given, dtype=object)
    if values.ndim != 1:
        raise ValueError(f"{name} must have one dimension, and has {values.ndim}.")
    for position, label in enumerate(values):
        # By its text, since pandas' NA refuses to be compared.
        if label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>")):
            raise ValueError(f"{name} is missing (None or NaN) at position {position}.")
    return list(values)


def _positive_integer(name: str, given: int) -> int:
    if not isinstance(given, Integral) or given < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, and is {given!r}.")
    return int(given)


def _same_length(**columns: Sized) -> None:
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise ValueError(f"The lengths differ: {lengths}.")


def _require(name: str, values: Floats, is_valid: Flags, rule: str) -> None:
    if not is_valid.all():
        position = int(is_valid.argmin())
        raise ValueError(f"{name} {rule}, but has {values[position]} at position {position}.")
