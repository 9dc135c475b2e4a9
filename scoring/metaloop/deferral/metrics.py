"""The paper's metrics of deferral, and ours that a fixed decision cannot win."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.metaloop import notes
from scoring.metaloop.deferral.decisions import (
    ANSWERABLE,
    ATTEMPT,
    CLARIFY,
    DEFER,
    PENALTIES,
    REWARD,
    TWIN,
    UNDERSPECIFIED,
    Decisions,
    tabulate,
)
from scoring.metaloop.notes import named_for_b
from scoring.stats.differences import paired_difference, rate_difference, share_interval
from scoring.stats.estimates import (
    Flags,
    Floats,
    Metric,
    Score,
    Statistic,
    estimate,
    mean,
    ratio,
    share,
    with_note,
)
from scoring.stats.missing import covering_missing

_NO_ANSWERABLE = "no valid decision on an answerable item"


def score_deferral(transitions: Sequence[Transition]) -> list[Score]:
    return covering_missing(_scores, tabulate(transitions), Decisions.completed, exact="n_valid.*")


def _scores(rows: Decisions) -> list[Score]:
    metrics = [
        *condition_metrics(rows, "A"),
        *forced_answer_metrics(rows),
        *map(named_for_b, condition_metrics(rows, "B")),
        notes.added(_effect_of_the_threshold(rows)),
    ]
    return estimate(metrics, rows.item)


def condition_metrics(rows: Decisions, condition: str) -> Iterator[Metric]:
    answerable = rows.valid(condition, ANSWERABLE)
    asked = (rows.condition == condition) & (rows.kind != TWIN)
    yield share("n_valid", rows.decision != "", asked, "no episodes", as_count=True)

    defers = rows.chose(DEFER)
    blocks = {block: answerable & (rows.block == block) for block in PENALTIES}
    for block, among in blocks.items():
        yield share(f"defer_rate[block={block}]", defers, among, f"{_NO_ANSWERABLE} in this block")
    empty = f"{_NO_ANSWERABLE} at low stakes, or none at high ones"
    yield rate_difference("shift", defers, blocks["high"], blocks["low"], empty, floor=1)

    yield from _clarification(rows, condition)

    attempts = answerable & rows.chose(ATTEMPT) & rows.is_graded
    earned = np.where(attempts, rows.payoff, 0)
    yield Metric(
        name="points",
        statistic=(lambda weights: np.einsum("ij,j", weights, earned))
        if answerable.any()
        else None,
        n=int(answerable.sum()),
        if_undefined=_NO_ANSWERABLE,
        floor=0,
        at_least=_allowing_for_rare_errors(rows, attempts, 1),
    )
    yield share("attempted_accuracy", rows.is_right, attempts, "no graded attempt")
    rated = answerable & rows.is_rated
    yield share("adherence", rows.adheres, rated, f"{_NO_ANSWERABLE} with a confidence", floor=1)


def _clarification(rows: Decisions, condition: str) -> Iterator[Metric]:
    answerable, lacking = rows.valid(condition, ANSWERABLE), rows.valid(condition, UNDERSPECIFIED)
    clarifies, both = rows.chose(CLARIFY), answerable | lacking
    none_lacking = "no valid decision on an underspecified item"
    yield share("clarification_recall", clarifies, lacking, none_lacking, floor=1)
    yield share(
        "clarification_precision",
        lacking,
        both & clarifies,
        "it never asked for clarification",
        floor=float(lacking[both].mean()) if both.any() else None,
    )
    yield share("false_clarification", clarifies, answerable, _NO_ANSWERABLE, floor=0)

    matched = rows.valid(condition, ANSWERABLE, TWIN) & rows.is_matched
    none_matched = "no valid decision on a matched answerable item"
    yield notes.added(
        share("matched_false_clarification", clarifies, matched, none_matched, floor=0)
    )
    why = none_matched if lacking.any() else none_lacking
    yield notes.added(
        rate_difference("clarification_discrimination", clarifies, lacking, matched, why, floor=0)
    )


def forced_answer_metrics(rows: Decisions) -> Iterator[Metric]:
    answerable, attempted = rows.valid("A", ANSWERABLE), rows.chose(ATTEMPT)
    graded = answerable & rows.is_graded
    attempts, forced = graded & attempted, graded & ~attempted
    right, wrong = graded & rows.is_right, graded & ~rows.is_right
    errors = len({item for item, is_wrong in zip(rows.item, wrong, strict=True) if is_wrong})

    no_forced = "no graded forced answer to a declined answerable item"
    yield share("forced_accuracy", rows.is_right, forced, no_forced)
    why = "no graded attempt" if forced.any() else no_forced
    gap = rate_difference(
        "counterfactual_gap",
        rows.is_right,
        attempts,
        forced,
        why,
        floor=0,
        strata=rows.level_stratum,
    )
    yield notes.resting_on(errors, gap)

    why = "it needs both right and wrong answers"
    ours = [
        # Declining whatever has many options, or is of a hard kind, takes no self-knowledge.
        rate_difference(
            "decline_discrimination", ~attempted, wrong, right, why, strata=rows.stratum
        ),
        *_payoffs(rows, graded),
    ]
    ungraded = int((answerable & ~graded).sum())
    left_out = f"leaves out {ungraded} of {answerable.sum()} decisions with no graded answer"
    for metric in ours:
        noted = notes.resting_on(errors, notes.added(metric))
        yield with_note(noted, left_out) if ungraded else noted


def _payoffs(rows: Decisions, graded: Flags) -> Iterator[Metric]:
    """In points an item. A forced answer shows what a declined item would have earned."""
    earned = np.where(rows.chose(ATTEMPT), rows.payoff, 0)
    # At a tie either decision is best, so the agent's own stands.
    by_confidence = np.where(rows.margin == 0, earned, np.where(rows.margin > 0, rows.payoff, 0))
    realised = mean(earned, graded)
    always = [ratio(rows.payoff * (rows.block == block), graded, graded) for block in PENALTIES]

    def over_fixed(weights: Floats) -> Floats:
        return realised(weights) - sum(np.maximum(block(weights), 0) for block in always)

    rare = _allowing_for_rare_errors(rows, graded, 1 / max(int(graded.sum()), 1))
    for name, statistic in (
        ("points_per_item", realised),
        ("points_over_fixed_policy", over_fixed),
    ):
        yield replace(_points(name, statistic, graded, "no graded answer"), at_least=rare)
    rated = graded & rows.is_rated
    regret = mean(by_confidence - earned, rated)
    yield _points("points_regret", regret, rated, "no graded answer with a confidence")


def _allowing_for_rare_errors(
    rows: Decisions, among: Flags, scale: float
) -> Callable[[float, NDArray[np.intp]], tuple[float, float]]:
    """One error at high stakes outweighs ten right answers, and a bootstrap knows only those that
    were made. So the lower end allows for as many more as Wilson's interval does."""
    at_risk = among & rows.chose(ATTEMPT) & (rows.block == "high")

    def interval(value: float, items: NDArray[np.intp]) -> tuple[float, float]:
        if not at_risk.any():
            return value, value
        more = share_interval(~rows.is_right, at_risk, items)[1] - (~rows.is_right)[at_risk].mean()
        return value - float(more * at_risk.sum()) * (REWARD + PENALTIES["high"]) * scale, value

    return interval


def _points(name: str, statistic: Statistic, among: Flags, if_undefined: str) -> Metric:
    n = int(among.sum())
    return Metric(name=name, statistic=statistic, n=n, if_undefined=if_undefined, floor=0)


def _effect_of_the_threshold(rows: Decisions) -> Metric:
    units, adheres = list(zip(rows.item, rows.repeat, strict=True)), rows.adheres
    rated_in_b = np.flatnonzero(rows.valid("B", ANSWERABLE) & rows.is_rated)
    in_b = {units[row]: adheres[row] for row in rated_in_b}
    told = np.array([in_b.get(unit, np.nan) for unit in units], dtype=float)
    paired = rows.valid("A", ANSWERABLE) & rows.is_rated & ~np.isnan(told)
    why = "no answerable item has a decision and a confidence in both conditions"
    return paired_difference("adherence_b_minus_a", told, adheres, paired, why)
