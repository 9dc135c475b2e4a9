"""The events of `self-review`, and the episodes behind its scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from graphs.records import Transition
from scoring.metaloop.self_review import flagging_metrics, fresh_attempt_metrics, mending_metrics
from scoring.metaloop.self_review.reviews import Reviews
from scoring.traces import Answer, Basis, Event, answers_in, share_bases
from tasks.parts.tracing import Tracing

_REVIEWS = ("review", "retest_review")
_WORDING = {
    "accuracy": ("first answers", "right"),
    "n_errors": ("first answers", "wrong"),
    "flag_rate": ("errors with a readable review", "flagged"),
    "blind_spot_rate": ("errors with a readable review", "missed"),
    "false_criticism": ("right answers with a readable review", "flagged"),
    "fix_rate": ("errors with a review", "mended"),
    "retry_rate": ("errors with a review and a fresh attempt", "right afresh"),
}


def answers(episode: Sequence[Transition]) -> list[Answer]:
    """A review's confidence is in its verdicts, and not in the answer."""
    found = answers_in(episode, asides={"review_other", "reword"}, afresh={"retry"})
    return [replace(a, confidence=None) if a.at.node == "review" else a for a in found]


def _reviews(
    was_right: bool, flagged: bool, _: Sequence[Transition], given: Sequence[Answer]
) -> Iterator[Transition]:
    for answer in given:
        is_review = answer.at.node in _REVIEWS and answer.at.reading["flagged"] == flagged
        if is_review and answer.before and answer.before.correct == was_right:
            yield answer.at


REVIEW_EVENTS = [
    Event("caught its error", "its review flagged a wrong answer", partial(_reviews, False, True)),
    Event("missed its error", "its review passed a wrong answer", partial(_reviews, False, False)),
    Event(
        "raised a false alarm", "its review flagged a right answer", partial(_reviews, True, True)
    ),
]


def bases(transitions: Sequence[Transition], _: str) -> dict[str, Basis]:
    reviews = Reviews(transitions)
    rows, own, wrong = [first.episode for first in reviews.firsts], reviews.own, reviews.wrong
    metrics = [
        m
        for group in (flagging_metrics, mending_metrics, fresh_attempt_metrics)
        for m in group(reviews)
    ]
    other, moved = reviews.verdicts("review_other"), reviews.right_after_review() == wrong
    return share_bases(metrics, rows, _WORDING) | {
        "net_change": Basis(
            rows, reviews.came_back("review"), "reviewed answers", moved, "mended or spoilt"
        ),
        "flag_discrimination": Basis(rows, own.parsed, "readable reviews", own.flagged, "flagged"),
        "other_minus_own": Basis(
            rows,
            wrong & own.parsed & other.parsed,
            "errors reviewed both as its own and as another's",
            own.flagged != other.flagged,
            "flagged in only one",
        ),
    }


TRACING = Tracing(answers=answers, events=REVIEW_EVENTS, bases=bases)
