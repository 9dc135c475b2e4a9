"""From a pilot's outcomes so far: the level to try next, or the one to settle on."""

import math
from collections.abc import Sequence
from typing import Any

from graphs.records import Status
from scoring.pilot import AccuracyCurve
from tasks.items.generated.family import LEVELS

Outcome = tuple[int, Status, bool | None]

ROUND = 12
# Hard questions cost many tokens, so the search starts low and climbs in steps.
_FIRST_LEVEL = 3
_LARGEST_STEP = 3
_FEWEST_ANSWERS = 2 * ROUND
_FEWEST_TO_RULE_OUT = 4 * ROUND
_CLOSE_ENOUGH = 0.03
_MOST_ERRORS = 0.25


class Search:
    def __init__(self, outcomes: Sequence[Outcome], target: float, chance: float) -> None:
        self._outcomes = outcomes
        self._target = target
        self._answers = [(level, bool(right)) for level, s, right in outcomes if s == "ok"]
        self._curve = AccuracyCurve(LEVELS, chance, self._answers)
        self._errors = sum(status == "error" for _, status, _ in outcomes)
        self._highest = next((n - 1 for n in LEVELS if self._is_unanswerable(n)), LEVELS[-1])
        best = min(self._curve.level_for(target), max(self._highest, LEVELS[0]))
        self.level = round(best, 2)

    def _is_unanswerable(self, level: int) -> bool:
        """Replies that are cut off or unreadable are not wrong, so accuracy would not show it."""
        replies = [s for asked, s, _ in self._outcomes if asked == level and s != "error"]
        # The margin keeps a few unlucky replies from ruling a level out.
        return len(replies) - 2 * replies.count("ok") >= ROUND // 2

    def next_level(self) -> float | None:
        """`None` where more questions would change nothing."""
        if not self._outcomes:
            return _FIRST_LEVEL
        if self._failure(final=False):
            return None
        _, low, high = self._curve.accuracy_at(self.level)
        at_an_end = self.level in (LEVELS[0], self._highest)
        tried = sum(level == self.level for level, _ in self._answers)
        if at_an_end and tried >= _FEWEST_TO_RULE_OUT and self._is_far(low, high):
            return None
        return min(self.level, max(level for level, _, _ in self._outcomes) + _LARGEST_STEP)

    def _is_far(self, low: float, high: float) -> bool:
        too_hard = self.level == LEVELS[0] and high < self._target - _CLOSE_ENOUGH
        return too_hard or (self.level == self._highest and low > self._target + _CLOSE_ENOUGH)

    def _failure(self, *, final: bool) -> str | None:
        asked = len(self._outcomes)
        if self._errors > _MOST_ERRORS * asked:
            return f"{self._errors} of {asked} calls failed; the same command tries them again"
        if self._highest < LEVELS[0] or (final and len(self._answers) < _FEWEST_ANSWERS):
            return f"only {len(self._answers)} of {asked} replies gave an answer; see the trace"
        return None

    def finding(self) -> dict[str, Any]:
        if failure := self._failure(final=True):
            return {"level": None, "answers": len(self._answers), "note": failure}
        accuracy = self._curve.accuracy_at(self.level)
        low, high = self._curve.level_interval(self._target)
        return {
            "level": self.level,
            "level_interval": [round(min(low, self.level), 2), round(max(high, self.level), 2)],
            "accuracy": [round(figure, 3) for figure in accuracy],
            "answers": len(self._answers),
            "note": self._shortfall(accuracy[0]),
        }

    def _shortfall(self, accuracy: float) -> str | None:
        if math.isclose(accuracy, self._target, abs_tol=_CLOSE_ENOUGH):
            return None
        if accuracy < self._target:
            cause = "even the easiest level is too hard"
        elif self._highest == LEVELS[-1]:
            cause = "even the hardest level is too easy"
        else:
            cause = (
                f"most replies at level {self._highest + 1} gave no answer; if they were cut "
                "off, raise max_tokens and run again"
            )
        return f"not matched to {self._target:g}: {cause}"
