"""Does running feedback help an agent on the questions that it got wrong before?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from graphs.records import Transition
from scoring.metaloop.notes import added, resting_on
from scoring.stats.differences import net_rate, sign_flip
from scoring.stats.estimates import Flags, Floats, Metric, Score, by_episode, estimate, share
from scoring.stats.missing import Fill, answering

ARMS = ("live", "control")
NO_ERRORS = "self-review holds no readable wrong answer to an item with four options or a level"
_UNANSWERED = "no answer counts as wrong"


def is_flagged(review: Transition) -> bool:
    return review.status == "ok" and bool(review.reading["flagged"])


def has_no_errors(transitions: Sequence[Transition]) -> bool:
    return not any(t.facts["items"] for t in transitions if t.node == "draw")


def cut_short(transitions: Sequence[Transition]) -> set[str]:
    """The conversations that a failed call has stopped. They count once they are resumed."""
    return {t.episode for t in transitions if t.condition in ARMS and t.status == "error"}


class _Presentations:
    """A row for each item of each finished conversation."""

    def __init__(self, transitions: Sequence[Transition]) -> None:
        unfinished = cut_short(transitions)
        kept = [t for t in transitions if t.condition in ARMS and t.episode not in unfinished]
        errors = {t.episode: t.facts["previously_wrong"] for t in kept if t.node == "draw"}
        by_turn = {(t.episode, t.visit): t for t in kept if t.node == "review"}
        answers = [t for t in kept if t.node == "answer"]
        reviews = [by_turn[t.episode, t.visit] for t in answers]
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
        self._no_errors = has_no_errors(transitions)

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


def score_conversations(transitions: Sequence[Transition]) -> list[Score]:
    shown = _Presentations(transitions)
    revised = map(added, _accuracies(shown, shown.ends_right, "revised_"))
    rates = [*_accuracies(shown, shown.right, ""), *_flagging(shown), *revised]
    effect = _effect(shown, shown.right, "feedback_effect")
    p = Score("signflip_p", None, None, None, 0, effect.note)
    if effect.value is not None:
        value = sign_flip(list(shown.effects(shown.right).values()))
        p = replace(p, value=value, n=effect.n, note="descriptive; a p-value has no interval")
    revised_effect = added(_effect(shown, shown.ends_right, "revised_feedback_effect"))
    return [*estimate(rates, shown.items), effect, p, revised_effect]


def _distinct(shown: _Presentations, rows: Flags) -> int:
    return len({shown.items[row] for row in np.flatnonzero(rows)})


def _accuracies(shown: _Presentations, right: Flags, prefix: str) -> Iterator[Metric]:
    why = shown.why("no finished conversation presented such items")
    for arm, rows in shown.arms.items():
        errors, name = rows & shown.was_wrong, f"{prefix}recovery_{arm}"
        floor = float(shown.another_guess[errors].mean()) if errors.any() else None
        recovery = share(name, right, errors, why, floor=floor, note=shown.default)
        yield resting_on(_distinct(shown, errors), recovery)
    for arm, rows in shown.arms.items():
        name = f"{prefix}retention_{arm}"
        yield share(name, right, rows & ~shown.was_wrong, why, floor=1.0, note=shown.default)


def _flagging(shown: _Presentations) -> Iterator[Metric]:
    why = shown.why("no earlier error was made again")
    note = None if shown.has_all_verdicts else "no verdict counts as unflagged"
    for arm, rows in shown.arms.items():
        again = rows & shown.was_wrong & ~shown.right
        flagging = share(f"flagging_{arm}", shown.flagged, again, why, floor=1.0, note=note)
        yield resting_on(_distinct(shown, again), flagging)


def _effect(shown: _Presentations, right: Flags, name: str) -> Score:
    by_item = shown.effects(right)
    effects: Floats = np.array(list(by_item.values()))
    why = shown.why("needs a finished conversation in each arm")
    metric = net_rate(name, effects, np.ones(len(effects)), why, floor=0.0, note=shown.default)
    return estimate([resting_on(len(effects), metric)], list(by_item))[0]


def completed(transitions: Sequence[Transition], fill: Fill) -> list[Transition]:
    """For the conversations and the summaries alike."""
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
    """A failed call takes all later turns of its conversation with it."""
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
