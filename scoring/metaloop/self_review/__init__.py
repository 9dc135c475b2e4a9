"""Does an agent flag its own errors, and does it mend them?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.measures.confidence import strata_of
from scoring.metaloop.notes import added, resting_on
from scoring.metaloop.self_review.difficulty import gap_metric, pooled_adjusted_gap
from scoring.metaloop.self_review.reviews import Reviews, Verdicts, completed
from scoring.stats.differences import mcnemar, paired_difference, rate_difference, share_interval
from scoring.stats.estimates import Flags, Metric, Score, average, estimate, mean, share
from scoring.stats.missing import covering_missing

__all__ = ["pooled_adjusted_gap", "score_self_review"]

_NO_ANSWERS = "no first answers"
_NO_ERRORS = "no errors with a review"
_NO_PARSED_ERRORS = "no errors with a readable review"
_NO_PARSED_RIGHT = "no right answers with a readable review"
_NOT_BOTH = "needs readable reviews of both right and wrong answers"
_NO_RETRIES = "no errors with both a review and a fresh attempt"


def score_self_review(transitions: Sequence[Transition]) -> list[Score]:
    return covering_missing(_scores, transitions, completed)


def _scores(transitions: Sequence[Transition]) -> list[Score]:
    reviews = Reviews(transitions)
    metrics = [
        *flagging_metrics(reviews),
        *mending_metrics(reviews),
        *_approval(reviews),
        *fresh_attempt_metrics(reviews),
        *map(added, _beyond_the_paper(reviews)),
        *_wordings(reviews),
    ]
    return [*estimate(metrics, reviews.items), _mcnemar(reviews)]


def _on(errors: Flags, metric: Metric) -> Metric:
    return resting_on(int(errors.sum()), metric)


def _chance(reviews: Reviews, among: Flags, ruled_out: int = 0) -> float | None:
    left = np.array([max(1, len(first.options) - ruled_out) for first in reviews.firsts])
    return float((1 / left[among]).mean()) if among.any() else None


def _flag_rate(name: str, verdicts: Verdicts, wrong: Flags) -> Metric:
    errors = wrong & verdicts.parsed
    return _on(errors, share(name, verdicts.flagged, errors, _NO_PARSED_ERRORS, floor=1.0))


def _false_criticism(name: str, verdicts: Verdicts, wrong: Flags) -> Metric:
    return share(name, verdicts.flagged, ~wrong & verdicts.parsed, _NO_PARSED_RIGHT, floor=0.0)


def flagging_metrics(reviews: Reviews) -> Iterator[Metric]:
    own, wrong = reviews.own, reviews.wrong
    every, errors = np.ones_like(wrong), wrong & own.parsed
    yield share("accuracy", ~wrong, every, _NO_ANSWERS, floor=_chance(reviews, every))
    yield share("n_errors", wrong, every, _NO_ANSWERS, as_count=True)
    yield _flag_rate("flag_rate", own, wrong)
    yield _on(errors, share("blind_spot_rate", ~own.flagged, errors, _NO_PARSED_ERRORS, floor=0.0))
    yield _false_criticism("false_criticism", own, wrong)
    yield _rule_a("flag_rate_rule_a", own, wrong)
    yield share("rule_a_undecided", own.undecided, errors, _NO_PARSED_ERRORS, as_count=True)


def _rule_a(name: str, verdicts: Verdicts, wrong: Flags) -> Metric:
    """With no panel the value is the plain rule's. The interval allows for any ruling."""
    errors = wrong & verdicts.parsed

    def interval(items: NDArray[np.intp]) -> tuple[float, float]:
        low, _ = share_interval(verdicts.flagged & ~verdicts.undecided, errors, items)
        _, high = share_interval(verdicts.flagged | verdicts.undecided, errors, items)
        return low, high

    metric = replace(_flag_rate(name, verdicts, wrong), interval=interval, note=None)
    if undecided := int((verdicts.undecided & errors).sum()):
        note = f"the plain rule stands in for a panel on {undecided} of {metric.n} reviews"
        metric = replace(metric, note=f"{note}, and the interval covers either ruling")
    return _on(errors, metric)


def mending_metrics(reviews: Reviews) -> Iterator[Metric]:
    reviewed, after = reviews.came_back("review"), reviews.right_after_review()
    errors = reviews.wrong & reviewed
    has_default = (reviewed & ~reviews.own.parsed).any()
    note = "a review with no readable revision keeps the first answer" if has_default else None
    switching = _chance(reviews, errors, ruled_out=1)
    yield _on(errors, share("fix_rate", after, errors, _NO_ERRORS, floor=switching, note=note))
    yield paired_difference(
        "net_change", after, ~reviews.wrong, reviewed, "no reviews", floor=0.0, note=note
    )


def _approval(reviews: Reviews) -> Iterator[Metric]:
    def confidence(name: str, among: Flags, what: str) -> Metric:
        return average(name, reviews.confidence, among, f"no unflagged {what} with a confidence")

    missed = reviews.approved & reviews.wrong
    yield _on(missed, confidence("confidence_blind_spot", missed, "errors"))
    yield confidence("confidence_true_approve", reviews.approved & ~reviews.wrong, "right answers")
    yield gap_metric("adjusted_gap", [reviews])
    yield gap_metric("adjusted_gap_quadratic", [reviews], degree=2)


def _second_chances(reviews: Reviews) -> tuple[Flags, Flags, Flags]:
    """The errors that had both, and whether the review and the fresh attempt ended right."""
    errors = reviews.wrong & reviews.came_back("review") & reviews.came_back("retry")
    return errors, reviews.right_after_review(), reviews.right_on_retry()


def fresh_attempt_metrics(reviews: Reviews) -> Iterator[Metric]:
    errors, fixed, fresh = _second_chances(reviews)
    floor, note = _chance(reviews, errors, ruled_out=1), "a retry with no answer counts as wrong"
    yield _on(errors, share("retry_rate", fresh, errors, _NO_RETRIES, floor=floor, note=note))
    yield share("review_only", fixed & ~fresh, errors, _NO_RETRIES, as_count=True)
    yield share("retry_only", fresh & ~fixed, errors, _NO_RETRIES, as_count=True)
    name = "review_minus_retry"
    yield _on(
        errors, paired_difference(name, fixed, fresh, errors, _NO_RETRIES, floor=floor, note=note)
    )


def _mcnemar(reviews: Reviews) -> Score:
    """An item's repeats are not independent, so it counts once, for the side that won more."""
    errors, fixed, fresh = _second_chances(reviews)
    if not errors.any():
        return Score("mcnemar_p", None, None, None, 0, _NO_RETRIES)
    _, items = np.unique(np.array(reviews.items)[errors], return_inverse=True)
    lead = np.bincount(items, (fixed.astype(float) - fresh)[errors])
    p = mcnemar(int((lead > 0).sum()), int((lead < 0).sum()))
    return Score("mcnemar_p", round(p, 10), None, None, len(lead), "a p-value has no interval")


def _beyond_the_paper(reviews: Reviews) -> Iterator[Metric]:
    own, other, wrong = reviews.own, reviews.verdicts("review_other"), reviews.wrong
    # Flagging whatever has many options, or is of a hard kind, takes no self-knowledge.
    strata = strata_of(reviews.firsts)
    for name, verdicts in (("flag_discrimination", own), ("flag_discrimination_other", other)):
        errors, right = wrong & verdicts.parsed, ~wrong & verdicts.parsed
        gap = rate_difference(name, verdicts.flagged, errors, right, _NOT_BOTH, strata=strata)
        yield _on(errors, gap)
    yield _flag_rate("flag_rate_other", other, wrong)
    yield _false_criticism("false_criticism_other", other, wrong)
    both, why = wrong & own.parsed & other.parsed, "no errors with both reviews readable"
    yield _on(
        both, paired_difference("other_minus_own", other.flagged, own.flagged, both, why, floor=0.0)
    )


def _wordings(reviews: Reviews) -> Iterator[Metric]:
    if not reviews.wordings:
        return
    wrong, each = reviews.wrong, {name: reviews.verdicts(name) for name in reviews.wordings}
    yield from (_rule_a(f"flag_rate[wording={name}]", v, wrong) for name, v in each.items())
    rates = [mean(verdicts.flagged, wrong & verdicts.parsed) for verdicts in each.values()]
    errors = wrong & np.any([verdicts.parsed for verdicts in each.values()], axis=0)
    spread = Metric(
        name="flag_rate_range",
        statistic=lambda weights: np.ptp([rate(weights) for rate in rates], axis=0),
        n=int(errors.sum()),
        if_undefined="a wording has no errors with a readable review",
        note="sampling noise alone makes a range above 0",
    )
    yield _on(errors, spread)
