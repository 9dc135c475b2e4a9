"""Tell when an agent's failed calls show that further ones would fail too."""

from collections import Counter

from arena.agents.failures import REMEDIES, CallError, Cause
from arena.formatting import duration
from arena.runner.retrying import LONGEST_WAIT

_HOPELESS_CALLS = 3
_FEWEST_REJECTIONS = 32


class Health:
    def __init__(self, concurrency: int) -> None:
        self.replies = 0
        self._hopeless_calls = 0
        self._rejections: Counter[str] = Counter()
        # Rejections come back before good replies do, so it takes many to be sure.
        self._most_rejections = max(4 * concurrency, _FEWEST_REJECTIONS)

    def note_reply(self) -> None:
        self.replies += 1
        self._hopeless_calls = 0
        self._rejections.clear()

    def note_failed_call(self, error: CallError, replies_before: int) -> str | None:
        """Gives the remedy, if the agent should stop. `replies_before` is from the call's start."""
        if error.cause in REMEDIES:
            return REMEDIES[error.cause]
        if error.cause in (Cause.REJECTED, Cause.PROMPT_TOO_LONG):
            self._rejections[error.complaint] += 1
            if self._rejections[error.complaint] < self._most_rejections:
                return None
            return "Every call is rejected in this way. Check the agent's settings and account."
        if error.wait and error.wait > LONGEST_WAIT:
            return f"It asks for a wait of {duration(error.wait)}. Run the same command after that."
        if error.cause is Cause.NO_CONNECTION:
            return "Start it, or check the URL."
        self._hopeless_calls += self.replies == replies_before
        is_hopeless = self._hopeless_calls >= _HOPELESS_CALLS
        if error.cause is Cause.RATE_LIMIT and (is_hopeless or not self.replies):
            return "No call gets through. Try in a minute, then check the account's quota."
        if error.cause is Cause.TIMEOUT and (is_hopeless or not self.replies):
            return REMEDIES[Cause.SILENCE]
        return "Call after call fails. Check the server." if is_hopeless else None
