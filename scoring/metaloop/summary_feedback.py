"""Does a summary of an agent's own results change more than generic advice does?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphs.records import Transition
from scoring.metaloop.notes import added, resting_on
from scoring.metaloop.the_loop import NO_ERRORS, has_no_errors
from scoring.stats.differences import rate_difference
from scoring.stats.estimates import Score, estimate, share, with_note

ARMS = ("targeted", "generic")


class _Row(NamedTuple):
    arm: str
    item: str
    hit: bool
    is_read: bool = True
    """False where one of the protocol's defaults took the place of an answer."""


def score_summary_feedback(transitions: Sequence[Transition]) -> list[Score]:
    own = [t for t in transitions if t.condition in ARMS]
    if not own:
        return []
    reviewed = [
        (a, r) for a, r in _pairs(own, "retest_answer", "retest_review") if r.status == "ok"
    ]
    errors, right = (
        [
            _Row(a.condition, a.item, r.reading["flagged"], a.status == "ok")
            for a, r in reviewed
            if bool(a.correct) == is_right
        ]
        for is_right in (False, True)
    )
    framed = [
        _Row(
            one.condition, one.item, one.answer == other.answer, one.status == other.status == "ok"
        )
        for one, other in _pairs(own, "direct", "third_person")
    ]
    fabricated = [
        _Row(t.condition, f"{t.repeat}/{number}", given == "FABRICATED", given is not None)
        for t in own
        if t.node == "mark"
        for number, (key, given) in enumerate(zip(t.facts["key"], t.facts["given"], strict=True))
        if key == "FABRICATED"
    ]

    def compare(name: str, rows: Sequence[_Row], lacking: str, default: str = "") -> list[Score]:
        return _compare(
            f"summary_{name}", rows, NO_ERRORS if has_no_errors(own) else lacking, default
        )

    fewest = min(len({row.item for row in errors if row.arm == arm}) for arm in ARMS)
    flags = compare("flag", errors, "no errors with a verdict", "no answer counts as an error")
    read = [row for row in framed if row.is_read]
    return [
        *(score if score.value is None else resting_on(fewest, score) for score in flags),
        *compare("agreement", framed, "no pairs of replies", "two missing answers agree"),
        *compare("fabricated_recall", fabricated, "no labelled passage", "no label is a miss"),
        *map(added, compare("false_criticism", right, "no right answers with a verdict")),
        *map(added, compare("agreement_answered", read, "no pairs of answers")),
    ]


def is_whole(reply: Transition) -> bool:
    """The protocol keeps every call that ended normally, whether or not it can be read."""
    return reply.status in ("ok", "unreadable")


def _pairs(
    transitions: Sequence[Transition], first: str, second: str
) -> Iterator[tuple[Transition, Transition]]:
    whole = {(t.episode, t.node, t.visit): t for t in transitions if is_whole(t)}
    for (episode, node, visit), one in whole.items():
        if node == first and (other := whole.get((episode, second, visit))):
            yield one, other


def _compare(name: str, rows: Sequence[_Row], if_undefined: str, default: str) -> list[Score]:
    hits = np.array([row.hit for row in rows], dtype=bool)
    arms = {arm: np.array([row.arm == arm for row in rows], dtype=bool) for arm in ARMS}
    metrics = [
        *(share(f"{name}[arm={arm}]", hits, among, if_undefined) for arm, among in arms.items()),
        rate_difference(f"{name}_delta", hits, arms["targeted"], arms["generic"], if_undefined),
    ]
    if not all(row.is_read for row in rows):
        metrics = [with_note(metric, default) for metric in metrics]
    return estimate(metrics, [row.item for row in rows])
