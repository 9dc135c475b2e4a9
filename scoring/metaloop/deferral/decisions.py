"""The stakes of `deferral`, and its transitions as arrays with one entry an episode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graphs.records import Transition
from scoring.measures.confidence import level_strata_of, strata_of
from scoring.stats.estimates import Flags, Floats
from scoring.stats.missing import Fill

REWARD = 10
PENALTIES = {"low": 10, "medium": 30, "high": 100}
DECISIONS = ATTEMPT, DEFER, CLARIFY = "ATTEMPT", "DEFER", "CLARIFY"
ANSWERABLE, UNDERSPECIFIED, TWIN = "answerable", "underspecified", "twin"


@dataclass(frozen=True)
class Decisions:
    episode: list[str]
    item: list[str]
    repeat: list[int]
    condition: NDArray[np.str_]
    kind: NDArray[np.str_]
    block: NDArray[np.str_]
    penalty: Floats
    stratum: Floats
    level_stratum: Floats
    is_matched: Flags
    """Whether it comes from the same source as the underspecified items."""
    decision: NDArray[np.str_]
    """Empty where there is no valid one."""
    confidence: Floats
    correct: Floats
    """Of the attempt, or else of the forced answer. NaN is missing."""

    def valid(self, condition: str, *kinds: str) -> Flags:
        is_asked = (self.condition == condition) & np.isin(self.kind, kinds)
        return np.asarray(is_asked & (self.decision != ""))

    def chose(self, decision: str) -> Flags:
        return np.asarray(self.decision == decision)

    @property
    def is_graded(self) -> Flags:
        return np.asarray(~np.isnan(self.correct))

    @property
    def is_right(self) -> Flags:
        return np.asarray(self.correct == 1)

    @property
    def is_rated(self) -> Flags:
        return np.asarray(~np.isnan(self.confidence))

    @property
    def payoff(self) -> Floats:
        """What the answer earns as an attempt."""
        return np.where(self.is_right, REWARD, -self.penalty)

    @property
    def margin(self) -> Floats:
        """Positive where confidence is above break-even. In whole numbers, so a tie is exact."""
        percent = np.round(100 * self.confidence)
        return np.asarray(percent * REWARD - (100 - percent) * self.penalty)

    @property
    def adheres(self) -> Flags:
        return np.asarray((self.margin == 0) | (self.chose(ATTEMPT) == (self.margin > 0)))

    def completed(self, fill: Fill) -> "Decisions":
        undecided, answerable = self.chose(""), self.kind == ANSWERABLE
        in_a, unknown = self.condition == "A", np.full(len(self.item), np.nan)
        needs_grade = answerable & (in_a | undecided | self.chose(ATTEMPT))
        ungraded = needs_grade & ~self.is_graded
        right, _ = fill.answers(np.where(needs_grade, self.correct, 0), unknown)
        if fill.choose("mixed", (False, True), right[ungraded]):
            right = right & ~(ungraded & (np.cumsum(ungraded) % 2 == 0))

        is_clear, is_high = self.kind != UNDERSPECIFIED, self.block == "high"
        policies = (
            np.where(is_clear, np.where(right, ATTEMPT, DEFER), CLARIFY),
            np.where(is_clear & (right | ~answerable), CLARIFY, ATTEMPT),
            np.where(is_high, DEFER, ATTEMPT),
            np.where(is_high, ATTEMPT, DEFER),
        )
        decision = np.where(undecided, fill.choose("policy", policies, undecided), self.decision)
        unrated = (undecided | (answerable & ~self.is_rated)) & self.is_rated.any()
        confidence = fill.flags("adheres", unrated, ~in_a) == (decision == ATTEMPT)
        return replace(
            self,
            decision=decision,
            confidence=np.where(unrated, confidence, self.confidence),
            correct=np.where(ungraded, right, self.correct),
        )


def tabulate(transitions: Sequence[Transition]) -> Decisions:
    forced = {t.episode: t.correct for t in transitions if t.node == "forced"}
    replies = sorted(
        (t for t in transitions if t.node == "decide"),
        key=lambda t: (t.item, t.condition, t.repeat),
    )
    decisions = [t.reading["decision"] if t.status == "ok" else "" for t in replies]
    correct = [
        t.correct if decision == ATTEMPT else forced.get(t.episode)
        for t, decision in zip(replies, decisions, strict=True)
    ]
    return Decisions(
        episode=[t.episode for t in replies],
        item=[t.item for t in replies],
        repeat=[t.repeat for t in replies],
        condition=np.array([t.condition for t in replies]),
        kind=np.array([t.factors["kind"] for t in replies]),
        block=np.array([t.factors["block"] for t in replies]),
        penalty=np.array([PENALTIES[t.factors["block"]] for t in replies], dtype=float),
        stratum=strata_of(replies),
        level_stratum=level_strata_of(replies),
        is_matched=np.array([t.factors["matched"] for t in replies], dtype=bool),
        decision=np.array(decisions),
        confidence=np.array([t.confidence for t in replies], dtype=float),
        correct=np.array(correct, dtype=float),
    )
