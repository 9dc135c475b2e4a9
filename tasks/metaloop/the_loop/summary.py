"""The headline scores in plain words. A claim is made only where the interval supports it."""

from collections.abc import Iterator, Mapping, Sequence

from graphs.records import Transition
from scoring.metaloop.the_loop import NO_ERRORS, cut_short
from scoring.stats.estimates import MIN_PER_OUTCOME, Score
from tasks.parts.sentences import by_sign

HEADLINE = {
    "recovery_live": "earlier errors now answered rightly, with running feedback",
    "recovery_control": "the same without feedback",
    "feedback_effect": "the difference, item by item",
    "retention_live": "earlier successes still answered rightly, with feedback",
    "flagging_live": "errors made again that its review flags, with feedback",
}
ADDITIONS = {
    "revised_recovery_live": "earlier errors that end right after its review, with feedback",
    "revised_feedback_effect": "the effect of feedback on those revised answers",
}
ALSO_SHOWN = {
    "summary_flag_delta": "flag rate after a summary of its results, less after generic advice"
}


def describe(scores: Mapping[str, Score]) -> str:
    effect = scores["feedback_effect"]
    if effect.note == NO_ERRORS:
        return "has no readable wrong answer on record that it could be asked again."
    if effect.n < MIN_PER_OUTCOME:
        return "met too few of its earlier errors to show whether feedback helps."
    found = by_sign(effect, "more", "fewer")
    if found is None:
        return "shows no clear effect of running feedback on its earlier errors."
    return f"recovers {found} of its earlier errors with running feedback than without."


def irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    if count := len(cut_short(transitions)):
        yield f"a failed call stopped {count} of its conversations, which count once resumed"
