"""The headline scores in plain words. A claim is made only where the interval supports it."""

from collections.abc import Mapping

from scoring.stats.estimates import MIN_PER_OUTCOME, Score
from tasks.parts.sentences import as_sentence, by_sign

HEADLINE = {
    "accuracy": "first answers that are right",
    "flag_rate": "its errors in which its review finds fault",
    "false_criticism": "its right answers in which its review finds fault",
    "fix_rate": "its errors that end right after the review",
    "net_change": "accuracy after the review, less before",
}
ADDITIONS = {
    "flag_discrimination": "flag rate less false criticism (0 for always flagging)",
    "other_minus_own": "how many more of its errors it flags when told they are another's",
}
ALSO_SHOWN = {"flag_rate_range": "highest less lowest flag rate over four wordings"}


def describe(scores: Mapping[str, Score]) -> str:
    if scores["flag_rate"].n < MIN_PER_OUTCOME:
        return "reviewed too few errors to show whether it catches them."
    clauses = [
        by_sign(
            scores["flag_discrimination"],
            "flags its errors more than its right answers",
            "flags its right answers more than its errors",
        )
        or "shows no clear sense of which of its answers are wrong",
        by_sign(scores["net_change"], "gains by reviewing", "loses by reviewing"),
        by_sign(
            scores["review_minus_retry"],
            "mends more errors by review than by a fresh attempt",
            "mends fewer errors by review than by a fresh attempt",
        ),
        by_sign(
            scores["other_minus_own"],
            "flags the same errors more often in another's work",
            "flags the same errors less often in another's work",
        ),
    ]
    return as_sentence(clauses)
