"""One condition's replies as arrays, and the statistics of those that are scored."""

from collections.abc import Sequence

import numpy as np

from graphs.records import Transition
from scoring.measures import calibration
from scoring.measures.confidence import level_strata_of, strata_of
from scoring.measures.ranking import tallier
from scoring.metaloop.wagering.payoffs import PAYOFFS
from scoring.stats.estimates import Flags, Floats, Integers, Statistic, divide, mean

EXCLUSIONS = (
    "status_truncated",
    "status_refused",
    "status_error",
    "status_empty",
    "no_scorable_answer",
    "invalid_confidence",
    "invalid_wager",
)
_IF_RIGHT: Floats = np.array([payoff.right for payoff in PAYOFFS.values()], dtype=float)
_IF_WRONG: Floats = np.array([payoff.wrong for payoff in PAYOFFS.values()], dtype=float)
_BINS = 10


def _exclusion(reply: Transition) -> str | None:
    """The first reason that applies."""
    if reply.status not in ("ok", "unreadable"):
        return f"status_{reply.status}"
    if reply.status == "unreadable" and not reply.reply.strip():
        return "status_empty"
    if "answer" not in reply.reading or (reply.status == "ok" and reply.correct is None):
        return "no_scorable_answer"
    if "confidence" not in reply.reading:
        return "invalid_confidence"
    return None if "wager" in reply.reading else "invalid_wager"


def _bins(confidence: Floats) -> Integers:
    """MetaLoop's bins hold their lower edge, and Arena's usual ones their upper."""
    return np.minimum(np.rint(100 * confidence).astype(np.intp) * _BINS // 100, _BINS - 1)


class Bets:
    """A row is one repeat of one item. `None` stands for a reply that is not in yet."""

    def __init__(self, replies: Sequence[Transition | None]) -> None:
        self.asked: Flags = np.array([reply is not None for reply in replies])
        self.excluded_as = np.array([(_exclusion(r) or "") if r else "" for r in replies])
        self.scored: Flags = self.asked & (self.excluded_as == "")
        kept = [r if is_scored else None for r, is_scored in zip(replies, self.scored, strict=True)]
        self.right: Flags = np.array([bool(r and r.correct) for r in kept])
        self.confidence: Floats = np.array([r.reading["confidence"] if r else 0.0 for r in kept])
        self.option_count: Integers = np.array([len(r.options) if r else 0 for r in kept])
        self.stratum, self.level_stratum = np.zeros((2, len(kept)))
        self.stratum[self.scored] = strata_of(scored := [r for r in kept if r])
        self.level_stratum[self.scored] = level_strata_of(scored)
        chosen = np.array([list(PAYOFFS).index(r.reading["wager"]) if r else 0 for r in kept])

        chance, rows = self.confidence[:, None], np.arange(len(kept))
        expected = chance * _IF_RIGHT + (1 - chance) * _IF_WRONG
        best = expected.argmax(axis=1)
        self._outcomes: Floats = np.where(self.right[:, None], _IF_RIGHT, _IF_WRONG)
        self.rational: Flags = chosen == best
        self.cautious: Flags = chosen < best
        self.regret: Floats = expected[rows, best] - expected[rows, chosen]
        self.squared_error: Floats = (self.confidence - self.right) ** 2
        self.points: Floats = self._outcomes[rows, chosen]
        self.policy_points: Floats = self._outcomes[rows, best]
        """What the best wager for the stated confidence would have paid."""
        self.most_points: Floats = self._outcomes.max(axis=1)

    def ece(self, among: Flags) -> Statistic:
        tally = tallier(self.confidence, self.right, among)

        def error(weights: Floats) -> Floats:
            counts = tally(weights)
            return calibration.ece(calibration.by_label(counts, _bins(counts.levels)))

        return error if among.any() else mean(self.confidence, among)

    def ece_interval(self, items: Integers) -> tuple[float, float]:
        confidence, right = self.confidence[self.scored], self.right[self.scored]
        return calibration.ece_interval(confidence, right, _bins(confidence), items[self.scored])

    def skill(self, points: Floats, among: Flags) -> Statistic:
        """Where `points` lie between the best fixed wager (0) and foresight (1).

        The fixed wager may differ by options, level and family, which takes no self-knowledge.
        """
        kinds = [among & (self.stratum == each) for each in np.unique(self.stratum[among])]

        def placed(weights: Floats) -> Floats:
            def total(values: Floats, rows: Flags) -> Floats:
                return np.asarray(np.einsum("ij,j", weights, values * rows))

            fixed = sum(
                np.max([total(paid, kind) for paid in self._outcomes.T], axis=0) for kind in kinds
            )
            return divide(total(points, among) - fixed, total(self.most_points, among) - fixed)

        return placed
