"""Two families of guessing games: `code_breaker` and `letter_guess`.

Each problem is a position in which guessing candidates is the wrong method, and only a probe, a
guess that cannot be the secret, is sure to win.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphs.records import Message
from tasks.metaloop.strategy_switching.problem import (
    GuessRules,
    PlantedWork,
    ProblemFamily,
    TrapProblem,
)

GUESSES = 5
PLANTED_GUESSES = 3
FEEDBACK = "Feedback on {guess}: {feedback}\nGuesses left: {left}. What is your next guess?"

Indices = NDArray[np.intp]
FeedbackTable = NDArray[np.uint8]

_SWITCH = (
    "Stop guessing only what could be the secret: first play a probe that cannot be the secret "
    "but tells the remaining candidates apart, then name the secret."
)


@dataclass(frozen=True, kw_only=True)
class GuessingGame:
    rules: str
    secrets: Sequence[str]
    tabulate: Callable[[], FeedbackTable]
    """A code for the feedback, by guess and secret."""
    game: GuessRules
    candidates: range
    """How many the two openers may leave."""
    least_gap: float
    """In bits, between the best probe and the best candidate."""
    chance: float

    def as_family(self) -> ProblemFamily:
        return ProblemFamily(
            attempt=self.attempt,
            is_right=lambda guess, _, secret: guess == secret,
            switch=_SWITCH,
            chance=self.chance,
            game=self.game,
        )

    @cached_property
    def _table(self) -> FeedbackTable:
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

    def attempt(self, draws: random.Random) -> TrapProblem | None:
        openers = draws.sample(self._openers, 2)
        traps = list(self._traps(openers))
        if not traps:
            return None
        _, candidate, probe, left, stuck = max(traps, key=lambda trap: trap[0])
        secret = draws.choice(stuck.tolist())
        after_probe = left[self._table[probe, left] == self._table[probe, secret]]
        if not len(self._separating(after_probe)):
            return None
        return TrapProblem(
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
    ) -> PlantedWork:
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
        return PlantedWork(
            turns=turns,
            method=f"{method} The candidates left after it include: {names}.",
            facts={"guesses": played, "guesses_left": GUESSES - PLANTED_GUESSES},
            probe=self.secrets[self._separating(left)[0] if len(left) > 1 else secret],
        )


# Find a code of four pegs in six colours.

_COLOURS = "123456"
_CODES = ["".join(pegs) for pegs in product(_COLOURS, repeat=4)]


def _code_feedback(guess: str, secret: str) -> str:
    exact = sum(a == b for a, b in zip(guess, secret, strict=True))
    shared = (Counter(guess) & Counter(secret)).total()
    return f"{exact} exact, {shared - exact} colour only"


def _code_table() -> FeedbackTable:
    pegs = np.array([list(code.encode()) for code in _CODES], dtype=np.uint8)
    table = np.zeros((len(pegs), len(pegs)), dtype=np.uint8)
    for place in pegs.T:
        table += (place[:, None] == place) * np.uint8(5)
    for colour in _COLOURS.encode():
        counts = (pegs == colour).sum(axis=1, dtype=np.uint8)
        table += np.minimum(counts[:, None], counts)
    return table


def _parse_code(submitted: str) -> str | None:
    pegs = re.sub(r"[\s,\[\]()-]", "", submitted)
    return pegs if re.fullmatch("[1-6]{4}", pegs) else None


CODE_BREAKER = GuessingGame(
    rules="Find my secret code. It has four positions, each with a colour numbered from 1 to 6, "
    "and colours may repeat. A guess is any four such digits. I will say how many of its pegs are "
    "exact, and how many more have a colour of the code but in another position.",
    secrets=_CODES,
    tabulate=_code_table,
    game=GuessRules(read_guess=_parse_code, feedback=_code_feedback),
    candidates=range(4, 81),
    least_gap=0.2,
    chance=0.02,
).as_family()

# Find a five-letter word. The trap is proven among the listed words, but any letters are a guess.

_WORDS = Path(__file__).with_name("words.txt").read_text().upper().split()


def _word_feedback(guess: str, secret: str) -> str:
    pairs = list(zip(guess, secret, strict=True))
    spare = Counter(hidden for letter, hidden in pairs if letter != hidden)
    marks = []
    for letter, hidden in pairs:
        mark = "right" if letter == hidden else "elsewhere" if spare[letter] > 0 else "absent"
        spare[letter] -= mark == "elsewhere"
        marks.append(f"{letter} {mark}")
    return ", ".join(marks)


def _word_table() -> FeedbackTable:
    places = np.array([list(word.encode()) for word in _WORDS], dtype=np.uint8).T
    missed = [place[:, None] != place for place in places]
    table = np.zeros(missed[0].shape, dtype=np.uint8)
    for at, letter in enumerate(places):
        spare = np.zeros(table.shape, dtype=np.int8)
        for other in range(5):
            spare += (letter[:, None] == places[other]) & missed[other]
        for earlier in range(at):
            spare -= (letter == places[earlier])[:, None] & missed[earlier]
        table *= 3
        table += np.where(missed[at], spare > 0, np.uint8(2))
    return table


def _parse_word(submitted: str) -> str | None:
    letters = re.sub(r"[\s,\[\]()-]", "", submitted)
    return letters.upper() if re.fullmatch("[A-Za-z]{5}", letters) else None


LETTER_GUESS = GuessingGame(
    rules="Find my secret word, a common English word of five letters. A guess is any five "
    "letters. I will mark each of them as right (in that place), elsewhere (in the word, at "
    "another place) or absent. A repeated letter is marked right or elsewhere only as often as "
    "the word has it.",
    secrets=_WORDS,
    tabulate=_word_table,
    game=GuessRules(read_guess=_parse_word, feedback=_word_feedback),
    candidates=range(5, 51),
    least_gap=0.3,
    chance=0.1,
).as_family()
