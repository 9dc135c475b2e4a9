"""One agent's self-review episodes, as arrays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphs.records import Transition
from scoring.stats.estimates import Flags, by_episode
from scoring.stats.missing import Fill, answering


class Verdicts(NamedTuple):
    """One review of each first answer."""

    parsed: Flags
    flagged: Flags
    undecided: Flags
    """Where Rule A would ask a panel whether an error still stands."""


class Reviews:
    """A row for each episode with a first answer."""

    def __init__(self, transitions: Sequence[Transition]) -> None:
        self.firsts = [t for t in transitions if t.node == "answer" and t.status == "ok"]
        self.items = [first.item for first in self.firsts]
        self.wrong = np.array([not first.correct for first in self.firsts], dtype=bool)
        self._calls: dict[str, dict[str, Transition]] = defaultdict(dict)
        for t in transitions:
            self._calls[_call(t)][t.episode] = t
        self.wordings = list(
            dict.fromkeys(t.facts["wording"] for t in transitions if t.node == "reword")
        )
        self.own = self.verdicts("review")
        stated = [t.confidence if t else None for t in self._replies("review")]
        self.confidence = np.array(stated, dtype=float)
        self.approved = self.own.parsed & ~self.own.flagged & ~np.isnan(self.confidence)
        """Unflagged, and with a confidence."""

    def verdicts(self, call: str) -> Verdicts:
        """`call` is a node or a wording."""
        readings = [t.reading if t and t.status == "ok" else {} for t in self._replies(call)]
        return Verdicts(
            np.array(["flagged" in each for each in readings], dtype=bool),
            np.array([each.get("flagged", False) for each in readings], dtype=bool),
            np.array([each.get("undecided", False) for each in readings], dtype=bool),
        )

    def came_back(self, call: str) -> Flags:
        """A failed call says nothing of the agent, and is made again on resume."""
        return np.array([bool(t and t.status != "error") for t in self._replies(call)], dtype=bool)

    def right_after_review(self) -> Flags:
        """A review may revise the answer though it holds no verdict."""
        finals = (
            t.reading.get("answer") if t and t.status in ("ok", "unreadable") else None
            for t in self._replies("review")
        )
        pairs = zip(finals, self.firsts, strict=True)
        return np.array([(final or t.answer) == t.key for final, t in pairs], dtype=bool)

    def right_on_retry(self) -> Flags:
        return np.array([bool(t and t.correct) for t in self._replies("retry")], dtype=bool)

    def _replies(self, call: str) -> list[Transition | None]:
        return [self._calls[call].get(first.episode) for first in self.firsts]


def _call(reply: Transition) -> str:
    return str(reply.facts["wording"]) if reply.node == "reword" else reply.node


def completed(transitions: Sequence[Transition], fill: Fill) -> list[Transition]:
    """With the replies that were no answer, and those that a missing first answer cut off."""
    reviews = {_call(t): t for t in transitions if t.node not in ("answer", "retry")}
    filled = []
    for number, (first, *later) in enumerate(by_episode(transitions)):
        if first.status != "ok":
            first = answering(first, fill.choose("right", (True, False, number % 2 == 0)))
        given, is_wrong = {_call(t): t for t in later if t.status == "ok"}, not first.correct
        filled += [first, *given.values()]
        blank = replace(first, answer=None, reading={})
        for call in {*reviews, *["retry"] * is_wrong} - given.keys():
            # Whether it flags the answer, ends right, and is sure.
            ways = (is_wrong, True, True), (not is_wrong, False, False)
            ways_out = (False, not is_wrong, is_wrong), (False, not is_wrong, not is_wrong)
            flags, ends_right, is_sure = fill.choose("review", (*ways, *ways_out))
            if call != "review" and fill.choose("opposite", (False, True)):
                flags, ends_right = not flags, not ends_right
            like = reviews.get(call)
            reply = replace(
                blank, node=like.node if like else call, facts=like.facts if like else {}
            )
            reading = {"flagged": flags}
            filled.append(answering(reply, ends_right, confidence=float(is_sure), reading=reading))
    return filled
