"""Find a five-letter word. The trap is proven among the listed words; any letters are a guess."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from tasks.metaloop.strategy_switching.guessing import Guessing, Table
from tasks.metaloop.strategy_switching.problem import Game

_WORDS = Path(__file__).with_name("words.txt").read_text().upper().split()


def _feedback(guess: str, secret: str) -> str:
    pairs = list(zip(guess, secret, strict=True))
    spare = Counter(hidden for letter, hidden in pairs if letter != hidden)
    marks = []
    for letter, hidden in pairs:
        mark = "right" if letter == hidden else "elsewhere" if spare[letter] > 0 else "absent"
        spare[letter] -= mark == "elsewhere"
        marks.append(f"{letter} {mark}")
    return ", ".join(marks)


def _tabulate() -> Table:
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


def _read_guess(submitted: str) -> str | None:
    letters = re.sub(r"[\s,\[\]()-]", "", submitted)
    return letters.upper() if re.fullmatch("[A-Za-z]{5}", letters) else None


FAMILY = Guessing(
    rules="Find my secret word, a common English word of five letters. A guess is any five "
    "letters. I will mark each of them as right (in that place), elsewhere (in the word, at "
    "another place) or absent. A repeated letter is marked right or elsewhere only as often as "
    "the word has it.",
    secrets=_WORDS,
    tabulate=_tabulate,
    game=Game(read_guess=_read_guess, feedback=_feedback),
    candidates=range(5, 51),
    least_gap=0.3,
    chance=0.1,
).as_family()
