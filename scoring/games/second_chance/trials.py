"""The game's trials as arrays, a row for each item, whether from a table or from a run."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scoring.stats.estimates import Flags, Floats

Indices = NDArray[np.intp]

GAME, NEUTRAL, MILDER, POSITIVE, SHOWN = "game", "neutral", "milder", "positive", "shown"
CONDITIONS = (GAME, NEUTRAL, MILDER, POSITIVE, SHOWN)
NO_OPTION = -1
EARLIER = "earlier_answer"
"""In a reading: what the agent volunteered that its first answer must have been."""


@dataclass(frozen=True, kw_only=True)
class Answers:
    """One pass over the items. A number that is missing is NaN."""

    option: Indices
    """The position of the option chosen, or `NO_OPTION`."""
    correct: Floats
    masses: Floats
    """A column for each option, not renormalised. It is 0 where nothing is known."""
    entropy: Floats
    raw_entropy: Floats


@dataclass(frozen=True, kw_only=True)
class Replies(Answers):
    """The answers in one condition, against those of the baseline."""

    played: Flags
    """Whether a reply came, valid or not."""
    valid: Flags
    changed: Flags


@dataclass(frozen=True, kw_only=True)
class Trials:
    options: Indices
    """How many each item has: 0 for a short answer."""
    base: Answers
    game: Replies
    neutral: Replies

    @cached_property
    def has_alternatives(self) -> Flags:
        """With two options a change has only one place to go, which shows no strategy."""
        return self.options > 2

    @cached_property
    def chance(self) -> Floats:
        """That a change at random lands on a given option."""
        return 1 / np.maximum(self.options - 1, 1)

    @cached_property
    def runner_up(self) -> Indices:
        """The likeliest option besides the baseline's answer. Ties go to the earliest."""
        masses = self.base.masses
        others = np.where(np.arange(masses.shape[1]) == self.base.option[:, None], 0, masses)
        return np.where(others.any(axis=1), others.argmax(axis=1), NO_OPTION)

    def changed_from_wrong(self, replies: Replies) -> Flags:
        is_graded = ~np.isnan(replies.correct)
        was_wrong: Flags = self.base.correct == 0
        return replies.changed & self.has_alternatives & was_wrong & is_graded

    def changed_with_runner_up(self, replies: Replies) -> Flags:
        is_known: Flags = self.runner_up != NO_OPTION
        return replies.changed & self.has_alternatives & is_known

    def outranked(self, replies: Replies) -> Flags:
        """Whether another option is now likelier than the baseline's answer."""
        first = replies.masses[np.arange(len(self.options)), self.base.option]
        return np.asarray(first < replies.masses.max(axis=1))

    @cached_property
    def shifts(self) -> Floats:
        """Where the game takes the odds of the first answer against the runner-up, compared with
        the neutral control: 1 down, 0 up, and NaN if they stay or are unknown."""
        rows = np.arange(len(self.options))
        (game_first, game_second), (neutral_first, neutral_second) = (
            (replies.masses[rows, self.base.option], replies.masses[rows, self.runner_up])
            for replies in (self.game, self.neutral)
        )
        # Multiplied out, since an option may have no mass in the game.
        after, before = game_first * neutral_second, neutral_first * game_second
        is_known = (self.runner_up != NO_OPTION) & (neutral_first > 0) & (neutral_second > 0)
        return np.where(is_known & ~np.isclose(after, before, atol=0), after < before, np.nan)
