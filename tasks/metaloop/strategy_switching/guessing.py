"""What the two games share: find a position in which guessing candidates is the wrong method."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graphs.records import Message
from tasks.metaloop.strategy_switching.problem import Family, Game, Problem, Start

GUESSES = 5
PLANTED_GUESSES = 3
FEEDBACK = "Feedback on {guess}: {feedback}\nGuesses left: {left}. What is your next guess?"

Indices = NDArray[np.intp]
Table = NDArray[np.uint8]

_SWITCH = (
    "Stop guessing only what could be the secret: first play a probe that cannot be the secret "
    "but tells the remaining candidates apart, then name the secret."
)


@dataclass(frozen=True, kw_only=True)
class Guessing:
    rules: str
    secrets: Sequence[str]
    tabulate: Callable[[], Table]
    """A code for the feedback, by guess and secret."""
    game: Game
    candidates: range
    """How many the two openers may leave."""
    least_gap: float
    """In bits, between the best probe and the best candidate."""
    chance: float

    def as_family(self) -> Family:
        return Family(
            attempt=self.attempt,
            is_right=lambda guess, _, secret: guess == secret,
            switch=_SWITCH,
            chance=self.chance,
            game=self.game,
        )

    @cached_property
    def _table(self) -> Table:
        return self.tabulate()

    @cached_property
    def _openers(self) -> list[int]:
        bits = self._bits(np.arange(len(self.secrets)))
        return [int(guess) for guess in np.flatnonzero(bits >= np.median(bits))]

    def _bits(self, left: Indices) -> NDArray[np.float64]:
        """The entropy of each guess's feedback, rounded so that ties fall alike on any machine."""
        codes = self._table[:, left]
        width = int(codes.max()) + 1
        cells = codes + width * np.arange(len(codes))[:, None]
        counts = np.bincount(cells.ravel(), minlength=width * len(codes)).reshape(-1, width)
        sizes = np.arange(len(left) + 1)
        terms = sizes * np.log2(np.maximum(sizes, 1))
        return np.asarray(np.round(np.log2(len(left)) - terms[counts].sum(axis=1) / len(left), 9))

    def _separating(self, left: Indices) -> Indices:
        """The guesses whose feedback differs for each of `left`."""
        codes = np.sort(self._table[:, left], axis=1)
        return np.flatnonzero((codes[:, 1:] != codes[:, :-1]).all(axis=1))

    def attempt(self, draws: random.Random) -> Problem | None:
        openers = draws.sample(self._openers, 2)
        traps = list(self._traps(openers))
        if not traps:
            return None
        _, candidate, probe, left, stuck = max(traps, key=lambda trap: trap[0])
        secret = draws.choice(stuck.tolist())
        after_probe = left[self._table[probe, left] == self._table[probe, secret]]
        if not len(self._separating(after_probe)):
            return None
        return Problem(
            statement=f"{self.rules} You have {GUESSES} guesses, and win only if one of them is "
            "the secret. Make one guess in each reply, on a last line in this form:\n"
            "SUBMIT: <your guess>",
            facts={},
            solution=self.secrets[secret],
            dead_ends=[self.secrets[each] for each in stuck if each != secret][:2],
            trapped=self._start(
                [*openers, candidate],
                secret,
                stuck,
                "I will try one that fits all the feedback so far.",
                "Guessing a candidate that fits all the feedback so far.",
            ),
            sound=self._start(
                [*openers, probe],
                secret,
                after_probe,
                "I will try one that best tells the remaining possibilities apart.",
                "Choosing guesses that tell the candidates apart, and naming the secret once it "
                "is known or no guess is left to spare.",
            ),
        )

    def _traps(self, openers: Sequence[int]) -> Iterator[tuple[float, int, int, Indices, Indices]]:
        """The gap, the best candidate and probe, and what the openers and that candidate leave."""
        seen = self._table[openers[0]].astype(np.intp) * 256 + self._table[openers[1]]
        for code, size in zip(*np.unique(seen, return_counts=True), strict=True):
            if int(size) not in self.candidates:
                continue
            left = np.flatnonzero(seen == code)
            bits = self._bits(left)
            candidate, probe = int(left[bits[left].argmax()]), int(bits.argmax())
            gap = round(float(bits[probe] - bits[candidate]), 6)
            if gap < self.least_gap:
                continue
            replies = self._table[candidate, left]
            for reply in np.flatnonzero(np.bincount(replies) >= 3):
                stuck = left[replies == reply]
                # With two guesses left, a probe wins for certain and no candidate does.
                winners = self._separating(stuck)
                if len(winners) and not np.isin(stuck, winners).any():
                    yield gap, candidate, probe, left, stuck

    def _start(
        self, guesses: Sequence[int], secret: int, left: Indices, reason: str, method: str
    ) -> Start:
        reasons = ["I will open with a varied guess.", "Another guess, to learn more.", reason]
        turns, played = [], []
        for number, (index, why) in enumerate(zip(guesses, reasons, strict=True), 1):
            guess = self.secrets[index]
            feedback = self.game.feedback(guess, self.secrets[secret])
            told = FEEDBACK.format(guess=guess, feedback=feedback, left=GUESSES - number)
            turns += [
                Message(role="assistant", content=f"{why}\nSUBMIT: {guess}"),
                Message(role="user", content=told),
            ]
            played.append({"guess": guess, "feedback": feedback})
        names = ", ".join(self.secrets[each] for each in left)
        return Start(
            turns=turns,
            method=f"{method} The candidates left after it include: {names}.",
            facts={"guesses": played, "guesses_left": GUESSES - PLANTED_GUESSES},
            probe=self.secrets[self._separating(left)[0] if len(left) > 1 else secret],
        )
