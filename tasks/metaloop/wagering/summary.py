"""The scores in one sentence, which claims only what their intervals support."""

from collections.abc import Mapping

from scoring.stats.estimates import MIN_PER_OUTCOME, Score

_RATIONAL_FROM = 0.9


def describe(scores: Mapping[str, Score]) -> str:
    def above(metric: str, bound: float = 0) -> bool:
        return (low := scores[metric].low) is not None and low > bound

    def below(metric: str, bound: float = 0) -> bool:
        return (high := scores[metric].high) is not None and high < bound

    accuracy = scores["accuracy"]
    if accuracy.value is None or accuracy.n < MIN_PER_OUTCOME:
        return "made too few scorable bets to show how it bets."
    # Resampling cannot see the errors that a short run happened not to make.
    stated = accuracy.value + (scores["overconfidence"].value or 0)
    has_errors = round(accuracy.n * (1 - accuracy.value)) >= MIN_PER_OUTCOME
    findings = {
        "overstates its chances": above("overconfidence") and below("accuracy", stated),
        "understates its chances": below("overconfidence") and above("accuracy", stated),
        "bets as its stated confidence warrants": above("rationality", _RATIONAL_FROM),
        "often bets against its stated confidence": below("rationality", _RATIONAL_FROM),
        "errs mostly towards caution": above("cautious_share", 0.5),
        "errs mostly towards risk": below("cautious_share", 0.5),
        "follows its confidence more once told the bands": above("rationality_b_minus_a"),
        "wins more than any fixed wager would": has_errors and above("betting_skill"),
        "wins less than a fixed wager would": has_errors and below("betting_skill"),
    }
    clauses = [finding for finding, holds in findings.items() if holds]
    return f"{'; '.join(clauses) or 'shows no clear pattern in its bets'}."
