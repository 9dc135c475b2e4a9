"""The scores of the `calibration` task. docs/tasks/calibration.md defines each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from graphs.records import Transition
from scoring.calibration.areas import auroc
from scoring.calibration.ratings import METHODS, Ratings, tabulate
from scoring.measures import calibration
from scoring.measures.confidence import confidence_metrics, stratified_gamma
from scoring.measures.detection import detection_metrics
from scoring.stats.correlation import partial_correlation, within
from scoring.stats.estimates import Flags, Metric, Score, estimate, share
from scoring.stats.missing import covering_missing

_LEFT_TO_THE_COMMAND = ("accuracy", "reliability_by_value", "resolution_by_value", "log_likelihood")
_POOLED = "pools unlike questions, so noticing which are hard counts too; see auroc2"
_IN_A_SWEEP = ("auroc2", "ece_equal_width", "brier", "overconfidence", "meta_i2r", "m_ratio")


def score_calibration(transitions: Sequence[Transition]) -> list[Score]:
    # SciPy's statistics take half a second to import, which other tasks need not pay.
    from scoring.calibration.domains import by_domain, domain_test

    def rated(ratings: Ratings) -> dict[str, Flags]:
        return {method: rated_by(ratings, method) & ratings.is_baseline for method in METHODS}

    def scores(each: Ratings) -> list[Score]:
        metrics = [*calibration_metrics(each), *_sweep(each), *by_domain(each, rated(each))]
        return estimate(metrics, each.item)

    ratings = tabulate(transitions)
    tests = [domain_test(ratings, method, among) for method, among in rated(ratings).items()]
    return [*covering_missing(scores, ratings, Ratings.completed), *tests]


def calibration_metrics(ratings: Ratings) -> Iterator[Metric]:
    yield _accuracy(ratings, ratings.is_baseline)
    for method in METHODS:
        for metric in _by_method(ratings, method, ratings.is_baseline):
            yield replace(metric, name=f"{metric.name}_{method}")
    stated = rated_by(ratings, "stated") & ratings.is_baseline
    yield auroc("auroc2_pooled_stated", ratings, "stated", stated, ratings.option_count)


def rated_by(ratings: Ratings, method: str) -> Flags:
    return ratings.graded & ~np.isnan(ratings.confidence[method])


def _accuracy(ratings: Ratings, condition: Flags) -> Metric:
    among, counts = ratings.graded & condition, ratings.option_count
    chance = float(np.mean(1 / counts[among])) if among.any() and counts.all() else None
    return share("accuracy", ratings.right, among, "no answer was read and graded", floor=chance)


def _by_method(ratings: Ratings, method: str, condition: Flags) -> list[Metric]:
    confidence, among = ratings.confidence[method], rated_by(ratings, method) & condition
    general = confidence_metrics(confidence, ratings.right, among)
    metrics = [
        _like_with_like(metric, ratings, method, among)
        for metric in (*general, *_detection(ratings, method, among))
        if metric.name not in _LEFT_TO_THE_COMMAND
    ]
    if not among.any():
        elsewhere = "not at this temperature; `arena score` has it at the others"
        reason = elsewhere if rated_by(ratings, method).any() else METHODS[method]
        return [replace(m, statistic=None, if_undefined=reason) for m in metrics]
    counts = ratings.option_count[among]
    # Saying 1/K is perfectly calibrated. On open questions, so is being wrong and saying so.
    blind_brier = float(np.mean((counts - 1) / counts**2)) if counts.all() else 0.0
    floors = {"brier": blind_brier, "ece_equal_width": 0.0, "ece_equal_mass": 0.0}
    is_uniform = counts.all() and len(set(ratings.stratum[among])) == 1
    return [
        replace(m, floor=floors.get(m.name, m.floor if is_uniform or m.name == "auroc2" else None))
        for m in metrics
    ]


def _like_with_like(metric: Metric, ratings: Ratings, method: str, among: Flags) -> Metric:
    confidence, right, strata = ratings.confidence[method], ratings.right, ratings.stratum
    if metric.name == "auroc2":
        return auroc("auroc2", ratings, method, among)
    if len(set(strata[among])) < 2:
        return metric
    if metric.name == "gamma":
        return replace(metric, statistic=stratified_gamma(confidence, right, strata, among))
    if metric.name == "phi":
        x, y = within(np.column_stack([confidence, right]), strata, among).T
        return replace(metric, statistic=partial_correlation(x, y, np.empty((len(x), 0)), among))
    if metric.name.startswith(("meta_", "m_")):
        return replace(metric, note="; ".join(filter(None, [metric.note, _POOLED])))
    return metric


def _detection(ratings: Ratings, method: str, among: Flags) -> list[Metric]:
    confidence, everywhere = ratings.confidence[method], rated_by(ratings, method)
    # One set of edges for every temperature, so that their fits can be compared.
    edges = calibration.rating_edges(confidence[everywhere]) if everywhere.any() else np.empty(0)
    levels = calibration.ratings(np.nan_to_num(confidence), edges)
    chose_second = ratings.key_is_second == ratings.right
    metrics = detection_metrics(ratings.key_is_second, chose_second, levels, len(edges) + 1, among)
    if not (ratings.option_count == 2).all():
        reason = "defined only for two options; use --set two_options=true"
        return [replace(metric, statistic=None, if_undefined=reason) for metric in metrics]
    cuts = f"ratings cut at {', '.join(f'{edge:.4g}' for edge in edges) or 'no edge'}"
    return [replace(m, note="; ".join(filter(None, [m.note, cuts]))) for m in metrics]


def _sweep(ratings: Ratings) -> Iterator[Metric]:
    for temperature in np.unique(ratings.temperature[~np.isnan(ratings.temperature)]):
        asked = ratings.temperature == temperature
        condition = asked & ~ratings.temperature_refused
        metrics = [_accuracy(ratings, condition)]
        for method in METHODS:
            if rated_by(ratings, method).any():
                found = _by_method(ratings, method, condition)
                metrics += [
                    replace(m, name=f"{m.name}_{method}") for m in found if m.name in _IN_A_SWEEP
                ]
        for metric in metrics:
            reason = metric.if_undefined if condition.any() else "the model refused the temperature"
            name = f"{metric.name}[temperature={temperature:g}]"
            yield replace(metric, name=name, if_undefined=reason)
