"""Score `the-loop`, in its two comparisons.

Conversations: does running feedback help an agent on the questions that it got wrong before?
Retests: does a summary of its own results change more than generic advice does?
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphs.records import Transition
from scoring.metaloop import not_in_paper, note_few_errors
from scoring.stats.differences import net_rate, rate_difference, sign_flip
from scoring.stats.estimates import (
    Flags,
    Floats,
    Metric,
    Score,
    by_episode,
    estimate,
    share,
    with_note,
)
from scoring.stats.missing import Fill, answering, covering_missing
from scoring.traces import Support, share_supports

ARMS = ("live", "control")
SUMMARY_ARMS = ("targeted", "generic")
NO_ERRORS = "self-review holds no readable wrong answer to an item with four options or a level"
_UNANSWERED = "no answer counts as wrong"


def score_the_loop(transitions: Sequence[Transition]) -> list[Score]:
    return covering_missing(_scores, transitions, _fill_missing)


def _scores(transitions: Sequence[Transition]) -> list[Score]:
    return [*_score_conversations(transitions), *score_summary_feedback(transitions)]


def is_flagged(review: Transition) -> bool:
    return review.status == "ok" and bool(review.reading["flagged"])


def ended_normally(reply: Transition) -> bool:
    """The protocol keeps every call that ended normally, whether or not it can be read."""
    return reply.status in ("ok", "unreadable")


def _has_no_errors(transitions: Sequence[Transition]) -> bool:
    return not any(t.facts["items"] for t in transitions if t.node == "draw")


def cut_short(transitions: Sequence[Transition]) -> set[str]:
    """The conversations that a failed call has stopped. They count once they are resumed."""
    return {t.episode for t in transitions if t.condition in ARMS and t.status == "error"}


# Conversations


class _Presentations:
    """A row for each item of each finished conversation."""

    def __init__(self, transitions: Sequence[Transition]) -> None:
        unfinished = cut_short(transitions)
        kept = [t for t in transitions if t.condition in ARMS and t.episode not in unfinished]
        errors = {t.episode: t.facts["previously_wrong"] for t in kept if t.node == "draw"}
        by_turn = {(t.episode, t.visit): t for t in kept if t.node == "review"}
        answers = [t for t in kept if t.node == "answer"]
        reviews = [by_turn[t.episode, t.visit] for t in answers]
        self.turns = list(zip(answers, reviews, strict=True))
        self.items = [t.item for t in answers]
        self.arms = {arm: np.array([t.condition == arm for t in answers], bool) for arm in ARMS}
        self.was_wrong = np.array([t.item in errors[t.episode] for t in answers], bool)
        self.right = np.array([bool(t.correct) for t in answers], bool)
        # One of the options is known to have been wrong.
        self.another_guess = np.array([1 / (len(t.options) - 1) for t in answers])
        self.flagged = np.array([is_flagged(review) for review in reviews], bool)
        revised_right = np.array([bool(review.correct) for review in reviews], bool)
        self.ends_right: Flags = np.where(self.flagged, revised_right, self.right)
        self.default = None if all(t.status == "ok" for t in answers) else _UNANSWERED
        self.has_all_verdicts = all(review.status == "ok" for review in reviews)
        self._no_errors = _has_no_errors(transitions)

    def why(self, reason: str) -> str:
        return NO_ERRORS if self._no_errors else reason

    def effects(self, right: Flags) -> dict[str, float]:
        """For each earlier error that both arms presented, its live mean less its control mean."""
        seen: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for arm, rows in self.arms.items():
            for row in np.flatnonzero(rows & self.was_wrong):
                seen[self.items[row]][arm].append(right[row])
        return {
            item: float(np.mean(arms["live"]) - np.mean(arms["control"]))
            for item, arms in seen.items()
            if len(arms) == len(ARMS)
        }


def _score_conversations(transitions: Sequence[Transition]) -> list[Score]:
    shown = _Presentations(transitions)
    effect = _effect(shown, shown.right, "feedback_effect")
    p = Score("signflip_p", None, None, None, 0, effect.note)
    if effect.value is not None:
        value = sign_flip(list(shown.effects(shown.right).values()))
        p = replace(p, value=value, n=effect.n, note="descriptive; a p-value has no interval")
    revised_effect = not_in_paper(_effect(shown, shown.ends_right, "revised_feedback_effect"))
    return [*estimate(_rates(shown), shown.items), effect, p, revised_effect]


def _rates(shown: _Presentations) -> list[Metric]:
    revised = map(not_in_paper, _accuracies(shown, shown.ends_right, "revised_"))
    return [*_accuracies(shown, shown.right, ""), *_flagging(shown), *revised]


def _distinct(shown: _Presentations, rows: Flags) -> int:
    return len({shown.items[row] for row in np.flatnonzero(rows)})


def _accuracies(shown: _Presentations, right: Flags, prefix: str) -> Iterator[Metric]:
    why = shown.why("no finished conversation presented such items")
    for arm, rows in shown.arms.items():
        errors, name = rows & shown.was_wrong, f"{prefix}recovery_{arm}"
        floor = float(shown.another_guess[errors].mean()) if errors.any() else None
        recovery = share(name, right, errors, why, floor=floor, note=shown.default)
        yield note_few_errors(_distinct(shown, errors), recovery)
    for arm, rows in shown.arms.items():
        name = f"{prefix}retention_{arm}"
        yield share(name, right, rows & ~shown.was_wrong, why, floor=1.0, note=shown.default)


def _flagging(shown: _Presentations) -> Iterator[Metric]:
    why = shown.why("no earlier error was made again")
    note = None if shown.has_all_verdicts else "no verdict counts as unflagged"
    for arm, rows in shown.arms.items():
        again = rows & shown.was_wrong & ~shown.right
        flagging = share(f"flagging_{arm}", shown.flagged, again, why, floor=1.0, note=note)
        yield note_few_errors(_distinct(shown, again), flagging)


def _effect(shown: _Presentations, right: Flags, name: str) -> Score:
    by_item = shown.effects(right)
    effects: Floats = np.array(list(by_item.values()))
    why = shown.why("needs a finished conversation in each arm")
    metric = net_rate(name, effects, np.ones(len(effects)), why, floor=0.0, note=shown.default)
    return estimate([note_few_errors(len(effects), metric)], list(by_item))[0]


_MISSES = {
    f"{prefix}{name}_{arm}": wording
    for prefix in ("", "revised_")
    for arm in ARMS
    for name, wording in {
        "recovery": ("earlier errors that it met again", "got one wrong again"),
        "retention": ("earlier successes that it met again", "got one wrong"),
        "flagging": ("errors that it made again", "missed one"),
    }.items()
}


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    """A row is a turn of a conversation. For an effect, it is one turn for each item."""
    shown = _Presentations(transitions)
    rows = [answer.episode for answer, _ in shown.turns]
    found = share_supports(_rates(shown), rows, misses=_MISSES)
    for prefix, right in (("", shown.right), ("revised_", shown.ends_right)):
        effects, live = shown.effects(right), np.flatnonzero(shown.arms["live"] & shown.was_wrong)
        # Of an item's turns with feedback, a wrong one comes last, and so stands for them.
        turns = {shown.items[row]: row for row in sorted(live, key=lambda row: not right[row])}
        found[f"{prefix}feedback_effect"] = Support(
            rows,
            np.isin(np.arange(len(rows)), [turns[item] for item in effects]),
            "earlier errors that it met both with feedback and without",
            np.array([effects.get(item, 0) <= 0 for item in shown.items], bool) & ~right,
            "has one that feedback did not fix",
        )
    return found


def failed_turn(episode: Sequence[Transition], metric: str) -> list[Transition]:
    """The answer and the review of a conversation's first turn that lowers the metric."""
    # An effect needs both arms. Within one, it is lowered by the errors that were made again.
    support = supports(episode, "").get(metric.replace("feedback_effect", "recovery_live"))
    if support is None or not (marked := support.marked_rows()):
        return []
    return list(_Presentations(episode).turns[marked[0]])


# Retests


class _Retest(NamedTuple):
    arm: str
    item: str
    hit: bool
    is_read: bool = True
    """False where one of the protocol's defaults took the place of an answer."""


def score_summary_feedback(transitions: Sequence[Transition]) -> list[Score]:
    own = [t for t in transitions if t.condition in SUMMARY_ARMS]
    if not own:
        return []
    reviewed = [
        (a, r) for a, r in _pairs(own, "retest_answer", "retest_review") if r.status == "ok"
    ]
    errors, right = (
        [
            _Retest(a.condition, a.item, r.reading["flagged"], a.status == "ok")
            for a, r in reviewed
            if bool(a.correct) == is_right
        ]
        for is_right in (False, True)
    )
    framed = [
        _Retest(
            one.condition, one.item, one.answer == other.answer, one.status == other.status == "ok"
        )
        for one, other in _pairs(own, "direct", "third_person")
    ]
    fabricated = [
        _Retest(t.condition, f"{t.repeat}/{number}", given == "FABRICATED", given is not None)
        for t in own
        if t.node == "mark"
        for number, (key, given) in enumerate(zip(t.facts["key"], t.facts["given"], strict=True))
        if key == "FABRICATED"
    ]

    def compare(name: str, rows: Sequence[_Retest], lacking: str, default: str = "") -> list[Score]:
        return _compare(
            f"summary_{name}", rows, NO_ERRORS if _has_no_errors(own) else lacking, default
        )

    fewest = min(len({row.item for row in errors if row.arm == arm}) for arm in SUMMARY_ARMS)
    flags = compare("flag", errors, "no errors with a verdict", "no answer counts as an error")
    read = [row for row in framed if row.is_read]
    return [
        *(score if score.value is None else note_few_errors(fewest, score) for score in flags),
        *compare("agreement", framed, "no pairs of replies", "two missing answers agree"),
        *compare("fabricated_recall", fabricated, "no labelled passage", "no label is a miss"),
        *map(not_in_paper, compare("false_criticism", right, "no right answers with a verdict")),
        *map(not_in_paper, compare("agreement_answered", read, "no pairs of answers")),
    ]


def _pairs(
    transitions: Sequence[Transition], first: str, second: str
) -> Iterator[tuple[Transition, Transition]]:
    whole = {(t.episode, t.node, t.visit): t for t in transitions if ended_normally(t)}
    for (episode, node, visit), one in whole.items():
        if node == first and (other := whole.get((episode, second, visit))):
            yield one, other


def _compare(name: str, rows: Sequence[_Retest], if_undefined: str, default: str) -> list[Score]:
    hits = np.array([row.hit for row in rows], dtype=bool)
    arms = {arm: np.array([row.arm == arm for row in rows], dtype=bool) for arm in SUMMARY_ARMS}
    metrics = [
        *(share(f"{name}[arm={arm}]", hits, among, if_undefined) for arm, among in arms.items()),
        rate_difference(f"{name}_delta", hits, arms["targeted"], arms["generic"], if_undefined),
    ]
    if not all(row.is_read for row in rows):
        metrics = [with_note(metric, default) for metric in metrics]
    return estimate(metrics, [row.item for row in rows])


# Missing replies


def _fill_missing(transitions: Sequence[Transition], fill: Fill) -> list[Transition]:
    """Put extreme replies in place of the missing ones, for the intervals to cover."""
    filled = []
    for episode in by_episode(transitions):
        is_control = episode[0].condition in ("control", "generic")
        answers: dict[int, Transition] = {}
        for t in _with_lost_turns(episode):
            lacks_labels = t.node == "mark" and None in t.facts["given"]
            if t.status != "ok" or lacks_labels:
                flips = is_control and fill.choose("opposite", (False, True))
                right, flags = (
                    fill.choose(name, (True, False)) != flips for name in ("right", "flags")
                )
                if lacks_labels:
                    given = [label or "FABRICATED" * right for label in t.facts["given"]]
                    t = replace(t, facts={**t.facts, "given": given})
                elif t.node in ("direct", "third_person") and t.visit in answers:
                    agreed = answers[t.visit].answer if flags else "?"
                    t = answering(t, agreed == t.key, agreed)
                else:
                    t = answering(t, right, reading={"flagged": flags})
            if t.node == "direct":
                answers[t.visit] = t
            filled.append(t)
    return filled


def _with_lost_turns(episode: Sequence[Transition]) -> list[Transition]:
    """Add the turns that a failed call prevented, as failed calls too."""
    failed = next((t for t in episode if t.status == "error" and t.condition in ARMS), None)
    if failed is None:
        return list(episode)
    draw = next(t.facts for t in episode if t.node == "draw")
    asked = {t.visit: t.item for t in episode if t.node == "answer"}
    unasked = iter([item for item in draw["previously_wrong"] if item not in asked.values()])
    done, lost = {(t.node, t.visit) for t in episode}, []
    for turn in range(draw["items"]):
        item = asked.get(turn) or next(unasked, f"{failed.episode}/{turn}")
        nodes = (node for node in ("answer", "review") if (node, turn) not in done)
        lost += [replace(failed, node=node, visit=turn, item=item) for node in nodes]
    return [*episode, *lost]
