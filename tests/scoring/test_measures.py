"""The public measures, against reference values and against their own definitions."""

from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from measure_cases import CASES, COUNT_CASES, assert_expected, each, human_cases, trials_of
from scipy.optimize import minimize
from scipy.special import ndtr

import scoring
from scoring.measures.calibration import rating_edges, ratings
from scoring.measures.confidence import confidence_metrics
from scoring.measures.detection import Detection, detection_metrics
from scoring.stats.correlation import partial_correlation
from scoring.stats.estimates import estimate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def check_counts(case):
    stimulus, response, rating = trials_of(case)
    counts = scoring.rating_counts(stimulus, response, rating, n_ratings=len(case["nR_S1"]) // 2)
    assert counts == (case["nR_S1"], case["nR_S2"])
    pad = 0 if case.get("pad_per_cell") == 0 else None
    fit = scoring.meta_d(*counts, pad=pad)
    auroc2 = scoring.auroc2(rating, np.equal(stimulus, response))
    assert_expected(case, asdict(fit) | {"auroc2": auroc2})
    assert scoring.d_prime(*counts, pad=pad) == fit.d_prime
    assert fit.note or fit.meta_d is not None
    assert "converge" not in (fit.note or "")


@each(COUNT_CASES)
def test_reference_counts(case):
    check_counts(case)


def test_reference_counts_from_people():
    cases = human_cases()
    assert cases
    for case in cases:
        check_counts(case)


@each(CASES["confidence_cases"])
def test_reference_confidence(case):
    trials, bins = (case["confidence"], case["correct"]), case["n_bins"]
    binned = scoring.brier_decomposition(*trials, bins=bins)
    by_value = scoring.brier_decomposition(*trials, bins=None)
    plain = ("overconfidence", "auroc2", "brier", "gamma", "phi", "aurc", "e_aurc")
    found = {name: getattr(scoring, name)(*trials) for name in plain} | {
        "accuracy": np.mean(case["correct"]),
        "aupr_correct": scoring.aupr(*trials),
        "aupr_error": scoring.aupr(*trials, positive="error"),
        "ece_equal_width": scoring.ece(*trials, bins=bins),
        "ece_equal_mass": scoring.ece(*trials, bins=bins, binning="equal_mass"),
        "uncertainty": binned.uncertainty,
        "reliability_by_value": by_value.reliability,
        "resolution_by_value": by_value.resolution,
        "reliability_binned": binned.reliability,
        "resolution_binned": binned.resolution,
        "remainder_binned": binned.remainder,
        "wrong_at_0.9": scoring.wrong_at(*trials, 0.9),
        "meta_i2r_binned": scoring.meta_i2r(*trials, bins=bins, corrected=False),
    }
    assert_expected(case, found)


def test_meta_i2r_subtracts_the_mean_over_every_shuffle():
    confidence = [0.1, 0.1, 0.5, 0.5, 0.5, 0.7, 0.9, 0.9, 0.9]
    shuffles = [[i in rights for i in range(9)] for rights in combinations(range(9), 4)]
    plug_in = [scoring.meta_i2r(confidence, correct, corrected=False) for correct in shuffles]
    assert scoring.meta_i2r(confidence, shuffles[7]) == pytest.approx(plug_in[7] - np.mean(plug_in))


def test_the_bias_of_meta_i2r_in_a_large_sample_is_that_of_chi_square():
    generator = np.random.default_rng(0)
    trials = generator.random(20_000), np.arange(20_000) % 2
    bias = scoring.meta_i2r(*trials, corrected=False) - scoring.meta_i2r(*trials)
    assert bias == pytest.approx(9 / (2 * 20_000 * np.log(2)), rel=0.01)


TRIALS = st.lists(
    st.tuples(
        st.integers(0, 20).map(lambda step: step / 20),
        *[st.booleans()] * 2,
        st.sampled_from([True, True, True, False]),
        st.integers(0, 3),
    ),
    min_size=1,
    max_size=40,
)


def all_values(confidence, correct, stimulus, among, weights):
    rating = ratings(confidence, np.array([0.3, 0.7]))
    hidden = np.where(among, confidence, np.nan)
    metrics = [
        *confidence_metrics(hidden, correct, among, bins=4),
        *detection_metrics(stimulus, stimulus == correct, rating, 3, among),
    ]
    statistics = {metric.name: metric.statistic for metric in metrics if metric.statistic}
    statistics["partial"] = partial_correlation(hidden, correct * 1.0, stimulus * 1.0, among)
    values = {name: statistic(weights)[-1] for name, statistic in statistics.items()}
    return {name: value for name, value in values.items() if not np.isnan(value)}


@settings(max_examples=80)
@given(TRIALS, st.randoms(use_true_random=True))
def test_weights_are_repeated_trials_in_any_order(trials, random):
    *columns, times = map(np.array, zip(*trials, strict=True))
    weighted = all_values(*columns, np.array([np.ones(len(times)), times]))
    order = np.repeat(np.arange(len(times)), times)
    random.shuffle(order)
    repeated = all_values(*(column[order] for column in columns), np.ones((1, len(order))))
    assert weighted == pytest.approx(repeated, abs=1e-4)


def test_with_no_trials_every_metric_gives_a_reason():
    nobody = np.zeros(3, bool)
    metrics = [
        *confidence_metrics(np.full(3, np.nan), nobody, nobody),
        *detection_metrics(nobody, nobody, np.zeros(3, int), 4, nobody),
    ]
    assert all(s.value is None and s.note and s.n == 0 for s in estimate(metrics, list("abc")))
    measures = ("auroc2", "aupr", "ece", "brier_decomposition", "phi", "aurc", "meta_i2r")
    assert [getattr(scoring, name)([], []) for name in measures] == [None] * len(measures)
    assert scoring.ece([], [], binning="equal_mass") is None
    assert scoring.partial_correlation([], [], []) is None


def plain_log_likelihood(parameters, counts, relative_criterion):
    """The model as it is defined, for a general optimiser."""
    meta_d, (down, up) = parameters[0], np.split(np.exp(parameters[1:]), 2)
    criterion = meta_d * relative_criterion
    total = 0
    for mean, row in zip([-meta_d / 2, meta_d / 2], counts, strict=True):
        below, above = np.split(row, 2)
        for sign, gaps, cells in ((1, down, below[::-1]), (-1, up, above)):
            tails = np.append(ndtr(sign * (criterion - mean) - np.cumsum([0, *gaps])), 0)
            total += cells @ np.log(np.maximum(-np.diff(tails) / max(tails[0], 1e-300), 1e-300))
    return total


def test_a_general_optimiser_finds_no_better_fit_to_lopsided_counts():
    generator = np.random.default_rng(1)
    counts = generator.poisson(generator.lognormal(1.5, 1.5, (12, 2, 6))).astype(float)
    found = Detection(counts)
    for row, table in enumerate(counts + 1 / 6):
        known = (table, found.criterion[row] / found.d_prime[row])
        rival = minimize(lambda *a: -plain_log_likelihood(*a), np.zeros(5), known, "SLSQP")
        assert found.log_likelihood[row] >= -rival.fun - 1e-6


def test_without_padding_an_unused_rating_changes_nothing():
    tight = scoring.meta_d([50, 20, 10, 5], [4, 12, 25, 44], pad=0)
    loose = scoring.meta_d([50, 0, 20, 10, 0, 5], [4, 0, 12, 25, 0, 44], pad=0)
    assert asdict(loose) == pytest.approx(asdict(tight), abs=1e-4)


@pytest.mark.parametrize(
    ("counts", "pad", "warning"),
    [
        (([30, 25, 25, 20], [20, 25, 25, 30]), None, "under 0.5"),
        (([50, 20, 4, 1], [1, 5, 25, 44]), None, "fewer than 20 errors"),
        (([300, 2, 2, 60], [60, 2, 2, 300]), None, "over 95%"),
        (([80, 0, 20, 0], [0, 20, 0, 80]), 0, "did not converge"),
    ],
)
def test_a_doubtful_fit_is_given_with_a_warning(counts, pad, warning):
    fit = scoring.meta_d(*counts, pad=pad)
    assert fit.meta_d is not None
    assert warning in fit.note


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(2, 6))
def test_binning_leaves_no_rating_empty_and_keeps_some_variation(steps, most):
    confidence = np.array(steps) / 12
    edges = rating_edges(confidence, most)
    assert set(ratings(confidence, edges)) == set(range(1, len(edges) + 2))
    assert min(2, len(set(steps))) <= len(edges) + 1 <= most


def test_continuous_confidence_is_cut_into_quarters():
    confidence = np.random.default_rng(0).random(100)
    assert np.bincount(ratings(confidence, rating_edges(confidence))).tolist() == [0, *[25] * 4]


def test_partial_correlation_is_that_of_least_squares_residuals():
    a, b, x, y = np.random.default_rng(0).normal(size=(4, 50))
    x, y = x + a, y + a - b
    design = np.column_stack([np.ones(50), a, b])
    residuals = [v - design @ np.linalg.lstsq(design, v, rcond=None)[0] for v in (x, y)]
    expected = pytest.approx(np.corrcoef(residuals)[0, 1])
    assert scoring.partial_correlation(x, y, a, b) == expected
    assert scoring.partial_correlation(x, y, a * 1e6 + 1e9, b, a + b, np.full(50, 0.1)) == expected
    assert scoring.partial_correlation(x, y) == pytest.approx(np.corrcoef(x, y)[0, 1])
    assert scoring.partial_correlation(2 * a - b, y, a, b) is None
    assert scoring.partial_correlation(np.full(50, 0.1), y) is None


def test_series_are_read_by_position():
    frame = pd.DataFrame({"p": [0.9, 0.2, 0.6], "y": [True, False, True]}, index=[7, 3, 5])
    frame = frame.assign(shown=list("aba"), said=list("aaa"), rating=[2, 1, 1]).convert_dtypes()
    assert scoring.auroc2(frame.p, frame.y) == 1
    counts = scoring.rating_counts(frame.shown, frame.said, frame.rating)
    assert counts == ([1, 1, 0, 0], [0, 1, 0, 0])


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("auroc2", ([0.5], [1, 0]), "lengths differ"),
        ("auroc2", ([0.5, np.nan], [1, 0]), "NaN.*position 1"),
        ("auroc2", ([0.5, 0.6], pd.Series([True, None], dtype="boolean")), "correct.*missing"),
        ("auroc2", ([1, 0], [0.5, 0.6]), "correct must be true or false"),
        ("auroc2", ([[0.5]], [[1]]), "one dimension"),
        ("brier", ([85], [1]), "between 0 and 1"),
        ("wrong_at", ([0.5], [1], 90), "threshold"),
        ("rating_counts", (list("abc"), list("abc"), [1, 1, 2]), "two classes"),
        ("rating_counts", ([0, 1], [0, None], [1, 2]), "response is missing"),
        ("rating_counts", ([0, 1], [0, 1], [0, 1]), "from 1 up"),
        ("meta_d", ([1, 2, 3], [3, 2, 1]), "two counts for each rating"),
        ("meta_d", ([1.25, 2.25], [3, 2]), "whole numbers"),
        ("partial_correlation", ([1, 2], [2, 1], [1]), "control 1 has 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(scoring, name)(*arguments)
