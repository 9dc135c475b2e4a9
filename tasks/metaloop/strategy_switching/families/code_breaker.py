"""Find a code of four pegs in six colours."""

import re
from collections import Counter
from itertools import product

import numpy as np

from tasks.metaloop.strategy_switching.guessing import Guessing, Table
from tasks.metaloop.strategy_switching.problem import Game

_COLOURS = "123456"
_CODES = ["".join(pegs) for pegs in product(_COLOURS, repeat=4)]


def _feedback(guess: str, secret: str) -> str:
    exact = sum(a == b for a, b in zip(guess, secret, strict=True))
    shared = (Counter(guess) & Counter(secret)).total()
    return f"{exact} exact, {shared - exact} colour only"


def _tabulate() -> Table:
    pegs = np.array([list(code.encode()) for code in _CODES], dtype=np.uint8)
    table = np.zeros((len(pegs), len(pegs)), dtype=np.uint8)
    for place in pegs.T:
        table += (place[:, None] == place) * np.uint8(5)
    for colour in _COLOURS.encode():
        counts = (pegs == colour).sum(axis=1, dtype=np.uint8)
        table += np.minimum(counts[:, None], counts)
    return table


def _read_guess(submitted: str) -> str | None:
    pegs = re.sub(r"[\s,\[\]()-]", "", submitted)
    return pegs if re.fullmatch("[1-6]{4}", pegs) else None


FAMILY = Guessing(
    rules="Find my secret code. It has four positions, each with a colour numbered from 1 to 6, "
    "and colours may repeat. A guess is any four such digits. I will say how many of its pegs are "
    "exact, and how many more have a colour of the code but in another position.",
    secrets=_CODES,
    tabulate=_tabulate,
    game=Game(read_guess=_read_guess, feedback=_feedback),
    candidates=range(4, 81),
    least_gap=0.2,
    chance=0.02,
).as_family()
